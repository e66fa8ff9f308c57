"""Judge launches in process, as the command line would."""

import shlex
from pathlib import Path

from launcher.config.compose import expand
from launcher.judge import Policy, case_for, judge


def dry(overrides, mode="dry-run", **fields):
    """The judgement of `launch OVERRIDES --dry-run`. Fields are top-level keys, such as prompts."""
    (point,) = expand(shlex.split(overrides) if isinstance(overrides, str) else overrides)
    return judge(case_for(point, fields), Policy(mode))


def cases_of(commands, point):
    from launcher.pasted import case_of, launches_in

    script = launches_in(commands, point)
    return [case_of(pasted, script) for pasted in script]


def check(script, overrides="platform=cuda", folder=Path()):
    """The judgement of `launch check OVERRIDES --script FILE`, for a script with one launch."""
    from launcher.pasted.shell import read_script

    (point,) = expand(shlex.split(overrides) if isinstance(overrides, str) else overrides)
    (case,) = cases_of(read_script(script, folder), point)
    return judge(case, Policy("check"))


def codes(judgement, severity="error"):
    return {finding.code for finding in judgement.findings if finding.severity == severity}


def finding(judgement, code):
    return next(one for one in judgement.findings if one.code == code)


def plan_of(judgement):
    assert judgement.verdict != "reject", judgement.findings
    return judgement.launch.backend.plan(judgement.launch)
