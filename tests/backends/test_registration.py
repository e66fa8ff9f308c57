"""A backend from outside the package can be planned, checked and run."""

import pytest
from PIL import Image

from launcher import api


def test_it_is_planned(toy):
    run = api.plan(*toy, "+engine.args.shade=7")
    assert run.verdict == "accept"
    assert run.plan.processes[0].argv[1:] == ("toy.py", "--shade", "7")


def test_its_own_rule_refuses_with_a_fix_and_can_be_ignored(toy):
    run = api.plan(*toy, "+engine.args.shade=300")
    assert (run.verdict, run.findings[0].code) == ("reject", "toy-shade")
    assert api.plan(*toy, "+engine.args.shade=300", *run.findings[0].overrides).verdict == "accept"
    assert api.plan(*toy, "+engine.args.shade=300", ignore=["toy-shade"]).status == "planned"


def test_general_rules_hold_it_to_its_routes(toy):
    assert api.plan(*toy, "parallel=usp2").verdict == "reject"


def test_its_commands_are_checked(toy):
    good, bad = api.check("python toy.py --shade 255\npython toy.py --shade 256", "platform=cpu")
    assert good.verdict != "reject"
    assert (bad.verdict, bad.findings[0].code) == ("reject", "toy-shade")


def test_it_runs_and_reruns(toy, tmp_path):
    run = api.run(*toy, "+engine.args.shade=7", prompts=["a", "b"], output=tmp_path)
    assert run.status == "succeeded", run.error
    assert [Image.open(path).getpixel((0, 0)) for path in run.outputs] == [7, 7]
    assert len(api.rerun(run.dir).outputs) == 2


def test_it_is_unknown_until_registered():
    with pytest.raises(api.UsageError, match="backend cannot be toy"):
        api.plan("model=flux", "platform=cpu", "backend=toy")
