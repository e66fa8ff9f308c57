"""Tell causes from their consequences, and fold what many ranks repeat."""

import re
from functools import lru_cache
from itertools import islice
from typing import BinaryIO, get_args

from launcher.diagnose.circumstances import phase_of, stack_of
from launcher.diagnose.events import Event, LogFinding, Match, finding_of
from launcher.diagnose.lines import rank_of
from launcher.diagnose.scan import Hit, hits
from launcher.facts.failures import Role, all_signatures, signature_of

MOST_KEPT = 50  # different errors in each role
MOST_SHOWN = 8
MOST_FOLLOWED = 500  # tracebacks that are read to their end, whatever their exception is called
CUES = ("error", "exception", "traceback (most", "fatal", "critical", "startup complete", "shutdown trig")
ROLES = get_args(Role)  # the likeliest root cause first

EXCEPTION = re.compile(
    r"(?:\s*what\(\):\s+|\s*\| )?(?:[\w.]*(?:Error|Exception)|[\w.]*\.error)(?::|$|\(['\"]|\([A-Z]\w+\))"
    r"|\s*what\(\): |[\w ./-]{1,60}: (?:error|fatal): |(?:[Ff]atal|error): "
    r"|.{1,2000} \[type=\w+, input_value="  # how pydantic ends a complaint
)
TRACEBACK_END = re.compile(r"(?:\w+\.)*[A-Z]\w+: |(?:\w+\.)+\w+(?:: |$)|[A-Z][a-z]+[A-Z]\w+$")
CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
IGNORED = ("Exception ignored ", "Error waiting on exit barrier")  # the exception that follows harms nothing
STOPPING = re.compile(r"API server: shutdown triggered|\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ \*\*\*")
READY = "Application startup complete"
SUMMARY = re.compile(r"\w+\(['\"]")  # an exception's repr, logged ahead of the traceback that says more
FRONT_END = re.compile(r"\b(fastapi|starlette)/|entrypoints/\S*(serving|chat_utils)")
DETAIL = re.compile(r" \[type=\w+, input_value=.*|\s*\[repeated \d+x across cluster\].*")
VARYING = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{16,}|\d+")


@lru_cache(maxsize=512)
def match_of(text: str, level: str, raised: bool) -> Match | None:
    if text.startswith("@launch "):
        return None
    quiet = level in ("D", "I", "W")
    raised = raised or EXCEPTION.match(text) is not None
    if not raised and text.startswith(" ") and text.lstrip().startswith(("File ", "raise ", "return ")):
        return None
    signature = signature_of(text)
    cued = signature and signature.cues and "Warning: " not in text
    if signature and (signature.role == "hint" if quiet else raised or level or cued):
        return Match(signature.role, signature, signature.code)
    if quiet or not (raised or (level and text[:1].strip())):
        return None
    role: Role = "cause" if raised and not SUMMARY.match(text) else "logged"
    return Match(role, None, VARYING.sub("#", DETAIL.sub("", text))[:200].strip())


def in_context(hit: Hit) -> str:
    """An exception without a message says more with the statement that raised it."""
    text = DETAIL.sub("", hit.line.text)
    if text.endswith(":"):
        return " ".join([text, *(after.line.text.strip() for after in islice(hit.following(), 1))])
    if " " not in text:
        code = [line.text.strip() for line in islice(hit.preceding(), 4) if line.text.strip(" ^~")]
        if len(code) > 1 and code[1].startswith("File "):
            return f"{text} at `{code[0]}` ({code[1]})"
    return text


def continued(hit: Hit, match: Match) -> Match:
    """An unknown exception that ends in a colon may name a known cause on its next line."""
    if match.role != "cause" or match.signature or not hit.line.text.endswith(":"):
        return match
    whole = match_of(in_context(hit), hit.line.level, True)
    return whole if whole and whole.signature and whole.role == "cause" else match


def global_rank(hit: Hit) -> int | None:
    """torchrun reports a dead rank by its place on the node, and gives the true rank in its summary."""
    if local := re.search(r"local_rank: (\d{1,6})", hit.line.text):
        summary = re.compile(rb"rank +: (\d{1,6}) \(local_rank: %b\)" % local[1].encode())
        found = summary.search(hit.block, hit.end)
        return int(found[1] if found else local[1])
    return rank_of(hit.line)


class Reader:
    """Holds a bounded number of events, however long the log is."""

    def __init__(self) -> None:
        self.events: dict[Role, dict[str, Event]] = {role: {} for role in ROLES}
        self.latest: dict[object, Event] = {}  # each writer's last exception
        self.announced: dict[object, str] = {}  # what a writer has said of its next exception
        self.followed = 0
        self.followed_to: set[int] = set()  # lines that are recorded already
        self.ready = False
        self.stopping = False  # it was told to stop, so processes now lose each other

    def read(self, hit: Hit) -> None:
        text = hit.line.text
        self.stopping = self.stopping or STOPPING.search(text) is not None
        if text.startswith((*CHAINED, *IGNORED)):
            self.announced[hit.line.writer] = text
        elif text.startswith(READY):
            self.note_ready()
        elif text.endswith("Traceback (most recent call last):"):
            self.follow(hit)
        elif hit.number not in self.followed_to and (match := match_of(text, hit.line.level, False)):
            self.record(hit, continued(hit, match))
        if len(self.latest) + len(self.announced) > 10_000:
            self.latest, self.announced = {}, {}

    def note_ready(self) -> None:
        self.ready, self.stopping = True, False
        self.events["logged"].clear()
        self.events["hint"].clear()
        for events in self.events.values():
            for event in events.values():
                event.survived = True

    def follow(self, hit: Hit) -> None:
        """Find an exception that no cue would find, such as `queue.Empty`."""
        self.followed += 1
        if self.followed > MOST_FOLLOWED:
            return
        end = next((after for after in hit.following() if not after.line.text.startswith(" ")), None)
        if end is None or EXCEPTION.match(end.line.text) or not TRACEBACK_END.match(end.line.text):
            return
        if match := match_of(end.line.text, end.line.level, True):
            self.followed_to.add(end.number)
            self.record(end, match)

    def record(self, hit: Hit, match: Match) -> None:
        writer = hit.line.writer
        announced = self.announced.pop(writer, "")
        if match.role == "harmless" or announced.startswith(IGNORED):
            return
        if self.stopping and match.role in ("symptom", "wrapper", "logged"):
            return
        earlier = self.latest.get(writer) if announced else None
        if earlier and earlier.match.role != "wrapper" and match.role != "wrapper":
            explained = earlier.match.signature and ROLES.index(earlier.match.role) <= ROLES.index(match.role)
            if explained or not match.signature:
                if earlier.repeats == 1 and not earlier.match.signature and "; then " not in earlier.text:
                    earlier.text += f"; then {in_context(hit)}"
                return
            earlier.superseded = True
        events = self.events[match.role]
        event = events.get(match.key)
        if event and not event.survived:
            event.repeats += 1
            event.superseded = False
        elif event or len(events) < MOST_KEPT:
            event = events[match.key] = self.event_of(hit, match)
        if event and match.role != "logged":
            self.latest[writer] = event

    def event_of(self, hit: Hit, match: Match) -> Event:
        event = Event(match, hit.number, in_context(hit), global_rank(hit), hit.line.process, hit.line.node)
        if match.role in ("cause", "symptom", "pointer"):
            event.stack = stack_of(hit)
            event.phase = phase_of(hit, event.stack) or ("serving" if self.ready else None)
            event.in_request = event.phase == "serving" and FRONT_END.search(event.stack) is not None
        return event

    def findings(self) -> list[LogFinding]:
        fatal = {
            role: sorted(
                (e for e in events.values() if not (e.survived or e.superseded)), key=lambda e: e.number
            )
            for role, events in self.events.items()
        }
        errors = sorted(fatal["cause"] + fatal["symptom"] + fatal["pointer"], key=lambda e: e.in_request)
        errors = errors or sorted(fatal["wrapper"][:1] + fatal["logged"], key=lambda event: event.number)
        passed = [
            event for event in self.events["cause"].values() if event.survived and event.match.signature
        ]
        found = [finding_of(event, "error") for event in errors[:MOST_SHOWN]]
        return found + [finding_of(event, "warning") for event in fatal["hint"] + passed]


def find_causes(stream: BinaryIO) -> list[LogFinding]:
    cues = {*CUES, *(cue for signature in all_signatures() for cue in signature.cues)}
    needed = [cue.encode() for cue in cues if not any(other in cue for other in cues - {cue})]
    reader = Reader()
    for hit in hits(stream, needed):
        reader.read(hit)
    return reader.findings()
