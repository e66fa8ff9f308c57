"""From a rule's report to a finding whose overrides, appended to the command, are not refused."""

from collections.abc import Iterable

from msgspec.structs import replace

from launcher.config.aliases import long_name
from launcher.config.edit import value_at
from launcher.config.overrides import as_typed, override_text, value_text
from launcher.config.schema import to_config
from launcher.core.findings import Changes, Finding, Report
from launcher.core.launch import Launch
from launcher.core.spec import RunSpec
from launcher.judge.fixes.chains import HARDWARE, LAYOUT, Chains
from launcher.judge.fixes.hardware import described
from launcher.judge.fixes.search import Chain, Outcome, changes_of, is_about_layout, words_of

__all__ = ["Chains", "Outcome", "finding_for"]


def finding_for(code: str, report: Report, chains: Chains) -> Finding:
    finding = Finding(code, report.severity, report.message, report.fix)
    if report.severity == "note":
        return finding
    if not (chain := chains.clearing(code, report)):
        return replace(finding, fix=_without_overrides(code, report, chains))
    launch, changes = chains.start.launch, changes_of(chain)
    finding = replace(finding, fix=_about_overrides(code, report, chain, chains), overrides=words_of(changes))
    if launch.pasted:
        return replace(finding, fix=f"{finding.fix} Try: {_spelt(launch, changes)}")
    own = changes_of(tuple(step for step in chain if step[0] == code))
    return replace(finding, settings=_settings(launch, own or changes, chains.case.overrides))


def _about_overrides(code: str, report: Report, chain: Chain, chains: Chains) -> str:
    names, mended = dict.fromkeys(name for name, _ in chain), chains.here.outcome(chain)
    assert mended
    sentences = [report.fix]
    if HARDWARE in names:
        sentences = [f"It passes on {described(mended.launch.hardware)}."]
    elif LAYOUT in names:
        sentences.append("The overrides take a layout that passes.")
    elif others := [name for name in names if name != code]:
        cleared = [name for name in others if name in chains.start.codes]
        avoided = [name for name in others if name not in cleared]
        sentences += [f"The overrides clear {_listed(cleared)} too."] * bool(cleared)
        sentences += [f"Some of the overrides avoid {_listed(avoided)}."] * bool(avoided)
    if warnings := chains.here.new_warnings(mended):
        sentences.append(f"That brings a warning: {_listed(name for name, _ in warnings)}.")
    return " ".join(sentences)


def _without_overrides(code: str, report: Report, chains: Chains) -> str:
    """Say what hardware would do, or how far the rule's own advice gets."""
    search, launch = chains.here, chains.start.launch
    before = {name for name, _ in search.obstacles(chains.start)}
    # What refuses the launch after each option that clears the report.
    left = [
        (step[1], [name for name, _ in search.obstacles(outcome)])
        for step in search.steps([(code, report)])
        if (outcome := search.outcome((step,))) and code not in outcome.codes
    ]
    harmless = [(option, names) for option, names in left if names and before.issuperset(names)]
    hopeless = not harmless or is_about_layout(code, report)
    if hopeless and chains.refuses(code, report) and (elsewhere := chains.elsewhere(code, report)):
        failed = f"No setting that was tried passes on {described(launch.hardware)}."
        places = ", or on ".join(_place(chain, chains) for chain in elsewhere)
        return f"{failed if report.options else report.fix} It passes on {places}."
    for option, names in harmless:
        return f"{report.fix} Try: {_spelt(launch, option)}. That still leaves {_listed(names)}."
    if brought := [name for _, names in left[:1] for name in names if name not in before]:
        return f"{report.fix} Here that leads to {_listed(brought)}."
    return report.fix


def _place(chain: Chain, chains: Chains) -> str:
    passed = chains.away.outcome(chain)
    assert passed
    return f"{described(passed.launch.hardware)} ({as_typed(words_of(changes_of(chain)))})"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _settings(launch: Launch, changes: Changes, overrides: list[str]) -> tuple[str, ...]:
    config, defaults = to_config(launch.spec), to_config(RunSpec())
    return tuple(
        f"{key}={value_text(old)} ({_origin(key, overrides)})"
        for key in changes
        if (old := value_at(config, key)) not in (None, value_at(defaults, key))
    )


def _spelt(launch: Launch, changes: Changes) -> str:
    if not launch.pasted:
        return as_typed(words_of(changes))
    return "; ".join(_in_flags(launch, key, value) for key, value in changes.items())


def _in_flags(launch: Launch, key: str, value: object) -> str:
    group, _, name = key.partition(".")
    if spelt := launch.backend.spell(key, value):
        return spelt
    if group == "env":
        return f"unset {name}" if value is None else f"export {name}={value}"
    if group == "versions":
        return f"install {name.replace('_', '-')}=={value}"
    return override_text(key, value)


def _origin(key: str, overrides: list[str]) -> str:
    given = {word.lstrip("+").partition("=")[0]: word for word in overrides}
    is_typed = long_name(key) in map(long_name, given)
    return "command line" if is_typed else given.get(key.partition(".")[0], "config")
