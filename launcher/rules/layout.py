"""Degrees against devices, and against what the model and the backend can split."""

from collections.abc import Iterator
from math import ceil, gcd, prod

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.recipe import Route
from launcher.core.seats import loads
from launcher.core.spec import DEVICE_AXES
from launcher.rules.base import Topic, divisors

rule = Topic(topic="layouts", kind="own")


def smaller_layouts(launch: Launch, room: int) -> list[Changes]:
    """Layouts within `room` devices: by lowering one axis, or else by giving the room to one."""
    parallel = launch.parallel
    degrees = {axis: n for axis, n in parallel.used.items() if axis in DEVICE_AXES}
    options: list[Changes] = []
    for axis, degree in degrees.items():
        fitting = [n for n in divisors(degree, degree) if parallel.world // degree * n <= room]
        options += [{f"parallel.{axis}": n} for n in fitting[:1]]
    for axis, degree in degrees.items():
        most = max(n for n in divisors(degree, 0) if n <= max(room, 1))
        options.append({f"parallel.{other}": most if other == axis else 1 for other in degrees})
    return options


@rule("too-few-devices", whole=True)
def too_few_devices(launch: Launch) -> Iterator[Report]:
    """Every rank needs a device of its own, and the ranks are the product of the degrees.

    dcp and ep reuse ranks, so they add none. Only devices that the visible-devices variable lists count.
    """
    hardware, needed = launch.hardware, launch.parallel.world
    if launch.roles:
        yield from _too_few_for_engines(launch)
        return
    # Engines have rules of their own for stages, and for a pasted command that may be one node's share.
    if launch.spec.stages or (launch.pasted and launch.backend.joins_nodes) or hardware.absent:
        return
    if needed > hardware.total:
        hidden = f" of {hardware.per_node}" if len(hardware.ids) < hardware.per_node else ""
        have = (
            f"{len(hardware.ids)}{hidden} on each of {hardware.nodes} nodes"
            if hardware.nodes > 1
            else f"{hardware.total}{hidden}"
        )
        state = "assumed" if hardware.count_assumed else "visible"
        report = warning if launch.pasted and hardware.count_assumed else error
        more: list[Changes] = [{"platform.nodes": ceil(needed / max(len(hardware.ids), 1))}]
        yield report(
            f"the layout needs {needed} devices ({launch.parallel.product}), with {have} {state}",
            "Lower a degree, or use more devices.",
            *smaller_layouts(launch, hardware.total)[:6],
            *([] if launch.pasted else more),
        )


def _too_few_for_engines(launch: Launch) -> Iterator[Report]:
    hardware, spec, nodes = launch.hardware, launch.spec, len(loads(launch.seats))
    if hardware.absent or (hardware.ids and nodes <= hardware.nodes):
        return
    have = f"{len(hardware.ids)}{f' on each of {hardware.nodes} nodes' * (hardware.nodes > 1)}"
    message = f"the engines need {launch.devices_needed} devices ({launch.layout}), with {have} "
    message += "assumed" if hardware.count_assumed else "visible"
    if launch.devices_needed <= hardware.total:
        message += ", and an engine shares a node only if it fits there whole"
    paired, share = len(launch.roles) > 1, hardware.total // len(launch.seats)
    fewer: list[Changes] = []
    smaller: list[Changes] = []
    equal: Changes = {}
    for name, role in sorted(launch.roles.items(), key=lambda item: -item[1].devices_needed):
        prefix, count = f"roles.{name}." * paired, spec.replicas[name]
        room = hardware.total - launch.devices_needed + role.devices_needed * count
        if (most := min(room // role.devices_needed, count - 1)) >= 1:
            fewer.append({f"{prefix or 'serve.'}replicas": most})
        for option in smaller_layouts(role, room // count)[:2] if room >= count else ():
            smaller.append({prefix + key: value for key, value in option.items()})
        for option in smaller_layouts(role, share)[:1] if role.devices_needed > share else ():
            equal |= {prefix + key: value for key, value in option.items()}
    more: list[Changes] = [{"platform.nodes": nodes}] * (spec.scheduler != "ssh")
    fix = "Use fewer or smaller engines, or more devices."
    if hardware.ids:
        fix += f" As they are, they need {nodes} such nodes."
    yield error(message, fix, *fewer, *smaller, equal, *more)


@rule("ranks-per-node")
def ranks_per_node(launch: Launch) -> Iterator[Report]:
    """Every node runs the same number of ranks, so the nodes must divide the ranks."""
    nodes, world = launch.spec.platform.nodes, launch.parallel.world
    if not launch.pasted and not launch.spec.stages and world % nodes:
        yield error(
            f"{launch.parallel.product} cannot be shared equally among {nodes} nodes",
            "Use a number of nodes that divides the ranks, or more ranks.",
            *({"platform.nodes": n} for n in divisors(world, nodes)),
            {"parallel.dp": launch.parallel.dp * nodes // gcd(world, nodes)},
        )


def _other_routes(launch: Launch) -> list[Route]:
    return [
        r
        for r in launch.recipe.routes
        if launch.platform.name in r.platforms and r.backend != launch.backend.name
    ]


@rule("backend-unsupported")
def backend_unsupported(launch: Launch) -> Iterator[Report]:
    """The backend has no way to run this model on this platform. `launch list` shows what runs where."""
    recipe = launch.recipe
    if launch.pasted or not recipe.routes or launch.route:
        return
    options: list[Changes] = [{"backend": route.backend} for route in _other_routes(launch)]
    platforms = sorted({platform for route in recipe.routes for platform in route.platforms})
    yield error(
        f"{launch.backend} cannot run {recipe.title} on {launch.platform}",
        "Use another backend." if options else f"It runs on: {', '.join(platforms)}.",
        *options,
    )


@rule("axis-unsupported")
def axis_unsupported(launch: Launch) -> Iterator[Report]:
    """The model or the backend lacks this axis. Some engines would start all the same, and ignore it.

    `launch list` shows which axes run where. A pasted command is judged by its own engine's rules.
    """
    route = launch.route
    if route is None or launch.pasted:
        return
    used, traits = launch.parallel.used, launch.backend.pipeline
    lacks = (traits.lacks(launch) if traits and used else {}) | route.lacks
    axes = [axis for axis in route.axes if axis not in lacks]
    missing = [axis for axis in used if axis not in axes]
    if not missing:
        return
    options: list[Changes] = [
        {"backend": r.backend} for r in _other_routes(launch) if set(used) <= set(r.axes)
    ]
    off: Changes = {f"parallel.{axis}": False if axis == "ep" else 1 for axis in missing}
    freed = prod(used[axis] for axis in missing if axis in DEVICE_AXES)
    for axis in ("ulysses", "tp", *["dp"] * bool(traits)):
        if axis in axes and freed > 1:
            options.append(off | {f"parallel.{axis}": getattr(launch.parallel, axis) * freed})
    reasons = "".join(f"; {reason}" for reason in dict.fromkeys(lacks[a] for a in missing if a in lacks))
    yield error(
        f"{launch.backend} has no {' or '.join(missing)} for {launch.recipe.title} "
        f"on {launch.platform}{reasons}",
        f"It has: {', '.join(axes)}.",
        *options,
        off,
    )


@rule("workload-unsupported")
def workload_unsupported(launch: Launch) -> Iterator[Report]:
    """The xDiT backend is a batch job: it makes the pictures and stops."""
    route = launch.route
    if route and not route.serves and launch.spec.workload != "generate":
        yield error(
            f"{launch.backend} is a batch job, so it has no workload={launch.spec.workload}",
            "Use a backend that serves. A sweep with workload=generate reports seconds per image.",
            *({"backend": other.backend} for other in _other_routes(launch) if other.serves),
            {"workload": "generate"},
        )
