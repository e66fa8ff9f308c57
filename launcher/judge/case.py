"""What is put before the judge, and what comes back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from functools import partial

from msgspec.structs import replace

from launcher.config.aliases import with_changes
from launcher.config.compose import Point, config_of, expand
from launcher.config.edit import flattened
from launcher.config.schema import Config, secrets_in, to_config, to_spec
from launcher.core.command import PastedCommand
from launcher.core.findings import Finding, Report, Reports, Verdict, strictly
from launcher.core.launch import Launch, Mode
from launcher.core.secrets import Secrets, known_secrets, scrub
from launcher.core.spec import RunSpec

# A rehearsal should take seconds, so its request is small unless an override says otherwise.
REHEARSAL = {"image.height": 256, "image.width": 256, "image.steps": 4, "text.max_tokens": 16}
SEVERITY_ORDER = ("error", "warning", "note")


@dataclass(frozen=True)
class Policy:
    mode: Mode = "dry-run"
    ignore: tuple[str, ...] = ()
    strict: bool = False
    deep: bool = False

    def graded(self, found: Reports) -> Reports:
        return [(code, strictly(report) if self.strict else report) for code, report in found]

    def refuses(self, code: str, report: Report) -> bool:
        severity = strictly(report).severity
        return code not in self.ignore and (severity == "error" or (self.strict and severity == "warning"))


@dataclass(frozen=True)
class Case:
    """What is put before the judge."""

    spec: RunSpec
    overrides: list[str] = field(default_factory=list)
    pasted: PastedCommand | None = None
    secrets: Secrets = field(default_factory=dict, repr=False)
    typed: frozenset[str] | None = None  # the keys that the command line sets; None for a record
    varied: frozenset[str] = frozenset()  # the keys and groups that a sweep varies
    stated: frozenset[str] = frozenset()  # the keys that the config sets, even to their defaults
    # The config point and the function that built this case. `followed_by` reuses them to try a fix.
    source: "tuple[Point, Callable[[Point], Case]] | None" = field(default=None, repr=False, compare=False)

    @property
    def may_offload(self) -> bool:
        return "engine.offload" not in self.stated

    def followed_by(self, words: Iterable[str]) -> "Case":
        """With more overrides at the end of the command."""
        (more,) = expand(list(words))
        if self.source is None:
            return replace_field(self, spec=to_spec(with_changes(to_config(self.spec), more.changes)))
        point, case_of = self.source
        kept = {key: value for key, value in point.changes.items() if key not in more.changes}
        return case_of(replace_field(point, changes=kept | more.changes))


@dataclass(frozen=True)
class Judgement:
    case: Case
    launch: Launch
    findings: tuple[Finding, ...]
    verdict: Verdict


def case_for(point: Point, request: Config) -> Case:
    """`request` holds what came in beside the overrides, such as the prompts."""
    config = config_of(point) | request
    if config.get("rehearse"):
        config = with_changes(config, {k: v for k, v in REHEARSAL.items() if k not in point.changes})
    return Case(
        to_spec(config),
        point.overrides,
        secrets=secrets_in(config),
        typed=frozenset((*point.changes, *request)),
        varied=point.varied,
        stated=frozenset(flattened(config)),
        source=(point, partial(case_for, request=request)),
    )


def findings_of(found: Reports, policy: Policy, worded: Callable[[str, Report], Finding]) -> list[Finding]:
    """The gravest first, with no secret in any message."""
    findings = [
        Finding(code, "note", f"ignored {report.severity}: {report.message}")
        if code in policy.ignore and report.severity != "note"
        else worded(code, report)
        for code, report in found
    ]
    known = known_secrets()
    scrubbed = [replace(finding, message=scrub(finding.message, known)) for finding in findings]
    return sorted(scrubbed, key=lambda finding: SEVERITY_ORDER.index(finding.severity))
