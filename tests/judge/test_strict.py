"""--strict passes only what was checked."""

import pytest

KNOWN = ("--", "vllm", "serve", "Qwen/Qwen2.5-VL-7B-Instruct")
UNKNOWN = ("--", "vllm", "serve", "/models/unknown")


@pytest.mark.parametrize(
    ("first", "words"),
    [
        ("check", UNKNOWN),
        ("check", ("platform.device=Q9000", *KNOWN)),
        ("check", (*KNOWN, "--config", "absent.yaml")),
        ("model=hf", ("model.path=nobody/unknown", "platform=cuda", "--dry-run")),
    ],
)
def test_a_skipped_check_refuses_only_under_strict(cli, first, words):
    cli(first, *words)
    assert "refused" in cli(first, "--strict", *words, status=3).stdout


def test_assumptions_on_a_checked_launch_pass(cli):
    assert "note[assumed-hardware]" in cli("check", "--strict", *KNOWN).stdout


def test_a_skipped_check_can_be_overruled(cli):
    assert "ignored" in cli("check", "--strict", "--ignore", "assumed-model", *UNKNOWN).stdout
