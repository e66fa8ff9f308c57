"""What the hosts of scheduler=ssh say about themselves. Only a real run asks, and each question once."""

from launcher.facts.hosts.machines import Machine, all_reached, at_home, machines

__all__ = ["Machine", "all_reached", "at_home", "machines"]
