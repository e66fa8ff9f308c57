"""Count the crashes of a run's pods since the launcher began to follow them."""

from launcher.schedulers.kubernetes.sight import Pod, Sight

# A router that lasted this long gave up on engines that wait, and will try again.
GIVING_UP_SECONDS = 60


class Crashes:
    def __init__(self, allowed: int) -> None:
        self.allowed = allowed
        self.excused: dict[str, int] | None = None  # by pod
        self.counts: dict[tuple[str, int], dict[str, int]] = {}  # by workload and rank, and then by pod

    def culprit(self, sight: Sight) -> Pod | None:
        """A pod whose place has now had more crashes than are allowed."""
        if self.excused is None:  # an unchanged launch keeps an earlier run's pods, and their past
            self.excused = {pod.uid: pod.restarts + (pod.phase == "Failed") for pod in sight.pods}
        for workload in sight.workloads:
            for pod in workload.pods:
                ended = pod.restarts + (pod.has_ended and not pod.is_leaving)
                if pod.is_router and pod.last_seconds >= GIVING_UP_SECONDS:
                    self.excused[pod.uid] = ended
                counts = self.counts.setdefault((workload.name, pod.rank), {})
                if (count := ended - self.excused.get(pod.uid, 0)) > counts.get(pod.uid, 0):
                    counts[pod.uid] = count
                    if sum(counts.values()) > self.allowed:
                        return pod
        return None
