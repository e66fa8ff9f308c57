"""Variables that would change a picture, set in the config or exported."""

import pytest
from helpers import codes, dry, finding

ATTENTION = "DIFFUSERS_ATTN_BACKEND"


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize(
    ("words", "value", "refused"),
    [
        ("model=flux platform=cpu parallel=usp2", "_native_math", True),
        ("model=qwen-image platform=npu parallel=ring2", "_native_math", True),
        ("model=flux platform=cuda parallel=usp2", "xformers", True),
        ("model=flux platform=cuda", "flash_hub", True),
        ("model=flux platform=cpu", "flash", True),
        ("model=sd3 platform=cuda", "FLASH", True),
        ("model=flux platform=cuda parallel=usp2", "flash", False),
        ("model=flux platform=cpu parallel=tp2", "_native_math", False),
        ("model=flux platform=cuda backend=xdit parallel=usp2", "_native_math", False),
    ],
)
def test_an_attention_backend_must_suit_the_layout(monkeypatch, exported, words, value, refused):
    if exported:
        monkeypatch.setenv(ATTENTION, value)
    else:
        words += f" +env.{ATTENTION}={value}"
    judgement = dry(words)
    assert ("diffusers-attention" in codes(judgement)) == refused
    if refused:
        assert not codes(dry([*words.split(), *finding(judgement, "diffusers-attention").overrides]))


def test_a_pod_inherits_nothing_and_a_slurm_job_everything(monkeypatch):
    monkeypatch.setenv(ATTENTION, "_native_math")
    words = "model=flux platform=cuda parallel=usp2"
    assert "diffusers-attention" in codes(dry(f"{words} scheduler=slurm"))
    assert "diffusers-attention" not in codes(dry(f"{words} scheduler=kubernetes"))


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        ("model=flux platform=cuda", ATTENTION, "sage"),
        ("model=flux platform=cuda engine.dtype=float32", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"),
        ("model=qwen-image platform=cuda workload=serve", "DIFFUSION_CACHE_BACKEND", "tea_cache"),
    ],
)
def test_an_exported_shortcut_is_named_until_the_config_states_it(monkeypatch, words, name, value):
    monkeypatch.setenv(name, value)
    assert "inherited-variable" in codes(dry(words), "warning")
    assert "inherited-variable" not in codes(dry(f"{words} +env.{name}={value}"), "warning")
