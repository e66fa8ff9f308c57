"""--deep against a second judge, on a dozen of the launches that benchmarks/deep_agreement.py draws."""

import sys
from pathlib import Path

import pytest

from launcher.facts.deep.worker import keeping_workers

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
from deep_agreement_parts import draws, judges, models, tally


@pytest.fixture(scope="module")
def store(engines, tmp_path_factory):
    """The reference's answers are kept between runs. The product's are not."""
    folder = engines["vllm-0.35"].python.parents[2] / "agreement"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch, keeping_workers():
        for name, value in (
            judges.OFFLINE | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
        ).items():
            patch.setenv(name, value)
        yield folder


@pytest.fixture(scope="module")
def ask(store):
    configs = {name: config for name, _, config in models.all_models(judges.survey(store)["configs"])}

    def answer(model, device, flags="", **changes):
        launch = draws.Drawn(model, configs[model] | changes, device, tuple(flags.split()))
        return judges.product_answer(store, launch)

    return answer


@pytest.mark.thorough
def test_seeded_launches_agree_with_the_reference(store):
    launches = list(draws.launches(judges.survey(store), seed=3, count=12, devices=["H200"]))
    references = judges.reference_answers(store, launches)
    assert {one["status"] for one in references.values()} == {"builds", "fails"}
    for launch in launches:
        reference, product = references[launch.name], judges.product_answer(store, launch)
        assert tally.difference(reference, product) is None, (launch.name, launch.flags, reference, product)


@pytest.mark.parametrize(("model", "device", "tp"), [("glm4_moe", "H200", 1), ("minimax_m2", "B200", 4)])
def test_a_layer_that_imports_an_absent_kernel_package_is_built(ask, model, device, tp):
    answer = ask(model, device, f"-tp {tp}", quantization_config=models.QUANTISED["fp8-block"])
    assert answer["status"] == "passed"
    assert any("a launch needs it" in line for line in answer["left_out"])


def test_sparse_attention_gets_its_symmetric_memory(ask):
    assert ask("glm_moe_dsa", "B200", "--tensor-parallel-size 2")["status"] == "passed"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--data-parallel-hybrid-lb", "--data-parallel-size-local"),
        ("--ubatch-size 2", "Microbatching"),
        ("--tool-parser-plugin absent --pipeline-parallel-size 16", "World size"),
    ],
)
def test_a_guess_off_the_way_to_an_error_does_not_excuse_it(ask, flags, words):
    answer = ask("llama", "H200", flags)
    assert answer["status"] == "refused" and words in answer["message"]


def test_no_back_end_is_a_refusal_though_one_of_them_is_not_installed(ask):
    answer = ask("deepseek_v32", "A100-80GB")
    assert answer["status"] == "refused" and "No valid attention backend" in answer["message"]


def test_an_import_error_that_is_only_quoted_is_no_refusal(ask):
    answer = ask("llama", "H200", "--tensor-parallel-size 2 --distributed-executor-backend ray")
    assert answer["status"] == "inconclusive" and "ray" in answer["note"]


def test_an_absent_file_of_the_model_is_no_refusal(ask):
    answer = ask("deepseek_v32", "H200", architectures=["Dots3NoteForCausalLM"])
    assert answer["status"] == "inconclusive" and "added_tokens.json" in answer["note"]


def test_the_worker_sees_the_settings_of_a_connector(ask):
    unit = "--no-enable-prefix-caching --prefix-match-unit 1"  # it is ignored, unless there is a connector
    connector = '--kv-transfer-config {"kv_connector":"NixlConnector","kv_role":"kv_both"}'
    assert ask("llama", "H200", unit)["status"] == "passed"
    answer = ask("llama", "H200", f"{unit} {connector}")
    assert answer["status"] == "refused" and "prefix_match_unit" in answer["message"]
