"""The servers of one `-m --detach` command are judged beside each other."""

import shlex

import pytest
from helpers import codes, finding

from launcher.config.compose import expand
from launcher.core.call import one_call
from launcher.core.errors import UsageError
from launcher.judge import Policy, case_for
from launcher.judge.together import judge_together
from launcher.schedulers.dispatch import plan_launch

pytestmark = pytest.mark.usefixtures("own_cache")
THREE = "+env.N=1,2,3"


@pytest.fixture
def together(model, llama):
    """Of servers with 15 GiB of weights, on four H100s unless the words say otherwise."""
    usual = f"{model(llama)} engine.max_model_len=4096 platform=cuda platform.device=H100 platform.devices=4"

    @one_call()
    def judged(words, overrides=(), base=usual, **policy):
        points = expand([*shlex.split(f"{base} {words}"), *overrides], sweep=True)
        return judge_together((case_for(point, {}) for point in points), Policy(**policy))

    return judged


def plans(judged):
    assert not any(map(codes, judged)), [one.findings for one in judged]
    return [plan_launch(one.launch) for one in judged]


def devices(judged):
    return [[rank.device for rank in plan.ranks] for plan in plans(judged)]


def test_each_gets_devices_and_a_port_of_its_own(together):
    judged = together("parallel.tp=1,2,1")
    assert devices(judged) == [["0"], ["1", "2"], ["3"]]
    assert len({plan.server.port for plan in plans(judged)}) == 3


def test_what_is_named_is_given_out_first(together):
    judged = together("+env.CUDA_VISIBLE_DEVICES=null,0")
    assert devices(judged) == [["1"], ["0"]]


def test_automatic_layouts_get_equal_shares(together):
    assert devices(together("+env.N=1,2 parallel=auto")) == [["0", "1"], ["2", "3"]]


def test_routers_get_blocks_of_their_own(together):
    first, second = plans(together("+env.N=1,2 serve.replicas=2"))
    assert not {first.server.port, *first.ports} & {second.server.port, *second.ports}
    assert [rank.device for rank in second.ranks] == ["2", "3"]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("serve.port=8123", "port-busy"),
        ("serve.name=chat", "name-twice"),
        ("+env.CUDA_VISIBLE_DEVICES=2", "devices-busy"),
        ("platform.devices=2", "devices-busy"),
    ],
)
def test_a_clash_is_refused_with_a_fix_that_passes_for_all(together, words, code):
    judged = together(f"{THREE} {words}")
    refusal = finding(judged[-1], code)
    assert not codes(judged[0]) and "+env.N='1' in this command" in refusal.message
    assert refusal.overrides and plans(together(f"{THREE} {words}", refusal.overrides))
    assert plans(together(f"{THREE} {words}", ignore=(code,)))


def test_too_few_devices_are_counted_and_shared_only_where_the_models_fit(together):
    refusal = finding(together(f"{THREE} platform.devices=2")[2], "devices-busy")
    assert "need 1 + 1 + 1 = 3 devices, with 2 free" in refusal.message
    assert refusal.overrides == ("engine.memory_fraction=0.45",)
    small = together(f"{THREE} platform.devices=2 platform.device=L4")
    assert finding(small[2], "devices-busy").overrides == ()


def test_a_scheduler_keeps_its_jobs_apart_itself(together):
    judged = together(f"{THREE} platform.devices=1 scheduler=slurm serve.port=8123")
    assert not any(map(codes, judged))


def test_the_memory_of_servers_on_the_cpu_adds_up(together, model, llama):
    base = f"{model(llama)} platform=cpu platform.memory_gib=40"
    judged = together(THREE, base=base)
    assert [codes(one) for one in judged] == [set(), set(), {"memory-together"}]
    assert "allows 40.0 GiB" in finding(judged[2], "memory-together").message


def test_the_number_of_servers_is_limited(together):
    with pytest.raises(UsageError, match="at most 64"):
        together("'+env.N=range(0,65)'")
