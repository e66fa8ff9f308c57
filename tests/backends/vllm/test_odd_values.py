"""A flag's value of the wrong kind gets a verdict, never a traceback."""

from helpers import dry, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import MODELS, config_file
from packaging.version import Version

from launcher.config.overrides import override_text
from launcher.core.errors import UsageError
from launcher.facts.flags import flag_table

RELEASES = ["0.6.6", "0.9.2", "0.11.0", "0.19.1", "0.35.0"]
TABLES = [flag_table("vllm", Version(release)) for release in RELEASES]
FLAGS = sorted({name for table in TABLES for name in table.flags})
# Those that take JSON, and the few that many rules read, are drawn more often.
JSON_FLAGS = sorted({flag.name for table in TABLES for flag in table.flags.values() if "json" in flag.kind})
COMMON = ["nnodes", "headless", "attention-backend", "kv-cache-dtype", "enable-lora", "max-num-seqs"]
FIELDS = ["method", "model", "num_speculative_tokens", "kv_connector", "kv_role", "custom_ops", "mode"]
FIELDS += ["cudagraph_mode", "communicator", "profiler", "draft_tensor_parallel_size", "image"]
PLAIN = st.sampled_from(
    [True, False, 0, -1, 1, 3, 10**12, 0.5, "", "ray", "mtp", "fp8", [], [1, "a"], {"a": 1}]
)


@settings(max_examples=50)
@given(
    st.sampled_from(sorted(MODELS)),
    st.sampled_from(RELEASES),
    st.sampled_from(
        ["parallel=single", "parallel=tp4_dcp4 rehearse=true", "parallel=dp4_tp4_ep platform.nodes=2"]
    ),
    st.dictionaries(
        st.one_of(*map(st.sampled_from, (FLAGS, JSON_FLAGS, COMMON))),
        PLAIN | st.dictionaries(st.sampled_from(FIELDS), PLAIN),
        max_size=5,
    ),
)
def test_any_value_gets_a_verdict(model, release, layout, args):
    overrides = f"model=hf model.path=a/b model.config={config_file(model)} platform=cuda {layout}"
    flags = [override_text(f"engine.args.{name}", value) for name, value in args.items()]
    try:
        judgement = dry([*overrides.split(), f"versions.vllm={release}", *flags])
    except UsageError:
        return
    if judgement.verdict != "reject":
        assert all(isinstance(word, str) for process in plan_of(judgement).processes for word in process.argv)
