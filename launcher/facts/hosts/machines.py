"""Each host's devices, memory and login, or why it cannot be reached."""

import shlex
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from launcher.core.call import cached_for_call
from launcher.core.platforms import ACCELERATORS, PLATFORMS
from launcher.core.site import Site, host_of
from launcher.core.spec import RunSpec
from launcher.facts.detect import QUERIES, Inventory, read_inventory
from launcher.facts.hosts.names import naming_problem
from launcher.facts.hosts.shell import NoAnswer, Part, run_parts, side_by_side

NOT_FOUND, TIMED_OUT = 127, 124
# A login without a terminal skips the profile that names the places of Ascend's tool and libraries.
SETUP = """PATH=$PATH:/usr/local/bin:/usr/local/sbin
lib=/usr/local/Ascend/driver/lib64
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$lib:$lib/common:$lib/driver
briefly() { if command -v timeout >/dev/null; then timeout 25 "$@"; else "$@"; fi; }"""
FACTS = {
    "home": 'printf %s "$HOME"',
    "login": "set -- $SSH_CONNECTION; printf %s $3",
    "identity": "cat /proc/sys/kernel/random/boot_id && readlink /proc/self/ns/net",
    "memory": "sed -n 's/^MemTotal: *\\([0-9]*\\).*/\\1/p' /proc/meminfo",
    "cores": "unset OMP_NUM_THREADS; nproc",
    "python": "briefly python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' && command -v python3",
    "cuda": "test -e /dev/nvidiactl",
    "npu": "test -e /dev/davinci_manager",
}


class Machine(Struct, frozen=True):
    site: Site
    problem: str | None = None  # why it was not reached, in ssh's words
    home: str = ""
    login_address: str = ""  # its own end of the ssh connection
    identity: str = ""  # the same for two names of one machine
    memory_gib: float | None = None
    cores: int = 1
    python: str = ""  # one outside any image, that is new enough
    inventories: dict[str, Inventory] = {}

    @property
    def name(self) -> str:
        return str(self.site.host)

    def inventory(self, platform: str) -> Inventory:
        return self.inventories.get(platform, Inventory())


def machines(spec: RunSpec) -> tuple[Machine, ...]:
    """One for each host. None under another scheduler, or where the names cannot be given to ssh."""
    if spec.scheduler != "ssh" or naming_problem(spec):
        return ()
    return _machines(tuple(host_of(spec, node) for node in range(len(spec.cluster.hosts))))


def all_reached(spec: RunSpec) -> bool:
    found = machines(spec)
    return bool(found) and not any(machine.problem for machine in found)


def at_home(spec: RunSpec) -> RunSpec:
    """With ~ as node 0's home, since no shell reads these paths."""
    if not all_reached(spec):
        return spec

    def expanded(path: str | None, in_image: str | None = None) -> str | None:
        return machines(spec)[0].home + path[1:] if path and path.startswith("~/") and not in_image else path

    model, engine, router = spec.model, spec.engine, spec.router
    return replace(
        spec,
        model=replace(
            model,
            path=expanded(model.path),
            transformer=expanded(model.transformer),
            transformer_2=expanded(model.transformer_2),
            lora=tuple(str(expanded(one)) for one in model.lora),
        ),
        engine=replace(engine, python=expanded(engine.python, engine.image)),
        router=replace(router, python=expanded(router.python, router.image or engine.image)),
    )


@cached_for_call
def _machines(sites: tuple[Site, ...]) -> tuple[Machine, ...]:
    return tuple(side_by_side(_machine, sites))


@cached_for_call
def _machine(site: Site) -> Machine:
    queries = {
        _part_name(one.name, words): f"briefly {shlex.join((one.tool, *words))}"
        for one in ACCELERATORS
        for words in QUERIES[one.name]
    }
    try:
        parts = run_parts(site, SETUP, FACTS | queries)
    except NoAnswer as problem:
        return Machine(site, str(problem))
    said = {name: "" if part.status else part.text.strip() for name, part in parts.items()}
    return Machine(
        site,
        home=said["home"],
        login_address=said["login"],
        identity=said["identity"],
        memory_gib=int(said["memory"]) / 2**20 if said["memory"].isdecimal() else None,
        cores=int(said["cores"]) if said["cores"].isdecimal() else 1,
        python=said["python"].rpartition("\n")[2],
        inventories={one.name: _inventory(one.name, parts) for one in ACCELERATORS},
    )


def _part_name(platform: str, words: tuple[str, ...]) -> str:
    return f"{platform}-{QUERIES[platform].index(words)}"


def _inventory(platform: str, parts: dict[str, Part]) -> Inventory:
    if parts[f"{platform}-0"].status == NOT_FOUND:
        has_driver = parts[platform].status == 0
        return Inventory(problem=f"{PLATFORMS[platform].tool} is not on PATH", unsure=has_driver)
    return read_inventory(platform, partial(_output, platform, parts))


def _output(platform: str, parts: dict[str, Part], *words: str) -> str:
    status, text = parts[_part_name(platform, words)]
    if status == TIMED_OUT:
        raise TimeoutError
    if status:
        raise OSError(text.strip().partition("\n")[0][:200] or f"exit status {status}")
    return text
