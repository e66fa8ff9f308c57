"""One node of an engine, or the router, as a pod."""

from math import ceil
from typing import Any

from launcher.core.launch import Launch
from launcher.core.platforms import CUDA, NPU
from launcher.core.secrets import KEY_VARIABLE, USUAL_KEYS
from launcher.facts.scheduling import CODE_FOLDER, DATA_FOLDER, data_folder, node_labels, toleration
from launcher.memory.host import host_gib
from launcher.schedulers.kubernetes.units import Unit
from launcher.schedulers.kubernetes.volumes import volumes
from launcher.schedulers.placed import NODES_FILE, secret_variables
from launcher.schedulers.process.grace import drain_seconds, stop_grace

Manifest = dict[str, Any]

PROBE_SECONDS = 10
SPARE_CORES = 2  # beside one for each rank: vLLM's API server and its engine core
ROUTER_REQUESTS = {"cpu": "500m", "memory": "1Gi"}
CACHES = {"HF_HOME": "huggingface", "MODELSCOPE_CACHE": "modelscope", "VLLM_CACHE_ROOT": "vllm"}
ASCEND_RESOURCES = {"310P": "huawei.com/Ascend310P", "A5": "huawei.com/npu"}
# A pod's command replaces the image's entry point, which is what would load CANN.
LOAD_CANN = (
    "for part in ascend-toolkit nnal/atb; do "
    'file=/usr/local/Ascend/$part/set_env.sh; if [ -f "$file" ]; then load() { . "$file"; }; load; fi; '
    'done; exec "$@"'
)
# Nothing can be copied out of a pod that has ended, so node 0 waits for the launcher to fetch its pictures.
FINISHED, HOLD_SECONDS = "finished", 600
HOLD = (
    'trap "exit 143" TERM; "$@" & wait $! || exit; [ "${NODE_RANK:-0}" = 0 ] || exit 0; '
    f"""echo '@launch {{"event": "{FINISHED}"}}'; sleep {HOLD_SECONDS} & wait"""
)


def device_resource(launch: Launch) -> str | None:
    """As each maker's device plugin names it."""
    ascend = ASCEND_RESOURCES.get(launch.hardware.device.series or "", "huawei.com/Ascend910")
    return launch.spec.kubernetes.resource or {CUDA: "nvidia.com/gpu", NPU: ascend}.get(launch.platform)


def resources(unit: Unit) -> Manifest:
    """Memory has no limit, since our figure leaves out what a first start compiles."""
    if unit.is_router:
        return {"requests": ROUTER_REQUESTS}
    launch, first = unit.launch, unit.role.processes[0].node
    # A backend may start more ranks than the degrees say.
    count = max(launch.ranks_per_node, len({rank.device for rank in unit.role.ranks if rank.node == first}))
    name, settings = device_resource(launch), launch.spec.kubernetes
    gib = host_gib(launch) or (count + 1) * launch.platform.process_gib
    devices = {name: str(count)} if name else {}
    requests = {
        "cpu": settings.cpu or str(count + SPARE_CORES * bool(name)),
        "memory": settings.memory or f"{ceil(gib)}Gi",
    }
    return {"requests": devices | requests} | ({"limits": devices} if devices else {})


def environment(unit: Unit, rank_field: str) -> list[Manifest]:
    """Keys come by reference. Those that the launch names must be in the Secret; the usual ones may be."""
    settings, named = unit.launch.spec.kubernetes, secret_variables(unit.role.processes[0])
    usual = [] if unit.is_router else [key for key in USUAL_KEYS if key != KEY_VARIABLE]
    # The launcher's own requests would lack a key that it did not ask for.
    usual += [KEY_VARIABLE] if unit.role.server and not settings.apply else []
    references = {
        key: {"secretKeyRef": {"name": settings.secret, "key": key, "optional": key not in named}}
        for key in (*named, *usual)
    }
    fields = {"NODE_RANK": rank_field, "POD_IP": "status.podIP" if unit.part else ""}
    references |= {name: {"fieldRef": {"fieldPath": path}} for name, path in fields.items() if path}
    caches = CACHES if settings.claim and not unit.is_router else {}
    return [
        *({"name": name, "valueFrom": source} for name, source in references.items()),
        *({"name": name, "value": f"{DATA_FOLDER}/{folder}"} for name, folder in caches.items()),
    ]


def serving(unit: Unit, port: int) -> Manifest:
    timeouts = unit.launch.spec.timeouts
    # With a key, the router asks for it on /health too.
    check = (
        {"tcpSocket": {"port": port}} if unit.is_router else {"httpGet": {"path": "/health", "port": port}}
    )
    health = check | {"periodSeconds": PROBE_SECONDS, "timeoutSeconds": 5}
    return {
        "ports": [{"name": "http", "containerPort": port}],
        "startupProbe": health | {"failureThreshold": ceil(timeouts.start / PROBE_SECONDS)},
        "readinessProbe": health | {"failureThreshold": 2},
        # A dead engine ends its server by itself, and a busy one may be slow to answer.
        "livenessProbe": health | {"failureThreshold": max(6, ceil(timeouts.request / PROBE_SECONDS))},
    }


def following(launch: Launch) -> Manifest:
    """All pods are told to stop at once, and the leader cannot finish a request without the others."""
    drain = drain_seconds(launch)
    return {"lifecycle": {"preStop": {"exec": {"command": ["sleep", str(ceil(drain))]}}}} if drain else {}


def working_folder(unit: Unit) -> str:
    return f"{data_folder(unit.launch.spec)}/runs/{unit.name}"


def in_environment(unit: Unit) -> list[str]:
    """The words before any command that uses the engine."""
    return ["bash", "-c", LOAD_CANN, "bash"] if unit.launch.platform is NPU and not unit.is_router else []


def command(unit: Unit) -> list[str]:
    holds = unit.launch.spec.kubernetes.apply and not unit.role.server
    return [
        *(["sh", "-c", HOLD, "sh"] if holds else []),
        *in_environment(unit),
        unit.role.processes[0].argv[0].replace("$", "$$"),  # Kubernetes expands $(NAME) in a command
    ]


def placement(launch: Launch) -> Manifest:
    settings = launch.spec.kubernetes
    fields = {
        "nodeSelector": node_labels(settings.node_selector),
        "tolerations": [toleration(one) for one in settings.tolerations],
        "imagePullSecrets": [{"name": name} for name in dict.fromkeys(settings.pull_secrets)],
    }
    return {name: value for name, value in fields.items() if value}


def pod(unit: Unit, head: str = "", rank_field: str = "") -> Manifest:
    """A pod's spec. Without `rank_field`, the pod's own field that holds its rank, it is node 0."""
    mounted = volumes(unit)
    container = {
        "name": "engine",
        "image": unit.image,
        "workingDir": working_folder(unit),
        "command": command(unit),
        "args": [
            f"{CODE_FOLDER}/node.py",
            f"{CODE_FOLDER}/{NODES_FILE}",
            "$(NODE_RANK)" if rank_field else "0",
            head or "localhost",
        ],
        "env": environment(unit, rank_field),
        "resources": resources(unit),
        "volumeMounts": [
            {"name": volume.name, "mountPath": path} | ({"readOnly": True} if volume.read_only else {})
            for path, volume in mounted.items()
        ],
    }
    if server := unit.role.server:
        container |= following(unit.launch) if rank_field else serving(unit, server.port)
    return {
        "containers": [container],
        "volumes": [{"name": volume.name, **volume.source} for volume in mounted.values()],
        **placement(unit.launch),
        "enableServiceLinks": False,  # a Service named vllm would set VLLM_PORT to a URL
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": ceil(stop_grace(unit.launch)),
    }
