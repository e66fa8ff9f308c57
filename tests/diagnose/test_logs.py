"""logs/ holds what real torchrun, vLLM 0.30 and Slurm wrote, with most stack frames cut."""

import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from launcher.config.compose import config_of, expand
from launcher.config.schema import to_spec
from launcher.diagnose import diagnose, scan, signatures
from launcher.diagnose.causes import find_causes
from launcher.facts.failures import all_kinds, all_signatures
from launcher.judge.catalogue import all_rules

LOGS = Path(__file__).parent / "logs"
READY = "INFO:     Application startup complete."
VLLM_ERROR = "(Worker_TP3 pid=94) ERROR 12-30 06:28:12 [multiproc_executor.py:824] "


def causes(*lines):
    return find_causes(io.BytesIO("\n".join(lines).encode()))


def codes(*lines):
    return [finding.code for finding in causes(*lines) if finding.severity == "error"]


@pytest.mark.parametrize(
    ("name", "code", "words", "rank", "repeats"),
    [
        ("torchrun-shape", "shape-mismatch", "cannot be multiplied", 1, 1),
        ("torchrun-chained", "unknown-error", "KeyError: 'scheduler'", 1, 2),
        ("torchrun-empty", "unknown-error", "_queue.Empty", 1, 1),
        ("torchrun-kill", "rank-killed", "exitcode: -9", 1, 1),
        ("slurm-rank-killed", "rank-killed", "exitcode: -9) local_rank: 0", 1, 1),
        ("worker-offline", "hub-unreachable", "cannot load nobody/nothing", None, 2),
        ("vllm-heads", "heads-not-divisible", "attention heads (4)", None, 1),
        ("vllm-load", "unknown-error", "told to fail while loading", 1, 2),
        ("vllm-node-lost", "peer-lost", "Connection closed by peer", 0, 3),
    ],
)
def test_the_root_cause_of_a_real_failure(name, code, words, rank, repeats):
    path = LOGS / f"{name}.log"
    root, *rest = diagnose(path)
    assert (root.code, root.severity, root.rank, root.repeats) == (code, "error", rank, repeats)
    assert words in root.message and words in path.read_text(encoding="utf-8").split("\n")[root.line - 1]
    assert {finding.code for finding in rest} <= {"peer-lost", "slurm-cancelled"}


def test_healthy_logs_have_no_error():
    assert diagnose(LOGS / "healthy-two-nodes.log") == []
    served = (LOGS / "healthy-vllm.log").read_text(encoding="utf-8")
    assert codes(served) == []
    assert causes(served.partition("srun: got SIGCONT")[0]) == []


@pytest.mark.parametrize(
    "lines",
    [
        ["WARNING 01-01 10:00:00 [x.py:1] No import: ModuleNotFoundError(\"No module named 'a'\")"],
        ["WARNING 01-01 10:00:00 [x.py:1] ImportError: libcuda.so.1: cannot open shared object file"],
        ["INFO 01-01 10:00:00 [x.py:1] Received request: 'RuntimeError: CUDA out of memory'"],
        ["x.py:3: UserWarning: CUDA initialization: Unexpected error. Error 2: out of memory"],
        ['@launch {"event": "phase", "name": "ValueError: Killed"}'],
        ["Exception ignored in: <function __del__>", "Traceback (most recent call last):", "TypeError: x"],
        ["Traceback (most recent call last):", '  File "a.py", line 1', "KeyboardInterrupt"],
        ["ERROR 01-01 10:00:00 [x.py:1] AttributeError: an optional kernel", READY],
        [READY, "ERROR 01-01 10:00:00 [x.py:1] ValueError: This model's maximum context length is 8 tokens"],
        ["watchdog thread started", "NCCL_ASYNC_ERROR_HANDLING=1", "0 errors", "non-default args: skill"],
    ],
)
def test_what_only_looks_like_an_error(lines):
    assert codes(*lines) == []


@pytest.mark.parametrize("signature", all_signatures() + all_kinds(), ids=lambda signature: signature.code)
def test_a_signature_names_its_examples_and_real_rules_and_keys(signature):
    assert signature.examples
    for example in signature.examples:
        named = [finding.code for finding in causes(example)]
        assert named == ([] if signature.role == "harmless" else [signature.code])
    for advice in (signature, *signature.variants):
        assert advice.rule is None or advice.rule in all_rules()
        if advice.overrides:
            to_spec(config_of(next(expand(["model=smollm2", "platform=cpu", *advice.overrides]))))


def test_every_signature_has_its_own_code_a_meaning_and_a_fix():
    assert len({signature.code for signature in signatures()}) == len(signatures())
    assert all(signature.message and signature.fix for signature in signatures())


@pytest.mark.parametrize(
    ("prefix", "rank"),
    [
        ("[rank3]: ", 3),
        ("[default3]:", 3),
        (" 1: [rank3]: ", 3),
        (VLLM_ERROR, 3),
        (f"\x1b[1;36m(Worker pid=9)\x1b[0;0m {VLLM_ERROR}", 3),
        ("(VllmWorker rank=3 pid=4) ERROR 09-03 03:02:37 multiproc.py:522] ", 3),
        ("\x1b[36m(RayWorkerWrapper pid=77, ip=10.0.0.2)\x1b[0m [rank3]: ", 3),
        ("Loading:  50%|█████     | 1/2 [00:01<00:01,  1.0it/s][rank3]: ", 3),
        ("Loading: 1%\rLoading: 2%\r", None),
        ("[pod/r1-0/engine] 2026-01-01T10:00:00.123456789Z ", None),
        ("2026-01-01 10:00:00,123 - app - ERROR - ", None),
        ("\0" * 50, None),
        ("Aug 17 18:42:18 host vllm[8052]: ", None),
        ("> llm-server  | 2026-03-02 23:35:50.627204+08:00 ", None),
    ],
)
def test_prefixes_are_seen_through(prefix, rank):
    (root,) = causes("starting", f"{prefix}ValueError: the cause", "ending")
    assert (root.message, root.line, root.rank) == ("ValueError: the cause", 2, rank)


def test_the_device_log_comes_before_the_asynchronous_trace():
    assert codes(
        f"{VLLM_ERROR}WorkerProc hit an exception.",
        f"{VLLM_ERROR}RuntimeError: The Inner error is reported as above. The operator is aclnnIndexPutImpl.",
        f"{VLLM_ERROR}[ERROR] 2025-12-30-06:28:12 (PID:94, Device:0, RankID:-1) ERR00100 PTA call failed",
        f"{VLLM_ERROR}        shape [5041, 8192] can not broadcast to [5042, 8192]",
        "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue. See stack trace (above)",
    ) == ["ascend-image-batch", "ascend-index-put"]


def test_a_known_exception_explains_the_unknown_one_that_led_to_it():
    assert codes(
        "httpx.HTTPStatusError: Client error '401 Unauthorized'",
        "The above exception was the direct cause of the following exception:",
        "huggingface_hub.errors.GatedRepoError: 401 Client Error.",
        "During handling of the above exception, another exception occurred:",
        "OSError: it went wrong",
    ) == ["weights-gated"]


def test_a_wrapper_is_shown_when_nothing_else_is():
    assert codes("RuntimeError: Engine core initialization failed. See root cause above.") == ["engine-died"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\xff\xfe\x80" + data,
        lambda data: b"error " * 500_000 + data,
    ],
)
def test_the_way_a_log_was_saved_changes_nothing(saved):
    data = (LOGS / "vllm-load.log").read_bytes()
    assert find_causes(io.BytesIO(saved(data))) == find_causes(io.BytesIO(data))


@pytest.mark.parametrize("size", [7, 100, 4096])
def test_block_edges_change_nothing(monkeypatch, size):
    whole = diagnose(LOGS / "vllm-load.log")
    monkeypatch.setattr(scan, "BLOCK_BYTES", size)
    assert diagnose(LOGS / "vllm-load.log") == whole


def test_memory_does_not_grow_with_the_log(monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_BYTES", 2**14)

    def peak(count):
        names = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(count))
        log = io.BytesIO("".join(f"ValueError: {name}\n" for name in names).encode() + b"x" * 1000 * count)
        tracemalloc.start()
        find_causes(log)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    causes("ValueError: the tables are loaded first")
    assert peak(8000) < 1.5 * peak(2000)


def test_keys_are_scrubbed(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "from-the-environment")
    keys = [
        "from-the-environment",
        "hf_" + "a" * 30,
        "Bearer k1k1k1",
        "'api_key': ['k2k2k2']",
        "http://u:k3k3@h",
    ]
    (root,) = causes(f"ValueError: {' '.join(keys)}")
    assert not [key for key in ("from-the", "aaaa", "k1k1", "k2k2", "k3k3") if key in root.message]


PIECES = [b"\n", b"\r", b"[rank1]: ", b"ValueError", b": ", b"Traceback (most recent call last):", b"  File "]


@given(st.lists(st.sampled_from([*PIECES, VLLM_ERROR.encode(), b"local_rank: 1"]) | st.binary(max_size=9)))
def test_no_bytes_crash_it(pieces):
    data = b" " + b"".join(pieces)
    assert all(1 <= finding.line <= data.count(b"\n") + 1 for finding in find_causes(io.BytesIO(data)))


def test_the_command(cli, tmp_path):
    log = (LOGS / "vllm-heads.log").read_text(encoding="utf-8")
    (root,) = json.loads(cli("diagnose", "-", "--json", stdin=log).stdout)["findings"]
    assert (root["code"], root["rule"], root["line"]) == ("heads-not-divisible", "tp-heads", 21)
    (tmp_path / "log.txt").write_text("ValueError: [bold]text[/] \x1b]0;title\x07")
    shown = cli("diagnose", tmp_path).stdout
    assert "[bold]text[/]" in shown and "\x1b" not in shown
    assert "no error" in cli("diagnose", "-").stdout
    assert "No such file" in cli("diagnose", "absent.log", status=2).stderr
    (tmp_path / "log.gz").write_bytes(gzip.compress(log.encode()))
    assert "compressed" in cli("diagnose", "log.gz", status=2).stderr
    assert "SIGKILL" in cli("explain", "rank-killed").stdout
