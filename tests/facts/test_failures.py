import pytest

from launcher.facts.failures import advice_for


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("ModuleNotFoundError: No module named 'timm'", "Install it"),
        ("KeyError: 'layers.7.self_attn.qkv_proj.weight_scale'", "checkpoint's tensors"),
        ("ValueError: Selected backend FLASHMLA is not valid for this configuration.", "--attention-backend"),
        ("ValueError: Sleep mode is not supported with this executor", "refused a setting"),
    ],
)
def test_an_exception_gets_the_advice_of_its_kind(message, words):
    assert words in advice_for(message)


@pytest.mark.parametrize(
    "message", ["", "KeyError: 'a'", "RuntimeError: Engine core initialization failed. See root cause above."]
)
def test_no_advice_is_made_up(message):
    assert advice_for(message) is None


def test_the_stack_tells_kinds_apart():
    assert "does not fit the layer" in advice_for("AssertionError", "vllm/linear.py:1 in weight_loader")
    assert "defect" in advice_for("AssertionError", "vllm/linear.py:1 in forward")
