"""The generated table of what architectures lack, against the real classes."""

import json
import subprocess

import pytest
from packaging.version import Version

from launcher.facts.flags import flag_table

ASK = """
import json, sys
import pretend_cuda
from vllm.model_executor.models import interfaces, registry

answers = {}
for feature, architecture in json.load(sys.stdin):
    if model := registry.ModelRegistry._try_load_model_cls(architecture):
        answers[f"{feature} {architecture}"] = getattr(interfaces, f"supports_{feature}")(model)
print(json.dumps(answers))
"""
RELEASE = Version("0.35.0")


@pytest.mark.thorough
def test_no_class_has_what_the_table_says_that_it_lacks(engines):
    claims = [
        (feature, architecture)
        for feature in ("pp", "lora")
        for architecture in flag_table("vllm", RELEASE).names(f"without_{feature}")
    ]
    engine = engines["vllm-0.35"]
    done = subprocess.run(
        [engine.python, "-c", ASK], input=json.dumps(claims), env=engine.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    answers = json.loads(done.stdout.splitlines()[-1])
    assert len(answers) > len(claims) / 2  # some classes need kernels that are not installed
    assert [claim for claim, supported in answers.items() if supported] == []
