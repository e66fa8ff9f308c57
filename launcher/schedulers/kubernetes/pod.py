"""One node of a launch, as a pod."""

from math import ceil
from typing import Any

from launcher.backends.placement import ranks_per_node
from launcher.launch import Launch
from launcher.plan import Plan
from launcher.schedulers.placed import NODES_FILE, secret_variables

Manifest = dict[str, Any]

CODE_FOLDER = "/launch"
DATA_FOLDER = "/data"
PROBE_SECONDS = 10
USUAL_KEYS = ("HF_TOKEN", "VLLM_API_KEY")
ASCEND_IMAGE_SUFFIX = {"A3": "-a3", "310P": "-310p"}
ASCEND_HOST_PATHS = {"driver": "/usr/local/Ascend/driver", "dcmi": "/usr/local/dcmi"}
ASCEND_NETWORK_PATH = {"hccn": "/etc/hccn.conf"}
# A pod's command replaces the image's entry point, which is what would load CANN.
LOAD_CANN = (
    "for part in ascend-toolkit nnal/atb; do "
    'file=/usr/local/Ascend/$part/set_env.sh; if [ -f "$file" ]; then load() { . "$file"; }; load; fi; '
    'done; exec "$@"'
)


def official_image(launch: Launch) -> str | None:
    known = launch.versions.known
    if launch.backend == "vllm" and launch.platform == "npu":
        suffix = ASCEND_IMAGE_SUFFIX.get(launch.hardware.device.series or "", "")
        return f"quay.io/ascend/vllm-ascend:v{known['vllm_ascend']}{suffix}"
    if launch.backend == "vllm" and launch.platform == "cuda":
        return f"vllm/vllm-openai:v{known['vllm']}"
    if launch.backend == "vllm-omni" and launch.platform == "cuda":
        return f"vllm/vllm-omni:v{known['vllm_omni']}"
    return None


def image_of(launch: Launch) -> str:
    return launch.spec.kubernetes.image or official_image(launch) or f"launch-{launch.backend}:latest"


def resources(launch: Launch) -> Manifest:
    ascend = "huawei.com/Ascend310P" if launch.hardware.device.series == "310P" else "huawei.com/Ascend910"
    name = launch.spec.kubernetes.resource or {"cuda": "nvidia.com/gpu", "npu": ascend}.get(launch.platform)
    count = str(ranks_per_node(launch))
    return {"requests": {name: count}, "limits": {name: count}} if name else {"requests": {"cpu": count}}


def environment(launch: Launch, plan: Plan) -> list[Manifest]:
    """Keys come by reference. Those that the launch names must be in the Secret; the usual ones may be."""
    settings, named = launch.spec.kubernetes, secret_variables(plan.processes[0])
    usual = USUAL_KEYS if plan.server else USUAL_KEYS[:1]
    env: list[Manifest] = [
        {
            "name": key,
            "valueFrom": {
                "secretKeyRef": {"name": settings.secret, "key": key, "optional": key not in named}
            },
        }
        for key in dict.fromkeys((*named, *usual))
    ]
    return [*env, *([{"name": "HF_HOME", "value": f"{DATA_FOLDER}/huggingface"}] if settings.claim else [])]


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
            if launch.platform == "npu"
        ),
    ]


def serving(launch: Launch, port: int) -> Manifest:
    health = {
        "httpGet": {"path": "/health", "port": port},
        "periodSeconds": PROBE_SECONDS,
        "timeoutSeconds": 5,
    }
    return {
        "ports": [{"name": "http", "containerPort": port}],
        "startupProbe": health | {"failureThreshold": ceil(launch.spec.timeouts.start / PROBE_SECONDS)},
        "readinessProbe": health | {"failureThreshold": 2},
        "livenessProbe": health | {"failureThreshold": 6},
    }


def pod(launch: Launch, plan: Plan, name: str, head: str = "", rank_field: str = "") -> Manifest:
    """A pod's spec. Without `rank_field`, the pod's own field that holds its rank, it is node 0."""
    mounted, env = volumes(launch, name), environment(launch, plan)
    if rank_field:
        env.append({"name": "NODE_RANK", "valueFrom": {"fieldRef": {"fieldPath": rank_field}}})
    python = plan.processes[0].argv[0].replace("$", "$$")  # Kubernetes expands $(NAME) in a command
    container = {
        "name": "engine",
        "image": image_of(launch),
        "workingDir": f"{DATA_FOLDER}/runs/{name}",
        "command": [*(["bash", "-c", LOAD_CANN, "bash"] if launch.platform == "npu" else []), python],
        "args": [
            f"{CODE_FOLDER}/node.py",
            f"{CODE_FOLDER}/{NODES_FILE}",
            "$(NODE_RANK)" if rank_field else "0",
            head or "localhost",
        ],
        "env": env,
        "resources": resources(launch),
        "volumeMounts": [
            {"name": volume["name"], "mountPath": path} | ({"readOnly": True} if "hostPath" in volume else {})
            for path, volume in mounted
        ],
    }
    return {
        "containers": [
            container | (serving(launch, plan.server.port) if plan.server and not rank_field else {})
        ],
        "volumes": [volume for _, volume in mounted],
        "enableServiceLinks": False,  # a Service named vllm would set VLLM_PORT to a URL
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": ceil(launch.spec.timeouts.stop),
    }
