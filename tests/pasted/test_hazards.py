"""No value in a pasted command gives a traceback, and no key in one is shown, under check or import."""

import io
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.cli import main
from launcher.facts.flags import flag_table, known_releases

IMAGE = "vllm/vllm-openai:v0.30.0"


def shown(script, *words):
    """The status and all that the command line prints, in process."""
    output = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(output), redirect_stderr(output):
        patch.setattr(sys, "argv", ["launch", *words, "--script", "-"])
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script.encode())))
        for name in ("set_threshold", "freeze"):
            patch.setattr(f"gc.{name}", lambda *_: None)
        with pytest.raises(SystemExit) as ended:
            main()
    return ended.value.code, output.buffer.getvalue().decode()


def flags_of(engine):
    package = "xfuser" if engine == "xdit" else engine
    return " ".join(sorted(flag_table(engine, max(known_releases(package))).options))


SLURM = (
    "--gres -G --gpus-per-node --gpus-per-task -N -n --ntasks-per-node -t -p -D --exclusive --export --mem"
)
TORCHRUN = "--nnodes --nproc_per_node --node_rank --master_port --rdzv-backend"
LAYOUT = (
    "-tp -pp -dp -dpl -dcp --nnodes --node-rank --port --host --api-key --config --gpu-memory-utilization"
)
DOCKER = "--gpus --device -p -v --mount -w -e --env-file --network --entrypoint --name"
FLUX = "--model black-forest-labs/FLUX.1-dev --prompt fox --ulysses_degree 2"
# Where the options go, and those that belong there.
PLACES = [
    (f"torchrun {{}} flux_example.py {FLUX}", TORCHRUN),
    (f"xdit {FLUX} {{}}", TORCHRUN),
    (f"xdit {FLUX} {{}}", flags_of("xdit")),
    (f"torchrun flux_example.py {FLUX} {{}}", flags_of("xfuser")),
    ("#SBATCH {}\nvllm serve m -tp 2", SLURM),
    ("#SBATCH -N 2\nsrun {} vllm serve m --distributed-executor-backend ray", SLURM),
    (f"docker run -d {{0}} {IMAGE} /m; docker run {{0}} {IMAGE} ./m", DOCKER),
    ("apptainer exec {} x.sif vllm serve /m", "-B --env --pwd"),
    ("env {} vllm serve ./m", "-C -u"),
    ("vllm serve m {0} & vllm serve deepseek-ai/DeepSeek-R1 {0}", LAYOUT),
    ("vllm serve Qwen/Qwen2.5-VL-72B-Instruct {}", flags_of("vllm")),
    ("vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni {}", flags_of("vllm_omni")),
]
ODD = (
    "0 -1 1 3 4096 99999 1e999 nan 0.5 1:0 0-0 2-1 \u00b2 \u0663 , : = / . ~ ~x/y {} [] [0] null true $X "
    '{"a":null} {"model":1} gpu:0 gpu:h100:9999 gpu::: device=, device=\u00b2 1:2:3:4 99999:8000 '
    "0-99999:0-99999 /dev/davinci\u00b2 /a:/m a=b CUDA_VISIBLE_DEVICES=\u00b2 "
    "NVIDIA_VISIBLE_DEVICES=9-1 \u201c \u201c\u201d ${x} \\"
)
VALUES = st.sampled_from([*ODD.split(), "", " ", "9" * 5000, "a/" * 3000]) | st.text(max_size=4)


@st.composite
def scripts(draw):
    template, options = draw(st.sampled_from(PLACES))
    pairs = draw(st.lists(st.tuples(st.sampled_from(options.split()), VALUES), min_size=1, max_size=3))
    words = [
        f"{option}{draw(st.sampled_from(' ='))}{value if value == '$X' else shlex.quote(value)}"
        for option, value in pairs
    ]
    return template.format(" ".join(words))


@settings(max_examples=150)
@given(scripts(), st.sampled_from(["check", "check --json", "import", "import --yaml"]))
def test_no_value_gives_a_traceback(script, verb):
    assert shown(script, *verb.split(), "platform.device=H100", "versions.vllm=0.30.0")[0] in (0, 2, 3)


KEY = "zq7x"  # too short to be looked for by its value
WITH_KEYS = [
    f"vllm serve m --api-key a{KEY} b{KEY} --api-key=c{KEY}",
    f"vllm serve m --api-key=a b{KEY}",
    f"vllm serve m --hf-token a {KEY}",
    f"vllm serve m --api-k {KEY} --token {KEY} --db-password={KEY}",
    f"vllm serve m \u2013api\u2011key {KEY} \u2014hf-token={KEY}",
    f"vllm serve m --api-key\uff1d{KEY}",
    f"vllm serve m --api-key\u200b {KEY}",
    f"vllm serve m '--api-key {KEY}'",
    f"vllm serve m --api-key \u201c{KEY}\u201d",
    f"vllm serve m --api-key\n {KEY} --seed 1",
    f"vllm serve m \\\n --seed 1\n --api-key {KEY}",
    f'vllm serve m --model-loader-extra-config \'{{"api_key": "{KEY}",}}\'',
    f"vllm serve m --model-loader-extra-config.secret_key {KEY}",
    f'vllm serve m --kv-transfer-config {{"a":1,"password":"{KEY}"}}',
    f"vllm serve m --header 'Authorization: Bearer {KEY}'",
    f"vllm serve https://me:{KEY}@host/m",
    f"API_KEY=long-{KEY}; export OTHER=x$API_KEY; vllm serve m --middleware $API_KEY $API_KEY",
    f"export HF_TOKEN=\u201c{KEY}\u201d DBPASSWORD={KEY}; vllm serve m",
    f"docker run -e HF_TOKEN={KEY} --env=VLLM_API_KEY={KEY} -l token={KEY} {IMAGE} m",
    f"docker run {IMAGE} m -e HF_TOKEN={KEY}",
    f"docker login -p {KEY}; hf auth login --token {KEY}; "
    f"curl -H 'Authorization: Bearer {KEY}' x; vllm serve m",
    f"#SBATCH --export=ALL,HF_TOKEN={KEY} --comment=password={KEY}\n"
    f"source ./in.sh --token {KEY}\nvllm serve m",
    f"srun --export=HF_TOKEN={KEY} vllm serve m",
    f"echo 'api-key: [{KEY}, b{KEY}]' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'api-key: \"{KEY}' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'api-key: *{KEY}' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'api-key: !!int {KEY}' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'hf_token: [a, {KEY}]' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'api-key={KEY}: 1' > c.yaml; vllm serve m --config c.yaml",
    f"echo 'stages: [{{stage_id: 0, env: {{HF_TOKEN: {KEY}}}}}]' > d.yaml; "
    "vllm serve m --omni --deploy-config d.yaml",
    f"xdit {FLUX} --hf_token {KEY}",
    f"tmux new 'vllm serve m --api-key {KEY}'",
]


@pytest.mark.parametrize("script", WITH_KEYS)
def test_no_key_is_shown(script):
    for words in ("check", "check --json versions.vllm=0.9.2", "import", "import --json"):
        _, text = shown(script, *words.split(), "platform.device=H100")
        assert text and KEY not in text
