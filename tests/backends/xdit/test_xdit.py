"""Reading xDiT commands, and the rules that judge them and our own xDiT plans."""

import json
import shlex

import pytest
from helpers import check, codes, dry, finding, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from launcher.backends import xdit
from launcher.core.command import Command

FLUX = "--model black-forest-labs/FLUX.1-dev --prompt a"
SD3 = "--model stabilityai/stable-diffusion-3-medium-diffusers --prompt a"
COG = "--model THUDM/CogVideoX-2b --height 480 --width 720 --prompt a"
CUDA = "platform=cuda platform.device=H100 platform.devices=8"
NPU = "platform=npu platform.device=910B2 platform.devices=8"


def example(processes, name, flags):
    return f"torchrun --nproc_per_node={processes} examples/{name}_example.py {flags}"


def on(machine=CUDA, **versions):
    return " ".join([machine, *(f"versions.{name}=\\'{text}\\'" for name, text in versions.items())])


REFUSED = [
    ("xdit-process-count", example(2, "sd3", f"{SD3} --ulysses_degree 2 --use_cfg_parallel"), on()),
    ("xdit-process-count", example("gpu", "flux", f"{FLUX} --ulysses_degree 2"), on()),
    ("xdit-process-count", f"xdit {FLUX} --ulysses_degree 8 --nnodes 2", on()),
    ("xdit-process-count", "xdit --model SD3.5 --prompt a --use-cfg-parallel", on()),
    ("xdit-cfg", example(2, "flux", f"{FLUX} --use_cfg_parallel"), on()),
    ("xdit-model-axis", example(2, "cogvideox", f"{COG} --pipefusion_parallel_degree 2"), on()),
    ("xdit-model-axis", example(2, "cogvideox", f"{COG} --ring_degree 2 --use_parallel_vae"), on()),
    ("xdit-model-axis", example(2, "flux_usp", f"{FLUX} --pipefusion_parallel_degree 2"), on()),
    ("xdit-heads", example(4, "cogvideox", f"{COG} --ulysses_degree 4 --height 512"), on()),
    ("xdit-heads", "xdit --model Wan2.1-T2V --prompt a --ulysses_degree 3", on()),
    ("ulysses-heads", "xdit --model SD3.5 --prompt a --ulysses_degree 4", on()),
    ("xdit-rows", example(4, "cogvideox", f"{COG} --ulysses_degree 2 --ring_degree 2"), on()),
    ("xdit-rows", example(3, "sd3", f"{SD3} --ulysses_degree 3"), on()),
    ("xdit-tp-with-sequence", example(4, "flux", f"{FLUX} --ring_degree 2 --tensor_parallel_degree 2"), on()),
    (
        "xdit-stages",
        example(2, "sd3", f"{SD3} --pipefusion_parallel_degree 2 --attn_layer_num_for_pp 9 9"),
        on(),
    ),
    ("xdit-prompts", f"xdit {FLUX} --data_parallel_degree 2", on()),
    ("xdit-prompts", example(4, "flux", f"{FLUX} b c d e --data_parallel_degree 4"), on()),
    ("xdit-npu-release", example(2, "sd3", f"{SD3} --ulysses_degree 2"), on(NPU, xfuser="0.4.5")),
    ("xdit-npu-pipefusion", example(2, "sd3", f"{SD3} --pipefusion_parallel_degree 2"), on(NPU)),
    ("xdit-platform", f"xdit {FLUX}", on(NPU)),
    ("xdit-too-old", f"xdit {FLUX}", on(xfuser="0.4.5")),
    ("xdit-too-old", example(2, "flux", f"{FLUX} --pipefusion_parallel_degree 2"), on(xfuser="0.3.2")),
    ("xdit-diffusers", example(2, "flux", f"{FLUX} --ring_degree 2"), on(xfuser="0.4.4", diffusers="0.35.1")),
    ("xdit-diffusers", example(2, "flux", f"{FLUX} --ring_degree 2"), on(xfuser="0.4.0", diffusers="0.32.2")),
    ("xdit-diffusers", example(2, "flux", f"{FLUX} --ring_degree 2"), on(xfuser="0.4.5", diffusers="0.34.0")),
    ("xdit-diffusers", example(1, "sd3", SD3), on(xfuser="0.3.1", diffusers="0.31.0")),
    (
        "xdit-flux-pipefusion-cache",
        example(2, "flux", f"{FLUX} --pipefusion_parallel_degree 2"),
        on(xfuser="0.4.5"),
    ),
    (
        "xdit-sd3-parallel-vae-hang",
        example(2, "sd3", f"{SD3} --pipefusion_parallel_degree 2 --use_parallel_vae"),
        on(xfuser="0.3.1"),
    ),
    ("xdit-runner-model", "xdit --model /models/FLUX.1-dev --prompt a", on()),
    ("xdit-runner-model", "xdit --model Lumina2 --prompt a", on(xfuser="0.5.0")),
    ("xdit-runner-capability", f"xdit {FLUX} --tensor_parallel_degree 2", on()),
    ("xdit-runner-capability", "xdit --model Qwen-Image --prompt a --use_cfg_parallel", on()),
    ("xdit-runner-input", "xdit --model FLUX.1-dev", on()),
    ("xdit-runner-input", "xdit --model Wan2.2-TI2V --prompt a", on()),
    ("xdit-runner-input", "xdit --model Qwen-Image-Edit --prompt a", on()),
    ("xdit-runner-input", "xdit --model LTX-2 --prompt a --height 720", on()),
    ("xdit-runner-diffusers", "xdit --model Qwen-Image --prompt a", on(diffusers="0.35.2")),
    ("xdit-runner-sharding", f"xdit {FLUX} --fully_shard_degree 4", on()),
    ("xdit-runner-cache", f"xdit {FLUX} --pipefusion_parallel_degree 2 --cache_method fbcache", on()),
    ("xdit-flag-value", f"xdit {FLUX} --attention_backend flash3", on()),
    ("xdit-flag-value", example(1, "flux", f"{FLUX} --ring_degree 0"), on()),
    ("xdit-flag-conflict", "xdit --model FLUX.1-dev --dataset_path prompts.csv", on()),
    ("xdit-flag-conflict", example(1, "sd3", f"{SD3} --negative_prompt not quoted"), on()),
    ("xdit-kernel", f"xdit {FLUX} --ring_degree 2 --attention_backend SDPA", on()),
    ("xdit-kernel", f"xdit {FLUX} --use_fp4_gemms", on()),
    ("command-invalid", f"xdit {FLUX} --nnodes 1 --node_rank 1", on()),
]
WORKING = [
    (f"python -m xfuser.runner {FLUX}", on()),
    (f"torchrun --nproc-per-node 4 -m xfuser.runner {FLUX} --ulysses-degree=2 --ring_degree 2", on()),
    (f"xdit {FLUX} --ulysses_degree 8 --ring_degree 2 --nnodes 2 --nproc_per_node 8 --node_rank 1", on()),
    ("xdit --model Qwen-Image-2512 --prompt a --ulysses_degree 8 --fully_shard_degree 8", on()),
    ("xdit --model Z-Image-Turbo --prompt a --ulysses_degree 8", on()),  # It pads its 30 heads.
    ("xdit --model MiniMax-H3 --prompt a", on()),  # It has tasks, and infers one.
    (example(6, "cogvideox", f"{COG} --ulysses_degree 3 --use_cfg_parallel"), on(xfuser="0.4.3")),
    (
        example(
            3,
            "flux",
            f"{FLUX} --ring_degree 2 --use_parallel_vae --vae_parallel_size 1 --dit_parallel_size 2",
        ),
        on(),
    ),
    (example(2, "flux", f"{FLUX} b --data_parallel_degree 2"), on(xfuser="0.4.4", diffusers="0.35.1")),
    (example("$N", "flux", f"{FLUX} --ulysses_degree 4"), on()),
    (f"python -m torch.distributed.run --standalone $ARGS mine.py {FLUX} --ulysses_degree 4", on()),
    (f"python ray_flux_example.py {FLUX} --use_ray --ray_world_size 2 --ulysses_degree 2", on()),
    ("torchrun --nproc_per_node=8 sample_video.py --flow-reverse --ulysses-degree 8", on()),
]


@pytest.mark.parametrize(("code", "command", "machine"), REFUSED)
def test_a_failing_command_is_refused_and_its_overrides_clear_that(code, command, machine):
    judgement = check(command, machine)
    assert code in codes(judgement)
    if overrides := finding(judgement, code).overrides:
        assert code not in codes(check(command, f"{machine} {shlex.join(overrides)}"))


@pytest.mark.parametrize(("command", "machine"), WORKING)
def test_a_working_command_passes_without_a_warning(command, machine):
    judgement = check(command, machine)
    assert judgement.verdict == "accept", judgement.findings


@pytest.mark.parametrize(
    ("code", "command", "machine"),
    [
        ("xdit-process-count", example(4, "flux", f"{FLUX} $PARALLEL_ARGS"), on()),
        ("xdit-process-count", "torchrun --nproc_per_node=4 mine.py --ulysses_degree 2", on()),
        ("xdit-rows", f"torchrun --nproc_per_node=3 mine.py {SD3} --ulysses_degree 3", on()),
        ("xdit-runner-model", "xdit --model Tomorrow-1 --prompt a", on(xfuser="0.9.0")),
        ("xdit-stages", example(7, "sd3", f"{SD3} --pipefusion_parallel_degree 7"), on(xfuser="0.6.0")),
        ("xdit-sd3-pipefusion-cache", example(2, "sd3", f"{SD3} --pipefusion_parallel_degree 2"), on()),
    ],
)
def test_what_is_not_certain_only_warns(code, command, machine):
    judgement = check(command, machine)
    assert (judgement.verdict, code in codes(judgement, "warning")) == ("warn", True)


def test_sd3_on_ascend_with_too_many_processes_on_an_old_release():
    flags = f"{SD3} b c --no_use_resolution_binning --tensor_parallel_degree 2 --data_parallel_degree 2"
    reported = check(f"torchrun --nproc_per_node=8 sd3.py {flags}", on(NPU, xfuser="0.4.4"))
    assert codes(reported) == {"xdit-process-count", "xdit-npu-release"}
    assert "--nproc_per_node=4" in finding(reported, "xdit-process-count").fix
    assert check(f"torchrun --nproc_per_node=4 sd3.py {flags}", on(NPU, xfuser="0.4.5")).verdict == "accept"


def test_the_same_job_as_a_config_derives_its_processes():
    job, prompts = "model=sd3 parallel=tp2_dp2", ["a", "b", "c"]
    assert codes(dry(f"{job} {on(NPU, xfuser='0.4.4')}", prompts=prompts)) == {"xdit-npu-release"}
    (process,) = plan_of(dry(f"{job} {on(NPU, xfuser='0.4.5')}", prompts=prompts)).processes
    assert "--nproc-per-node=4" in process.argv
    assert process.argv[-2].endswith("run_xdit.py")


@pytest.mark.parametrize(
    ("code", "overrides"),
    [
        ("axis-unsupported", f"model=sd3 {NPU} parallel.pipefusion=2"),
        ("xdit-cfg", "model=sd3 parallel.cfg=4"),
        ("xdit-rows", "model=flux parallel=usp4 image.height=112"),
        ("xdit-tp-with-sequence", "model=sd3 parallel=usp2 parallel.tp=2"),
        ("xdit-negative-prompt", "model=flux parallel=usp2 negative_prompt=blurred"),
        ("xdit-text-split", "model=flux parallel.ulysses=3 image.height=768"),
        ("xdit-kernel", "model=flux parallel=ring2 engine.dtype=float32"),
        ("xdit-worker-flag", "model=flux parallel=usp2 +engine.args.use_parallel_vae=true"),
        ("xdit-worker-flag", "model=sd3 parallel=usp2 +engine.args.max_sequence_length=77"),
    ],
)
def test_our_own_plan_is_refused_and_its_overrides_clear_that(code, overrides):
    overrides = f"platform=cuda backend=xdit {overrides}"
    judgement = dry(overrides)
    assert code in codes(judgement)
    assert dry(f"{overrides} {shlex.join(finding(judgement, code).overrides)}").verdict != "reject"


def test_flags_move_to_their_keys_and_reach_our_worker():
    flags = "--height 512 --seed 3 --use_cfg_parallel --ring_degree 2 --warmup_steps 2 --negative_prompt b"
    launch = check(example(4, "sd3", f"{SD3} {flags} --enable_model_cpu_offload"), on()).launch
    job = json.loads(xdit.BACKEND.plan(launch).files["job.json"])
    assert (job["family"], job["offload"], job["args"]) == ("sd3", "model", {"warmup_steps": 2})
    assert {axis: n for axis, n in job["parallel"].items() if n > 1} == {"cfg": 2, "ring": 2}
    wanted = {"height": 512, "width": 1024, "seed": 3, "prompts": ["a"], "negative_prompt": "b"}
    assert wanted.items() <= job["requests"][0].items()


def test_a_fix_is_spelt_in_xdits_flags():
    judgement = check(example(2, "flux", f"{FLUX} --use_cfg_parallel"), on())
    assert finding(judgement, "xdit-cfg").fix.endswith("leave out --use_cfg_parallel; --ulysses_degree 2")


def test_our_own_command_reads_back(tmp_path):
    plan = plan_of(dry("model=sd3 platform=cuda parallel=usp2 parallel.cfg=2 +engine.args.warmup_steps=2"))
    (tmp_path / "job.json").write_text(plan.files["job.json"])
    judgement = check(shlex.join(plan.processes[0].argv), on(), tmp_path)
    assert plan_of(judgement).files == plan.files


@pytest.mark.parametrize(
    "command",
    ["torchrun --nproc_per_node 8 train.py --model m --warmup_steps 9", "python a.py", "torchrun", "python"],
)
def test_other_commands_are_not_taken_for_xdit(command):
    assert not xdit.recognises(Command(tuple(command.split())))


WORDS = st.sampled_from(
    shlex.split("""--model FLUX.1-dev SD3.5 --prompt --ulysses_degree --ring_degree=2 0 -1 2 99999999999 1e9
    --pipefusion_parallel_degree --height --seed --guidance_scale nan --nnodes --nproc_per_node gpu 1:4 $X
    --task "''" 猫 -- --attn_layer_num_for_pp --fully_shard_degree --use_ray --negative_prompt
    --use_cfg_parallel=1 --attention_backend --vae_parallel_size --max_sequence_length""")
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from([f"xdit {FLUX}", "xdit", example(2, "sd3", SD3)]), st.lists(WORDS, max_size=8))
def test_no_words_crash_the_reader(start, words):
    command = " ".join([start, *words])
    assert xdit.BACKEND.read(
        Command(tuple(shlex.split(command))), {"xfuser": Version("0.7.0")}
    ).details.script
    assert check(command, on()).launch.backend.name == "xdit"
