"""A flag's value of the wrong kind gets a verdict, never a traceback."""

import re
from pathlib import Path

from helpers import dry, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import MODELS, config_file

from launcher import rules
from launcher.core.errors import UsageError

SOURCE = "".join(path.read_text(encoding="utf-8") for path in Path(rules.__file__).parent.glob("vllm_*.py"))
FLAGS = sorted(
    {*re.findall(r'"([a-z]+(?:-[a-z0-9]+)+)"', SOURCE), "nnodes", "headless"} - rules.all_rules().keys()
)
FLAGS += ["speculative-config", "compilation-config", "attention-backend", "kv-cache-dtype", "hf-overrides"]
FIELDS = sorted(set(re.findall(r'get\("(\w+)"\)', SOURCE)))
PLAIN = st.sampled_from(
    [True, False, 0, -1, 1, 3, 10**12, 0.5, "", "ray", "mtp", "fp8", [], [1, "a"], {"a": 1}]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(sorted(MODELS)),
    st.sampled_from(["0.6.6", "0.9.2", "0.11.0", "0.19.1", "0.35.0"]),
    st.sampled_from(
        ["parallel=single", "parallel=tp4_dcp4 rehearse=true", "parallel=dp4_tp4_ep platform.nodes=2"]
    ),
    st.dictionaries(
        st.sampled_from(FLAGS), PLAIN | st.dictionaries(st.sampled_from(FIELDS), PLAIN), max_size=5
    ),
)
def test_any_value_gets_a_verdict(model, release, layout, args):
    overrides = f"model=hf model.path=a/b model.config={config_file(model)} platform=cuda {layout}"
    try:
        judgement = dry(f"{overrides} versions.vllm={release}", engine={"args": args})
    except UsageError:
        return
    if judgement.verdict != "reject":
        assert all(isinstance(word, str) for process in plan_of(judgement).processes for word in process.argv)
