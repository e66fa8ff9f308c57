"""A launch over several machines and no scheduler: the command that the user runs on each."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from launcher.config.compose import expand
from launcher.config.export import overrides_of
from launcher.config.overrides import as_typed, override_text
from launcher.config.paths import anchored
from launcher.core.errors import UsageError
from launcher.core.files import write_atomically
from launcher.core.secrets import HIDDEN
from launcher.core.spec import RunSpec
from launcher.judge import Case, Policy, case_for
from launcher.judge.case import REHEARSAL
from launcher.runs.run import Run

SOME_HEAD = "ADDRESS_OF_NODE_0"
PROMPT_FILE, MOST_PROMPTS_INLINE = "prompts.txt", 8
FROM_OPTIONS = ("prompts=", "prompt_file=", "media=", "negative_prompt=")


def is_started_by_hand(run: Run) -> bool:
    several = run.plan is not None and len(run.plan.processes) > 1
    return several and run.spec.is_local and run.spec.platform.nodes > 1 and run.spec.cluster.rank is None


def node_commands(run: Run, policy: Policy, output: Path) -> str:
    """Built from the run, since what was typed may be a sweep or a rerun."""
    assert run.plan is not None and run.folder is not None
    spec = run.judgement.case.spec
    words = [*_overrides(run.judgement.case), *_prompts(spec, run.folder)]
    words += [f"--prompt-file={anchored(spec).prompt_file}"] * bool(spec.prompt_file)
    words += [f"--media={path}" for path in anchored(spec).media]
    words += [f"--negative-prompt={spec.negative_prompt}"] * (spec.negative_prompt is not None)
    words += ["--rehearse"] * spec.rehearse + ["--strict"] * policy.strict
    words += [f"--ignore={code}" for code in policy.ignore]
    words += [f"--output={output}"] * (output != Path("runs").resolve())
    words += [f"cluster.head={SOME_HEAD}"] * (not spec.cluster.head)
    lines = ["Nothing was started. Run one of these on each node:"]
    for rank in range(len(run.plan.processes)):
        lines.append(f"  # node {rank}\n  launch {as_typed(words)} cluster.rank={rank}")
    if hidden := [name for name, value in spec.env.items() if value == HIDDEN]:
        lines.append(f"First export {' and '.join(hidden)} on each.")
    return "\n".join(lines)


def _overrides(case: Case) -> list[str]:
    """The user's own, where they give this spec without the user's config folders and variables."""
    bare = replace(case.spec, prompts=(), prompt_file=None, media=(), negative_prompt=None)
    own = [word for word in case.overrides if not word.lstrip("+").startswith(FROM_OPTIONS)]
    with suppress(UsageError, ValueError):
        (point,) = expand(own)
        again = case_for(point, {"rehearse": True} if bare.rehearse else {}).spec
        if _settled_alike(again, bare) and "${" not in "".join(own):
            return own
    implied = [override_text(*pair) for pair in REHEARSAL.items()] if bare.rehearse else []
    return [word for word in overrides_of(replace(bare, rehearse=False)) if word not in implied]


def _settled_alike(typed: RunSpec, recorded: RunSpec) -> bool:
    """A record names the backend that was chosen, and has absolute paths."""
    return replace(anchored(typed), backend=typed.backend or recorded.backend) == anchored(recorded)


def _prompts(spec: RunSpec, folder: Path) -> list[str]:
    prompts = spec.prompts
    one_a_line = all(prompt.strip().splitlines() == [prompt] for prompt in prompts)
    if len(prompts) <= MOST_PROMPTS_INLINE or spec.prompt_file or not one_a_line:
        return [word for prompt in prompts for word in ("--prompt", prompt)]
    write_atomically(folder / PROMPT_FILE, "\n".join(prompts) + "\n")
    return ["--prompt-file", str(folder / PROMPT_FILE)]
