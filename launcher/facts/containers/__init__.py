"""What a launch in Docker or Podman meets on a machine. Only a real run asks a runtime or a host."""

from launcher.facts.containers.runtime import Runtime, runtime_for, uses_containers
from launcher.facts.containers.sites import asking_site, image_runs

__all__ = ["Runtime", "asking_site", "image_runs", "runtime_for", "uses_containers"]
