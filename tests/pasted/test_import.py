"""`launch import` gives the same launch, or says what it could not carry."""

import json
import shlex
from pathlib import Path

import pytest
from helpers import codes, dry

from launcher.config.compose import expand
from launcher.config.export import overrides_of
from launcher.core.secrets import HIDDEN
from launcher.pasted import launches_in
from launcher.pasted.importing import imported, other_commands
from launcher.pasted.shell import read_script
from launcher.schedulers.dispatch import plan_launch

IMAGE = "vllm/vllm-openai:v0.30.0"
ASCEND = "quay.io/ascend/vllm-ascend:v0.23.0"


def carried(script, overrides="", folder=Path("/scripts")):
    """The spec that the printed overrides give, and all the notes."""
    (point,) = expand(shlex.split(overrides))
    commands = read_script(script, folder, "run.sh")
    (pasted,) = launches_in(commands, point)
    spec, notes = imported(pasted)
    return dry(overrides_of(spec)).case.spec, "\n".join([*notes, *other_commands(commands)])


@pytest.mark.parametrize(
    ("options", "flags", "address", "note"),
    [
        ("-p 127.0.0.1:9001:8000", "", ("127.0.0.1", 9001), ""),
        ("-p 9001:8000/tcp -p 22:22", "", ("0.0.0.0", 9001), ""),
        ("--publish=10.0.0.7:80:81", "--port 81", ("10.0.0.7", 80), ""),
        ("-p [::1]:9001:8000", "", ("::1", 9001), ""),
        ("-p 9000-9009:8000-8009", "--port 8003", ("0.0.0.0", 9003), ""),
        ("-p 127.0.0.1::8000", "", ("127.0.0.1", 8000), "Docker would pick"),
        ("-p 127.0.0.1:1:8000 -p 2:8000", "", ("127.0.0.1", 1), "only the first"),
        ("", "", ("127.0.0.1", None), "no port of the machine leads"),
        ("-p 8000:8000/udp", "", ("127.0.0.1", None), "no port"),
        ("-p 8000:8000", "--port 9000", ("127.0.0.1", 9000), "no port"),
        ("-p 8000:8000", "--host 127.0.0.1", ("127.0.0.1", None), "no port"),
        ("-p $WHERE:8000", "", ("127.0.0.1", None), "is known to lead"),
        ("--network host -p 127.0.0.1:1:8000", "", ("0.0.0.0", None), ""),
        ("--net=host", "--host 127.0.0.1 --port 81", ("127.0.0.1", 81), ""),
        ("--net=host", "--host $HOST", ("127.0.0.1", None), "--host is not known"),
        ("--net=host", "--ssl-keyfile $TLS", ("127.0.0.1", None), "--ssl-keyfile is left out"),
        ("--net=host", "--config absent.yaml", ("127.0.0.1", None), "may give an address or a key"),
        ("--net=host --env-file absent", "", ("127.0.0.1", None), "may give a key"),
    ],
)
def test_a_server_is_never_opened_wider(options, flags, address, note):
    spec, notes = carried(f"docker run {options} {IMAGE} m {flags}")
    assert (spec.serve.host, spec.serve.port) == address and note in notes


def test_an_override_wins_over_the_published_address():
    spec, _ = carried(f"docker run -p 127.0.0.1:9001:8000 {IMAGE} m", "serve.host=10.0.0.1")
    assert (spec.serve.host, spec.serve.port) == ("10.0.0.1", 9001)


@pytest.mark.parametrize(
    ("options", "visible"),
    [
        ("--gpus '\"device=2,3\"'", "2,3"),
        ("--gpus '\"device=10,2\",capabilities=compute'", "2,10"),
        ("--gpus device=GPU-3a23c669", "GPU-3a23c669"),
        ("--gpus 2", "0,1"),
        ("--gpus all", None),
        ("--gpus all -e CUDA_VISIBLE_DEVICES=5", "5"),
        ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=6,7", "6,7"),
        ("--device nvidia.com/gpu=4 --device nvidia.com/gpu=5", "4,5"),
        ("--device /dev/nvidia3 --device /dev/nvidiactl", "3"),
        ("--gpus '\"device=4,5,6,7\"' -e CUDA_VISIBLE_DEVICES=3,1", "7,5"),
    ],
)
def test_a_container_keeps_its_cards(options, visible):
    spec, _ = carried(f"docker run {options} {IMAGE} m")
    assert spec.env == ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})


@pytest.mark.parametrize(
    ("options", "inside", "visible"),
    [
        ("--device=/dev/davinci{4..7} --device /dev/davinci_manager", "", "4,5,6,7"),
        ("--device=/dev/davinci{8..11}:/dev/x:rwm", "export ASCEND_RT_VISIBLE_DEVICES=2,3;", "10,11"),
        ("-e ASCEND_VISIBLE_DEVICES=2-3,6", "", "2,3,6"),
    ],
)
def test_a_container_keeps_its_chips(options, inside, visible):
    spec, _ = carried(f"docker run {options} {ASCEND} bash -c '{inside} vllm serve m'")
    assert (spec.platform.name, spec.env) == ("npu", {"ASCEND_RT_VISIBLE_DEVICES": visible})


@pytest.mark.parametrize(
    "start", [f"docker run --gpus device=$GPU {IMAGE}", "CUDA_VISIBLE_DEVICES=$GPU vllm serve"]
)
def test_unknown_devices_get_a_note(start):
    spec, notes = carried(f"{start} m")
    assert not spec.env and "CUDA_VISIBLE_DEVICES" in notes


MOUNTED = (
    "docker run -v /srv/m:/models:ro -v ./x:/models/extra -v vol:/cache -w /models "
    "--mount type=bind,src=/srv/hf,dst=/root/.cache/huggingface "
    f"-e PYTHONPATH=/models/code:/opt/lib -e VLLM_CACHE_ROOT=/cache {IMAGE} /models/llama "
    """--speculative-config '{"model": "/models/draft"}' --chat-template=./t.jinja --root-path /models """
    """--lora-modules a=/models/extra/a '{"name": "b", "path": "/models/b"}' --tokenizer /models2/t"""
)


@pytest.mark.parametrize("runtime", ["docker", "podman"])
def test_a_container_keeps_its_image_mounts_and_paths(runtime):
    spec, notes = carried(MOUNTED.replace("docker", runtime))
    assert (spec.engine.image, spec.container.runtime) == (IMAGE, runtime)
    mounts = (
        "/srv/m:/models:ro",
        "/scripts/x:/models/extra",
        "vol:/cache",
        "/srv/hf:/root/.cache/huggingface",
    )
    assert spec.container.mounts == mounts
    assert (spec.model.path, spec.engine.args["chat-template"]) == ("/models/llama", "/models/t.jinja")
    assert spec.env == {"PYTHONPATH": "/models/code:/opt/lib", "VLLM_CACHE_ROOT": "/cache"}
    assert "not carried" not in notes and "served-model-name" not in spec.engine.args


def test_an_imported_container_passes_a_dry_run_with_its_devices_and_mounts():
    script = (
        f"docker run --gpus '\"device=2,3\"' --mount src=/srv/m,dst=/m,readonly {IMAGE} /m/Qwen3-8B -tp 2"
    )
    judgement = dry(overrides_of(carried(script)[0]))
    assert not codes(judgement)
    (process,) = plan_launch(judgement.launch).processes
    assert {'"device=2,3"', "--volume=/srv/m:/m:ro", IMAGE, "/m/Qwen3-8B"} <= set(process.command)
    assert process.env["CUDA_VISIBLE_DEVICES"] == "0,1"


def test_what_is_not_known_of_a_container_is_left_out_with_a_note():
    spec, notes = carried(
        f"docker run --privileged -v $WEIGHTS:/m -v /a:/a {ASCEND} /opt/v/bin/vllm serve /m"
    )
    assert (spec.container.mounts, spec.container.options) == (("/a:/a",), ("--privileged",))
    assert spec.engine.python == "/opt/v/bin/python" and ":/m to container.mounts" in notes
    assert carried("docker run $IMAGE vllm serve m")[0].engine.image is None


def test_apptainer_is_carried_only_under_slurm():
    line = "apptainer exec --nv -B /srv/m:/m vllm.sif vllm serve /m/x"
    spec, _ = carried(f"#!/bin/bash\n#SBATCH --gres=gpu:1\n{line}")
    assert (spec.engine.image, spec.container.mounts) == ("/scripts/vllm.sif", ("/srv/m:/m",))
    spec, _ = carried(line)
    assert (spec.engine.image, spec.model.path) == (None, "/srv/m/x")


def test_the_paths_of_a_container_that_is_not_carried_go_through_the_mounts():
    spec, notes = carried(f"#!/bin/bash\n#SBATCH --gres=gpu:1\n{MOUNTED}")
    args = spec.engine.args
    assert (spec.model.path, args["served-model-name"]) == ("/srv/m/llama", ["/models/llama"])
    assert (args["speculative-config"], args["chat-template"]) == (
        {"model": "/srv/m/draft"},
        "/srv/m/t.jinja",
    )
    assert args["lora-modules"] == ["a=/scripts/x/a", '{"name": "b", "path": "/srv/m/b"}']
    assert (args["root-path"], args["tokenizer"]) == ("/models", "/models2/t")
    assert (spec.env["PYTHONPATH"], spec.env["HF_HOME"]) == ("/srv/m/code:/opt/lib", "/srv/hf")
    assert all(
        f"names {path}, which is in the container" in notes for path in ("/models2/t", "/opt/lib", "/cache")
    )


def test_a_path_that_exists_here_stays_the_containers(tmp_path):
    (tmp_path / "m").mkdir()
    script = f"docker run -v {tmp_path}:/in -v /other:{tmp_path} {IMAGE} /in/m --served-model-name /in/m"
    spec, _ = carried(script)
    assert (spec.model.path, spec.engine.args["served-model-name"]) == ("/in/m", ["/in/m"])


@pytest.mark.parametrize("home", ["~", "$HOME", '"${HOME}"'])
def test_a_mount_of_the_home_folder(home):
    spec, _ = carried(f"docker run -v {home}/m:/m -v {home}/.cache:/root/.cache {IMAGE} /m/x")
    assert spec.container.mounts == (f"{Path.home()}/m:/m", f"{Path.home()}/.cache:/root/.cache")
    assert (spec.model.path, spec.env) == ("/m/x", {})


@pytest.mark.parametrize(
    "move",
    ["cd sub", 'cd "$(dirname "$0")/sub"', 'D=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd); cd $D/sub'],
)
def test_relative_paths_belong_to_the_working_folder(move, tmp_path):
    (tmp_path / "sub/weights").mkdir(parents=True)
    flags = "--lora-modules a=./a b=org/hub-adapter --chat-template t.jinja --download-dir dl"
    spec, _ = carried(f"{move}\nHF_HOME=../hf vllm serve weights {flags}", folder=tmp_path)
    sub, args = tmp_path / "sub", spec.engine.args
    assert (spec.model.path, spec.env) == (str(sub / "weights"), {"HF_HOME": str(tmp_path / "hf")})
    assert args["lora-modules"] == [f"a={sub}/a", "b=org/hub-adapter"]
    assert (args["chat-template"], args["download-dir"]) == (f"{sub}/t.jinja", f"{sub}/dl")


BATCH = """#!/bin/bash
#SBATCH -p gpu --account=lab  # ours
#SBATCH -t 10:00
#SBATCH --gres gpu:h100:4
#SBATCH -N2
#SBATCH --mem=0 -J "my job" --no-requeue
#SBATCH -o out.%j --ntasks-per-node=1
module load cuda/12.8
source /opt/venv/bin/activate
srun --cpu-bind=none vllm serve org/m -tp 4 -pp 2 --nnodes $SLURM_NNODES --node-rank $SLURM_NODEID
"""


def test_a_batch_script_stays_one():
    spec, notes = carried(BATCH)
    slurm = spec.slurm
    assert (spec.scheduler, spec.platform.nodes, spec.platform.devices) == ("slurm", 2, 4)
    assert (slurm.partition, slurm.account, slurm.time, slurm.gres) == ("gpu", "lab", "10:00", "gpu:h100:4")
    assert slurm.options == {"mem": "0", "job-name": "my job", "no-requeue": True}
    assert slurm.setup == ("module load cuda/12.8", "source /opt/venv/bin/activate")
    assert spec.engine.python == "/opt/venv/bin/python"
    assert "--output is left out" in notes and "--cpu-bind" in notes
    assert "#SBATCH --gres=gpu:h100:4" in plan_launch(dry(overrides_of(spec)).launch).files["job.sbatch"]


def test_spare_nodes_do_not_spread_the_ranks():
    spec, notes = carried("srun -N 2 -G h100:8 -p gpu vllm serve m -tp 4")
    assert (spec.platform.nodes, spec.slurm.options, spec.slurm.partition) == (
        1,
        {"gpus-per-node": "h100:4"},
        "gpu",
    )
    assert "--nodes=2" in notes


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("numactl -N 0 taskset -c 0-7 vllm serve m", "numactl, taskset"),
        ("sudo -u svc timeout 1h vllm serve m", "sudo, timeout"),
        ("conda run -n e vllm serve m", "conda run"),
        ("ssh box 'vllm serve m'", "ssh"),
        ("ulimit -n 65535; source /usr/local/Ascend/set_env.sh; vllm serve m", "`ulimit -n`, `source /usr"),
        ("pip install x\nray start --head\nvllm serve m", "pip (line 1), ray (line 2)"),
        ("export LD_LIBRARY_PATH=/x:$LD_LIBRARY_PATH; vllm serve m", "LD_LIBRARY_PATH"),
        (f"docker run --cpuset-cpus 0-7 --restart always {IMAGE} m", "--cpuset-cpus could not be carried"),
        (f"docker run --restart always {IMAGE} m", "add serve.restarts=N"),
        (f"docker run -itd {IMAGE} m", "add --detach"),
        ("echo x > t.jinja; vllm serve m --chat-template t.jinja", "which the script writes"),
        ("torchrun --nproc_per_node 2 my.py --model org/FLUX.1-dev --ulysses_degree 2", "my.py"),
    ],
)
def test_what_is_dropped_is_named(script, named):
    assert named in carried(script)[1]


@pytest.mark.parametrize(
    "script",
    [
        'vllm serve m --api-key "$(cat key)"',
        "vllm serve m --api-key=$KEY",
        'vllm serve m --api-key "${KEY:-}"',
        "export VLLM_API_KEY=$(cat key); vllm serve m",
        "VLLM_API_KEY=sk-$KEY vllm serve m",
        f"docker run -p 8000:8000 -e VLLM_API_KEY {IMAGE} m",
    ],
)
def test_a_computed_key_must_be_exported(script):
    spec, notes = carried(script)
    assert spec.env == {"VLLM_API_KEY": HIDDEN} and "export VLLM_API_KEY" in notes
    assert "secret-missing" in codes(dry(overrides_of(spec), mode="run"))


def test_every_script_is_imported_with_its_notes(cli, tmp_path):
    (tmp_path / "a.sh").write_text("numactl -l vllm serve a --api-key one two\n")
    runs = json.loads(cli("import", "--json", "--script", "a.sh", "--", "vllm", "serve", "b").stdout)["runs"]
    assert [run["spec"]["model"]["path"] for run in runs] == ["a", "b"]
    assert "numactl" in str(runs[0]["notes"]) and list(runs[0]["spec"]["env"]) == [
        "VLLM_API_KEY",
        "VLLM_API_KEY_2",
    ]
