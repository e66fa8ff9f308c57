"""One run as it goes from planned to finished, and its form in JSON."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from msgspec import to_builtins

from launcher.judge import Judgement
from launcher.plan import Plan
from launcher.schedulers import plan_launch
from launcher.spec import RunSpec

Status = Literal["planned", "refused", "running", "succeeded", "failed", "interrupted"]
MEMORY_FIELDS = (
    "weights_gib",
    "total_gib",
    "components",
    "capacity_gib",
    "kv_bytes_per_token",
    "longest_context",
    "assumptions",
)


@dataclass
class Run:
    judgement: Judgement
    plan: Plan | None
    status: Status
    folder: Path | None = None
    outputs: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    diagnosis: list[Any] = field(default_factory=list)
    worker_versions: dict[str, str] = field(default_factory=dict)

    @property
    def spec(self) -> RunSpec:
        return self.judgement.launch.spec

    def entry(self) -> dict[str, Any]:
        """An element of `runs` in the JSON output."""
        judgement, launch = self.judgement, self.judgement.launch
        return to_builtins(
            {
                "overrides": judgement.case.overrides,
                "verdict": judgement.verdict,
                "findings": judgement.findings,
                "spec": launch.spec,
                "memory": launch.memory and {name: getattr(launch.memory, name) for name in MEMORY_FIELDS},
                "plan": self.plan,
                "status": self.status,
                "dir": str(self.folder) if self.folder else None,
                "outputs": self.outputs,
                "versions": {name: str(v) for name, v in launch.versions.known.items()}
                | self.worker_versions,
                "metrics": self.metrics,
                "error": self.error,
                "diagnosis": self.diagnosis,
            }
        )


def planned(judgement: Judgement) -> Run:
    """A pasted command is its own plan, so it gets none."""
    if judgement.verdict == "reject":
        return Run(judgement, None, "refused")
    return Run(judgement, None if judgement.launch.written else plan_launch(judgement.launch), "planned")
