import pytest

from launcher.diagnose.doctor.requirements import requirement_checks
from launcher.facts.installed import Distribution, Survey

ASCEND = {"vllm-ascend 0.23.0": ["torch==2.10.0", "fastapi<0.124", "transformers>=4.57"], "torch 2.10.0": []}


def warning(packages, cuda=True):
    found = tuple(Distribution(*name.split(), tuple(needs)) for name, needs in packages.items())
    survey = Survey(found, markers={"python_version": "3.10"})
    checks = requirement_checks("python", survey, ["vllm", "vllm_ascend"], cuda)
    return "".join(check.detail for check in checks if check.status == "warning")


@pytest.mark.parametrize(
    ("packages", "words"),
    [
        ({"vllm 1": ["Some_Thing"]}, "needs some-thing, which is missing"),
        ({"vllm 1": ["a"], "a 1": ["b>=2", "vllm"], "b 1": []}, "a 1 needs b>=2, not 1"),
        ({"vllm 1": ["a[image]"], "a 1": ["b; extra == 'image'"]}, "a 1 needs b"),
        ({"vllm 1": ["a; python_version < '3.11'"]}, "needs a"),
        ({"vllm 1": ["flashinfer-python"]}, "flashinfer"),
        ({"vllm 1": [], "xformers 1": ["torch==2.8.0"], "torch 2.9.0": []}, "xformers 1 needs torch"),
        ({"vllm 1": ["a>=2"], "a 1": [], "A 2": []}, "not 1"),
        ({"vllm 1": [f"p{n}" for n in range(20)]}, "and 14 more"),
        (
            {"vllm 1": ["transformers<5"], "transformers 5.1": [], "fastapi 0.123": [], **ASCEND},
            "transformers<5",
        ),
        (
            {"torchvision 1": ["torch==2.13.0"], "transformers 5": [], "fastapi 0.123": [], **ASCEND},
            "torchvision",
        ),
    ],
)
def test_what_touches_the_engine_is_a_warning(packages, words):
    assert words in warning(packages)


@pytest.mark.parametrize(
    "packages",
    [
        {"vllm 1": ["a; extra == 'audio'", "b; python_version >= '3.11'", "not a requirement!", "cmake"]},
        {"vllm 1": ["torch==2.9.0"], "torch 2.9.0a0+git1": []},
        {"vllm 1": ["a>=2"], "a unknown": []},
        {"vllm 1": ["flashinfer-python", "nvidia-cutlass-dsl"]},
        {"vllm 1": ["a"], "a 1": [], "gradio 1": ["a>=2", "b"]},
        {"vllm 1": ["torch==2.11.0", "fastapi>=0.133"], "fastapi 0.123": [], "transformers 5": [], **ASCEND},
    ],
)
def test_what_working_installs_have_is_not(packages):
    assert warning(packages, cuda=False) == ""
