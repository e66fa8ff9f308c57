import io
from pathlib import Path

import pytest
import yaml

from launcher.diagnose import scan
from launcher.diagnose.causes import find_causes

REPORTS = yaml.safe_load(Path(__file__).with_name("reports.yaml").read_bytes())
READY = "INFO:     Application startup complete."
CUDA_FULL = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."


def causes(*lines):
    return find_causes(io.BytesIO("\n".join(lines).encode()))


def traceback(error, *functions, path="vllm/v1/worker/gpu_worker.py", prefix=""):
    frames = [(f'  File "/env/site-packages/{path}", line 7, in {name}', "    call()") for name in functions]
    lines = ["Traceback (most recent call last):", *(line for frame in frames for line in frame), error]
    return "\n".join(prefix + line for line in lines)


@pytest.mark.parametrize(
    "report",
    [
        pytest.param(
            one, id=one["source"], marks=[pytest.mark.xfail(reason=one["missed"])] if "missed" in one else []
        )
        for one in REPORTS
    ],
)
def test_a_public_report(report):
    root = causes(report["log"])[0]
    assert report["root"] in root.message and root.code == report["kind"]


@pytest.mark.parametrize(
    ("log", "phase", "words"),
    [
        (traceback(CUDA_FULL, "load_model", "create_weights"), "loading", "quantised checkpoint"),
        (traceback(CUDA_FULL, "profile_run", "execute_model"), "profiling", "--limit-mm-per-prompt"),
        (traceback(CUDA_FULL, "capture_model", "forward"), "capturing", "captures fewer sizes"),
        (traceback(CUDA_FULL, "execute_model"), "serving", "log-probabilities"),
        (f"Starting to load model m\n{CUDA_FULL}", "loading", "quantised checkpoint"),
        (f"Starting to load model m\nCapturing CUDA graphs: 9%\r{CUDA_FULL}", "capturing", "fewer sizes"),
        (f"{READY}\n{'a quiet hour' * 20_000}\n{CUDA_FULL}", "serving", "log-probabilities"),
        (f"{READY}\n{traceback(CUDA_FULL, 'load_model')}", "loading", "quantised checkpoint"),
        (traceback("RuntimeError: NPU out of memory.", "capture_model"), "capturing", "HCCL_BUFFSIZE"),
        (traceback("MemoryError", "load_weights"), "loading", "through host memory"),
        (traceback("MemoryError", "execute_model"), "serving", "--mm-processor-cache-gb"),
        (traceback(CUDA_FULL, "from_pretrained", path="xfuser/pipeline.py"), "loading", "whole pipeline"),
        (traceback(CUDA_FULL, "forward", path="xfuser/pipeline.py"), None, "parallel.ulysses"),
        (traceback(CUDA_FULL, "decode", path="diffusers/autoencoder_kl.py"), None, "tiling"),
        (CUDA_FULL, None, "Split the model further"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_running_out_of_memory_has_advice_for_each_phase(log, phase, words):
    (root,) = causes(log)
    assert root.code.endswith("out-of-memory") and root.phase == phase and words in root.fix
    assert ("HCCL" in root.fix) == ("NPU" in log)


@pytest.mark.parametrize("block_bytes", [64, scan.BLOCK_BYTES])
def test_the_stack_is_that_of_the_rank_that_failed(monkeypatch, block_bytes):
    monkeypatch.setattr(scan, "BLOCK_BYTES", block_bytes)
    own = traceback("AssertionError", "load_model", "weight_loader", prefix="[rank0]: ").splitlines()
    other = traceback("  ", "capture_model", "forward", prefix="[rank1]: ").splitlines()
    (root,) = causes(*(line for pair in zip(other, own, strict=True) for line in pair))
    assert (root.code, root.phase) == ("checkpoint-shapes", "loading")
    assert root.raised_at == "vllm/v1/worker/gpu_worker.py:7 in weight_loader"


def test_a_compiler_s_own_words_come_before_the_exception_that_quotes_them():
    # From github.com/nvidia-cosmos/cosmos-reason2/issues/30
    root, _ = causes(
        "triton.runtime.errors.PTXASError: PTXAS error: Internal Triton PTX codegen error",
        "`ptxas` stderr:",
        "ptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'",
    )
    assert (root.code, root.line) == ("toolchain-too-old", 3)


def test_a_subprocess_s_error_comes_before_its_exit_status():
    # From github.com/vllm-project/vllm/issues/17529
    found = causes(
        "subprocess.CalledProcessError: Command '['python3']' returned non-zero exit status 1.",
        "The above exception was the direct cause of the following exception:",
        "RuntimeError: Error raised in subprocess:",
        "ModuleNotFoundError: No module named 'setuptools'",
        "ValueError: Model architectures ['Qwen3MoeForCausalLM'] failed to be inspected.",
    )
    assert [one.code for one in found] == ["package-missing", "model-not-importable"]


def test_an_oddly_named_exception_on_the_last_line_counts_once():
    (root,) = causes(traceback("pynvml.NVMLError_InvalidArgument: Invalid Argument", "get_device_capability"))
    assert (root.code, root.repeats) == ("devices-missing", 1)


def test_a_message_may_go_on_below():
    found = causes(
        "torch._dynamo.exc.BackendCompilerFailed: raised:", "RuntimeError: Failed to find C compiler."
    )
    assert [one.code for one in found] == ["compiler-missing"]
    found = causes("AssertionError: ", "ERROR: WorkerProc hit an exception.", "KeyError: 'later'")
    assert found[0].line == 1


def test_a_wrapper_that_stands_alone_is_read_for_its_cause():
    (root,) = causes("RuntimeError: Worker failed with error 'no kernel image is available', please check")
    assert root.code == "kernel-missing"


def test_a_bad_request_does_not_hide_the_crash_after_it():
    request = traceback("OSError: not a picture", "create", path="vllm/entrypoints/openai/serving_chat.py")
    found = causes(READY, request, traceback(CUDA_FULL, "execute_model"))
    assert [one.code for one in found] == ["device-out-of-memory", "unknown-error"]


def test_a_kind_never_makes_an_error_of_a_healthy_line():
    assert not causes(
        "WARNING 01-01 10:00:00 [x.py:1] ImportError: please install flash-attn; no kernel image",
        "INFO 01-01 10:00:00 [x.py:1] Detected the chat template. CUDA error checks are off",
        "UserWarning: FlashAttention only supports Ampere GPUs or newer, ignoring the error",
    )
