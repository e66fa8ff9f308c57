"""The table of settings that vLLM-Omni refuses is what the real engine gives."""

import subprocess

import pytest

from launcher.core.tables import CONF, TABLES


@pytest.mark.thorough
def test_the_table_is_current(engines):
    engine = engines["vllm-0.30"]
    script = CONF.parent / "scripts/omni_settings.py"
    written = subprocess.run(
        [engine.python, script], env=engine.env, capture_output=True, text=True, check=True
    )
    assert written.stdout == (TABLES / "vllm_omni/settings.yaml").read_text()


def test_the_engine_refuses_a_listed_flag_for_diffusion(omni_judge):
    model = {"model_index.json": {"_class_name": "FluxPipeline", "_diffusers_version": "0.34.0"}}
    for flag in (["--cpu-offload-gb", "4"], ["--enable-lora"], ["--disable-custom-all-reduce"]):
        assert (
            "Unknown diffusion config"
            in omni_judge(["vllm", "serve", "m", "--omni", *flag], model=model).error
        )
