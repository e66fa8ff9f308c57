"""The verdict on a script is about what would really run."""

import json
import shlex
from pathlib import Path

import pytest
from helpers import cases_of, check, codes, finding
from language_models import config_file

from launcher.config.compose import expand
from launcher.judge import Policy, judge
from launcher.pasted.shell import read_script

MODEL = "Qwen/Qwen2.5-VL-72B-Instruct"
IMAGE = "vllm/vllm-openai:v0.30.0"
H100 = "platform.device=H100 platform.devices=8"


def test_every_script_and_the_command_are_checked(cli, tmp_path):
    (tmp_path / "bad.sh").write_text(f"vllm serve {MODEL} -tp 6\n")
    (tmp_path / "good.sh").write_text(f"\nvllm serve {MODEL} -tp 8\n")
    words = ("check", "--json", "--script", "bad.sh", "--script", "good.sh", "--", "vllm", "serve", "m")
    runs = json.loads(cli(*words, status=3).stdout)["runs"]
    assert [(run["source"], run["status"]) for run in runs] == [
        ("bad.sh, line 1", "refused"),
        ("good.sh, line 2", "planned"),
        ("the command, line 1", "planned"),
    ]
    assert "twice" in cli("check", "--model-config=a", "--model-config=b", "--", "x", status=2).stderr


@pytest.mark.parametrize(
    "script",
    [
        f"vllm serve \u201c{MODEL}\u201d",
        f"M=\u2018{MODEL}\u2019; vllm serve --model=$M",
        f"vllm serve \u200b{MODEL}",
        f"vllm serve {MODEL.replace('/', chr(0xFF0F))}",
        f"vllm serve {MODEL.replace('-', chr(0x2011))}",
        f"vllm serve\u00a0{MODEL}",
        f"vllm serve {MODEL}\u3000--seed 1",
        f"C=\"vllm serve '{MODEL}'\"; $C",
    ],
)
def test_damage_that_stops_the_engine_is_refused_with_all_else(script):
    assert codes(check(f"{script} -tp 8", H100)) == {"command-invalid"}
    assert codes(check(f"{script} -tp 6", H100)) > {"command-invalid"}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("vllm serve m --served-model-name \u201cx\u201d", "a curly quote"),
        ("export CUDA_VISIBLE_DEVICES=0\uff0c1; vllm serve m", "a fullwidth comma"),
        ("vllm serve m \\ \n --seed 1", "a space after its backslash"),
        ("vllm serve m\n --seed 1", "no backslash"),
    ],
)
def test_other_damage_is_named(script, cause):
    assert cause in finding(check(script, H100), "command-damaged").message


@pytest.mark.parametrize(
    "script",
    [
        "echo \u201cstarting\u201d\nvllm serve /模型\uff08新\uff09/m --served-model-name 通义\uff0c千问",
        "xdit --model FLUX.1-dev --prompt '\u201cHello\u201d \u2014 a sign'",
    ],
)
def test_text_that_is_meant_is_no_damage(script):
    assert not {one.code for one in check(script, H100).findings} & {"command-damaged", "command-invalid"}


def test_a_relative_model_is_read_in_the_working_folder(tmp_path):
    (tmp_path / "sub/m").mkdir(parents=True)
    (tmp_path / "sub/m/config.json").write_text(Path(config_file("llama")).read_text())
    assert not codes(check("cd sub; vllm serve ./m -tp 2", H100, tmp_path))
    assert codes(check("cd sub; vllm serve ./m -tp 3", H100, tmp_path))


@pytest.mark.parametrize("machine", ["", H100])
@pytest.mark.parametrize(
    "start",
    [
        "#SBATCH --gres=gpu:h100:{}\n",
        "#!/bin/bash\n\n# note\n#SBATCH -N 1\n#SBATCH --gpus-per-node {}  # why\nsrun",
        "#SBATCH -G{}\n",
        "#SBATCH --gres=gpu:8\nsrun --exclusive --gres gpu:{}",
        "srun -N1 --gpus=h100:{}",
        "salloc --gres=gpu:{} srun",
        "sbatch --gres=gpu:{} <<E\n#!/bin/sh\n#SBATCH --gres=gpu:8\n",
        "docker run --gpus {} -e CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7 image",
        "#SBATCH --gres=gpu:{}\napptainer exec --nv -B /a:/b image.sif",
    ],
)
def test_the_script_states_the_count(start, machine):
    script = start + " vllm serve org/m -tp 8\nE\n"
    assert codes(check(script.format(4), machine)) == {"too-few-local-devices"}
    assert not codes(check(script.format(8), machine))


@pytest.mark.parametrize(
    ("script", "overrides"),
    [
        ("#SBATCH --gres=gpu:4\n#SBATCH --exclusive\n{}", ""),
        ("##SBATCH --gres=gpu:4\n{}", ""),
        ("cd /x\n#SBATCH --gres=gpu:4\n{}", ""),
        ("#SBATCH --gres=gpu:4\n{}", "slurm.gres=gpu:8"),
        ("#SBATCH --gres=gpu:4 -N 2\nsrun -N1 --gpus=1 {} --distributed-executor-backend ray", H100),
        ("#SBATCH --gres=gpu:4 -N 2\nsrun {} --nnodes $SLURM_NNODES", ""),
        ("srun --gres=gpu:h100:4 {} --distributed-executor-backend ray", ""),
    ],
)
def test_a_job_with_enough_devices_passes(script, overrides):
    assert not codes(check(script.format("vllm serve org/m -tp 8"), overrides))


def test_the_gres_type_is_the_device():
    script = "#SBATCH --gres=gpu:{}:8\nvllm serve deepseek-ai/DeepSeek-R1 -tp 8"
    assert not codes(check(script.format("h200"), "")) and codes(check(script.format("a100_40gb"), ""))


def collisions(script, release="0.30.0"):
    (point,) = expand(shlex.split(f"{H100} versions.vllm={release}"))
    found = [
        judge(case, Policy("check")).findings for case in cases_of(read_script(script, Path("/x")), point)
    ]
    return {f"{one.severity} {one.code}" for each in found for one in each if one.code.endswith("-shared")}


A, B = "vllm serve org/a", "vllm serve org/b"
ON_1, SHARE = f"CUDA_VISIBLE_DEVICES=1 {B}", "--gpu-memory-utilization"
PORT, DEVICE = "error port-shared", "error device-shared"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"{A} &\n{B}", {PORT, DEVICE}),
        (f"nohup {A} --port 81 > a.log 2>&1 &\nsleep 9\n{ON_1} --port 81 --host localhost &\nwait", {PORT}),
        (f"{A} | tee log &\nuntil curl x; do kill -0 $! || exit 1; sleep 1; done\n{ON_1}", {PORT}),
        (f"for i in 0 1; do CUDA_VISIBLE_DEVICES=$i {A} & done", {PORT}),
        (f"for i in 1 2; do {A} & done", {PORT, DEVICE}),
        (f"up() {{ {A} --port $1 & }}; up 81; up 82", {DEVICE}),
        (f"{A} -tp 2 {SHARE} 0.6 & {ON_1} --port 81 {SHARE} 0.5", {DEVICE}),
        (f"for p in 81 82 83; do {A} --port $p {SHARE} 0.4 & done", {DEVICE}),
        (f"(export CUDA_VISIBLE_DEVICES=2; {A}) & bash -c '{ON_1} &'", {PORT}),
        (
            f"docker run -dp 81:8000 --gpus 1 {IMAGE} a; docker run --gpus device=1 -p 81:8000 {IMAGE} b",
            {PORT},
        ),
        (f"docker run -d --name c image sleep 1d; docker exec -d c {A}; docker exec c {B}", {PORT, DEVICE}),
        (f"ssh h '{A} &'; ssh h {ON_1}", {PORT}),
        (f"{A} & python bench.py; {ON_1}", {"warning port-shared"}),
        (f"{A} & if ! curl x; then {ON_1}; fi", {"warning port-shared"}),
        (f"docker run -d --gpus all {IMAGE} a; docker run --gpus all {IMAGE} b", {"warning device-shared"}),
    ],
)
def test_servers_that_collide(script, expected):
    assert collisions(script) == expected


@pytest.mark.parametrize(
    "script",
    [
        f"{A}\n{B}",
        f"({A}; {B}) &",
        f"{A} & {ON_1} --port 81",
        f"{A} {SHARE} 0.45 & {B} --port 81 {SHARE} 0.45",
        f"{A} & kill $!; {B}",
        f"{A} & wait; {B}",
        f"{A} & pkill -f 'vllm serve'; {B}",
        f"{A} & ./stop.sh; {B}",
        f"{A} & pgrep vllm | xargs kill; {B}",
        f"timeout 60 {A} & sleep 61; {B}",
        f"for t in 1 2; do {A} -tp $t & python bench.py; kill $!; done",
        f"if [ $R = 0 ]; then {A} & else {B} & fi",
        f"[ $R = 0 ] && {{ {A} & }}; if [ $R = 1 ]; then {B} & fi",
        f"a() {{ {A} & }}; b() {{ {B} & }}",
        f"ssh one {A} & ssh two {B}",
        f"for h in $HOSTS; do ssh $h {A} & done; {B}",
        f"srun {A} & srun {B}",
        f"# node 0\n{A} &\n# node 1\n{B} &",
        f"{A} &\n# On the decode node\n{B} &",
        f"```sh\n{A} &\n```\n```sh\n{B} &\n```",
        f"{A} -tp 16 --nnodes 2 &\n{A} -tp 16 --nnodes 2 --node-rank 1 --headless",
        f"VLLM_HOST_IP=10.0.0.1 {A} & VLLM_HOST_IP=10.0.0.2 {B}",
        f"{A} --host 10.0.0.1 & {B} --host 10.0.0.2",
        f"{A} --port $P & CUDA_VISIBLE_DEVICES=$G {B}",
        f"{A} --uds /a & {ON_1}",
        f"vllm serve org/e5-small --runner pooling & {B} --port 81",
        f"{A} --enable-sleep-mode & curl x/sleep; {B} --port 81",
        f"docker run -d --gpus 1 -p 81:8000 {IMAGE} a; docker run --gpus device=1 -p 82:8000 {IMAGE} b",
        f"docker run -d --name c --net host {IMAGE} a; docker rm -f c; docker run --net host {IMAGE} b",
        f"docker run --net host image sh -c '{A} & sleep 9'; {B}",
    ],
)
def test_servers_that_do_not_collide(script):
    assert not collisions(script)


def test_the_extensible_cache_makes_do_with_enough():
    script = f"{A} {{0}} & {B} --port 81 {{0}}"
    assert collisions(script.format(f"{SHARE} 0.6"), "0.35.0") == {"warning device-shared"}
    assert (
        collisions(script.format(f"{SHARE} 0.9"), "0.35.0")
        == collisions(script.format(""), "0.35.0")
        == {DEVICE}
    )


def test_a_launch_that_was_not_read_is_named():
    judgement = check(f"tmux new -d '{A}'\necho '{A} '\n{B}")
    assert [one.message[:41] for one in judgement.findings if "may start" in one.message] == [
        "line 1 may start a server through tmux, w"
    ]


@pytest.mark.parametrize("option", ["--nnodes 0", "--nproc_per_node=0", "--nnodes=-1"])
def test_torchrun_with_nothing_to_start(option):
    assert "command-invalid" in codes(check(f"torchrun {option} x.py --model m --ulysses_degree 2"))
