"""Where an interpreter runs: on this machine or an ssh host, and there directly or in a container."""

import shlex

from msgspec import Struct

from launcher.core.spec import RunSpec

# In a container's words. They are filled in when it starts, also within a word.
FOLDER = "@FOLDER@"  # the run folder
NAME = "@NAME@"  # a name that no other container has
CONNECT_SECONDS = 20


class Site(Struct, frozen=True):
    ssh: tuple[str, ...] = ()  # the client's words, the host last
    container: tuple[str, ...] = ()  # the words before a command that run it in the image, with our input
    removal: tuple[str, ...] = ()  # the command that ends and removes that container
    owned: tuple[str, ...] = ()  # mounted folders whose new files must go to the folder's owner

    @property
    def host(self) -> str | None:
        return self.ssh[-1] if self.ssh else None

    @property
    def is_far(self) -> bool:
        """Whether it lacks this process's variables and this package."""
        return bool(self.ssh or self.container)

    def on_host(self, *argv: str) -> tuple[str, ...]:
        """The words that run a command on its machine, outside any container."""
        return (*self.ssh, shlex.join(argv)) if self.ssh else argv

    def command(self, *argv: str) -> tuple[str, ...]:
        return self.on_host(*self.container, *argv)


def host_of(spec: RunSpec, node: int = 0) -> Site:
    """A node's machine. Under other schedulers than ssh, that is this one."""
    if spec.scheduler != "ssh" or node >= len(spec.cluster.hosts):
        return Site()
    config = ("-F", spec.ssh.config) if spec.ssh.config else ()
    # Nobody is there to answer a prompt, so an unknown host key or a password fails at once.
    options = ["-T", "-o", "BatchMode=yes", "-o", f"ConnectTimeout={CONNECT_SECONDS}"]
    options += ["-o", "ExitOnForwardFailure=no"]  # only one of our logins can have a LocalForward's port
    return Site(("ssh", *config, *options, "--", spec.cluster.hosts[node]))
