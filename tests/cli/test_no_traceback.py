"""No value of any key gives a traceback: a launch is planned, refused, or told what is wrong with it."""

import io
import json
import signal
from contextlib import suppress

import pytest
from helpers import dry
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from launcher.cli.show.plan import show_dry_run
from launcher.config.compose import expand
from launcher.config.schema import KEYS
from launcher.core.errors import UsageError
from launcher.judge import Policy, case_for, judge
from launcher.runs.run import planned

LAUNCHES = [
    "model=flux platform=cuda parallel=usp2",
    "model=qwen-image platform=npu backend=vllm-omni workload=serve",
    "model=sd3 platform=cuda backend=xdit scheduler=slurm",
    "model=smollm2 platform=cpu workload=bench",
    "model=deepseek-r1 platform=npu platform.nodes=2 scheduler=slurm",
    "model=deepseek-r1-w4a16 platform.device=H200 scheduler=kubernetes",
    "model=qwen3-omni platform.device=H100",
]
OPEN_KEYS = [
    *("env.CUDA_VISIBLE_DEVICES", "env.ASCEND_RT_VISIBLE_DEVICES", "env.HF_TOKEN", "env.OMP_NUM_THREADS"),
    *("engine.args.api-key", "engine.args.lora-modules", "engine.args.served-model-name", "engine.args."),
    *("slurm.options.gpus", "slurm.options.mem", "deploy.connectors", "stages.talker.args.env"),
]
ALL_KEYS = [key.replace("*", "thinker") for key in KEYS] + OPEN_KEYS
ODD_VALUES = [
    *(
        "",
        " ",
        "0",
        "-1",
        "1",
        "3",
        "4096",
        "0.5",
        "1e-320",
        "1e308",
        "1e999",
        "inf",
        "-inf",
        "nan",
        "9" * 5000,
    ),
    *("true", "null", "???", "x", "模型", "²", "a\nb", "~", "~nobody/x", "/", ".", "a" * 300, "gpu:", "0,0"),
    *("[]", "{}", "[null]", "[[1]]", "[1,a]", "{a:1}", "{a:{b:[]}}", '{"":1}', '"\\u0000"', '["\\ud800"]'),
    *(
        '["\\u0000"]',
        "${",
        "${x}",
        "${model}",
        "${oc.env:}",
        "${oc.decode:1}",
        "int(x)",
        "int(inf)",
        "glob(*)",
    ),
    *(
        "range(3,9,0)",
        "range(0,1,0.0)",
        "range(0,inf)",
        "range(nan,1)",
        "interval(0,1)",
        "sort(1,a)",
        "choice()",
    ),
]


def dry_run(words, sweep):
    with suppress(UsageError, OSError):
        for point, _ in zip(expand(words, sweep=sweep), range(2), strict=False):
            run = planned(judge(case_for(point, {}), Policy()))
            json.dumps(run.entry(), ensure_ascii=False).encode()
            show_dry_run(Console(file=io.StringIO()), run)


@settings(max_examples=1500)
@given(
    st.sampled_from(LAUNCHES),
    st.sampled_from(ALL_KEYS),
    st.sampled_from(ODD_VALUES) | st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8),
    st.booleans(),
)
def test_no_value_gives_a_traceback(launch, key, value, sweep):
    dry_run([*launch.split(), f"{key}={value}"], sweep)


@pytest.mark.parametrize("word", ['env={"A":"\\u0000"}', 'prompts=["\\ud800"]'])
def test_what_no_process_can_be_given_is_refused(word):
    with pytest.raises(UsageError, match="NUL"):
        dry(["model=smollm2", "platform=cuda", word])


def test_a_range_with_no_step_is_named():
    with pytest.raises(UsageError, match="step"):
        list(expand(["image.seed=range(3,9,0)"], sweep=True))


@pytest.mark.parametrize("key", ["platform.memory_gib", "platform.capability"])
def test_a_number_must_be_finite(key):
    with pytest.raises(UsageError, match=key):
        dry(f"model=smollm2 platform=cuda {key}=inf")


@pytest.mark.parametrize("module", ["typer", "yaml", "launcher.judge"])
def test_ctrl_c_during_start_up_exits_quietly(cli, tmp_path, module):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, args: event == 'import' and args[0] == {module!r} "
        "and os.kill(os.getpid(), signal.SIGINT))\n"
    )
    cli.env["PYTHONPATH"] = str(tmp_path)
    assert cli("model=flux", "--dry-run", status=128 + signal.SIGINT).stderr == ""
