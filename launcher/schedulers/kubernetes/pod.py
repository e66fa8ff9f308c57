"""One node of a launch, as a pod."""

from math import ceil
from typing import Any

from launcher.core.launch import Launch
from launcher.core.plan import Plan
from launcher.core.platforms import CUDA, NPU
from launcher.core.secrets import KEY_VARIABLE
from launcher.memory.host import host_gib
from launcher.schedulers.placed import NODES_FILE, devices_per_node, secret_variables
from launcher.schedulers.process.grace import drain_seconds, stop_grace

Manifest = dict[str, Any]

CODE_FOLDER = "/launch"
DATA_FOLDER = "/data"
PROBE_SECONDS = 10
USUAL_KEYS = ("HF_TOKEN", "MODELSCOPE_API_TOKEN", KEY_VARIABLE)
CACHES = {"HF_HOME": "huggingface", "MODELSCOPE_CACHE": "modelscope", "VLLM_CACHE_ROOT": "vllm"}
ASCEND_RESOURCES = {"310P": "huawei.com/Ascend310P", "A5": "huawei.com/npu"}
ASCEND_HOST_PATHS = {"driver": "/usr/local/Ascend/driver", "dcmi": "/usr/local/dcmi"}
ASCEND_NETWORK_PATH = {"hccn": "/etc/hccn.conf"}
# A pod's command replaces the image's entry point, which is what would load CANN.
LOAD_CANN = (
    "for part in ascend-toolkit nnal/atb; do "
    'file=/usr/local/Ascend/$part/set_env.sh; if [ -f "$file" ]; then load() { . "$file"; }; load; fi; '
    'done; exec "$@"'
)


def device_resource(launch: Launch) -> str | None:
    """As each maker's device plugin names it."""
    ascend = ASCEND_RESOURCES.get(launch.hardware.device.series or "", "huawei.com/Ascend910")
    return launch.spec.kubernetes.resource or {CUDA: "nvidia.com/gpu", NPU: ascend}.get(launch.platform)


def resources(launch: Launch, plan: Plan) -> Manifest:
    """Memory has no limit, since our figure leaves out what a first start compiles."""
    name, count = device_resource(launch), str(devices_per_node(launch, plan))
    gib = host_gib(launch)
    memory = launch.spec.kubernetes.memory or (gib and f"{ceil(gib)}Gi")
    requests = {name or "cpu": count} | ({"memory": memory} if memory else {})
    return {"requests": requests} | ({"limits": {name: count}} if name else {})


def environment(launch: Launch, plan: Plan) -> list[Manifest]:
    """Keys come by reference. Those that the launch names must be in the Secret; the usual ones may be."""
    settings, named = launch.spec.kubernetes, secret_variables(plan.processes[0])
    usual = USUAL_KEYS if plan.server else USUAL_KEYS[:-1]
    env: list[Manifest] = [
        {
            "name": key,
            "valueFrom": {
                "secretKeyRef": {"name": settings.secret, "key": key, "optional": key not in named}
            },
        }
        for key in dict.fromkeys((*named, *usual))
    ]
    caches = [{"name": name, "value": f"{DATA_FOLDER}/{folder}"} for name, folder in CACHES.items()]
    return env + (caches if settings.claim else [])


def volumes(launch: Launch, name: str) -> list[tuple[str, Manifest]]:
    """Each with the place where it is mounted."""
    settings = launch.spec.kubernetes
    data = {"persistentVolumeClaim": {"claimName": settings.claim}} if settings.claim else {"emptyDir": {}}
    host_paths = ASCEND_HOST_PATHS | (ASCEND_NETWORK_PATH if launch.spec.platform.nodes > 1 else {})
    return [
        (CODE_FOLDER, {"name": "launch", "configMap": {"name": name}}),
        (DATA_FOLDER, {"name": "data", **data}),
        ("/dev/shm", {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": settings.shared_memory}}),
        *(
            (path, {"name": volume, "hostPath": {"path": path}})
            for volume, path in host_paths.items()
            if launch.platform is NPU
        ),
    ]


def serving(launch: Launch, port: int) -> Manifest:
    timeouts = launch.spec.timeouts
    health = {
        "httpGet": {"path": "/health", "port": port},
        "periodSeconds": PROBE_SECONDS,
        "timeoutSeconds": 5,
    }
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


def pod(launch: Launch, plan: Plan, name: str, head: str = "", rank_field: str = "") -> Manifest:
    """A pod's spec. Without `rank_field`, the pod's own field that holds its rank, it is node 0."""
    mounted, env = volumes(launch, name), environment(launch, plan)
    if rank_field:
        env.append({"name": "NODE_RANK", "valueFrom": {"fieldRef": {"fieldPath": rank_field}}})
    python = plan.processes[0].argv[0].replace("$", "$$")  # Kubernetes expands $(NAME) in a command
    container = {
        "name": "engine",
        "image": launch.image,
        "workingDir": f"{DATA_FOLDER}/runs/{name}",
        "command": [*(["bash", "-c", LOAD_CANN, "bash"] if launch.platform is NPU else []), python],
        "args": [
            f"{CODE_FOLDER}/node.py",
            f"{CODE_FOLDER}/{NODES_FILE}",
            "$(NODE_RANK)" if rank_field else "0",
            head or "localhost",
        ],
        "env": env,
        "resources": resources(launch, plan),
        "volumeMounts": [
            {"name": volume["name"], "mountPath": path} | ({"readOnly": True} if "hostPath" in volume else {})
            for path, volume in mounted
        ],
    }
    if plan.server:
        container |= following(launch) if rank_field else serving(launch, plan.server.port)
    return {
        "containers": [container],
        "volumes": [volume for _, volume in mounted],
        "enableServiceLinks": False,  # a Service named vllm would set VLLM_PORT to a URL
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": ceil(stop_grace(launch)),
    }
