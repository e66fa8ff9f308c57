"""A role's keys behave as the launch's own do."""

import json

import pytest
from helpers import dry, plan_of

from launcher.config.compose import expand
from launcher.config.export import overrides_of
from launcher.config.schema import to_config
from launcher.core.errors import UsageError
from launcher.core.secrets import HIDDEN

SMALL = "model=smollm2 platform=cuda"


def test_a_role_has_the_launchs_keys_under_its_own():
    roles = dry(
        f"{SMALL} engine.max_model_len=2048 +engine.args.seed=1 +env.A=1 "
        "roles.prefill.engine.max_model_len=512 "
        "+roles.decode.engine.args.max_num_seqs=4 +roles.decode.engine.args.tp=3 +roles.decode.env.B=0,1"
    ).launch.roles
    prefill, decode = roles["prefill"].spec, roles["decode"].spec
    assert (prefill.engine.max_model_len, decode.engine.max_model_len) == (512, 2048)
    assert (prefill.parallel.tp, decode.parallel.tp) == (1, 3)
    assert (decode.engine.args["seed"], decode.engine.args["max-num-seqs"]) == (1, 4)
    assert (prefill.env, decode.env) == ({"A": "1"}, {"A": "1", "B": "0,1"})


def test_a_named_layout_replaces_the_launchs():
    roles = dry("model=deepseek-r1 platform=cuda roles.decode.parallel=tp4").launch.roles
    assert [role.parallel.label for role in roles.values()] == ["tp8 ep", "tp4"]


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("roles.decod.replicas=1", "Did you mean roles.decode.replicas"),
        ("+roles.decode.parallel.tpp=1", "Did you mean roles.decode.parallel.tp"),
        ("roles.decode.tp=2", "Did you mean roles.decode.parallel.tp"),
        ("roles.decode.parallel.tp=0", "bad value for roles.decode.parallel.tp"),
        ("roles.decode.parallel=tp5", "has no choice tp5"),
        ("roles.decode.engine=fast", "bad value for roles.decode.engine"),
        ("+roles.decode.engine.args.port=9000", "router.first_port"),
        ("+env.HF_TOKEN=first-value +roles.decode.env.HF_TOKEN=other-value", "all roles share one value"),
    ],
)
def test_bad_input_is_named(override, said):
    with pytest.raises(UsageError, match=said):
        dry(f"{SMALL} {override}")


@pytest.mark.parametrize("key", ["env.HF_TOKEN", "engine.args.hf-token"])
def test_a_roles_secret_is_hidden_and_goes_to_that_role(key):
    judgement = dry(f"{SMALL} +roles.prefill.{key}=open-sesame-1")
    plan = plan_of(judgement)
    assert "open-sesame" not in json.dumps(
        [to_config(judgement.case.spec), judgement.case.overrides, str(plan)]
    )
    assert judgement.launch.secrets == {"HF_TOKEN": "open-sesame-1"}
    assert [process.env.get("HF_TOKEN") for process in plan.processes] == [HIDDEN, None, None]


def test_exported_overrides_give_the_same_roles():
    spec = dry("model=deepseek-r1-pd platform=npu +roles.decode.env.LIST=1,2").case.spec
    assert dry(overrides_of(spec)).case.spec.roles == spec.roles


def test_a_sweep_varies_a_role():
    points = expand(
        [*SMALL.split(), "roles.decode.replicas=1,2", "roles.prefill.parallel=single,dp2"], sweep=True
    )
    assert [dry(point.overrides).launch.devices_needed for point in points] == [2, 3, 3, 4]
