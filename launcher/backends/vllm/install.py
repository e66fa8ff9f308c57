"""What vLLM needs installed, and the images that hold it."""

import os
from collections.abc import Iterator

from launcher.backends.vllm.nodes import uses_ray
from launcher.backends.vllm.settings import section
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA, NPU
from launcher.core.spec import RunSpec
from launcher.core.tables import table

PACKAGE_OF_LOAD_FORMAT = {
    "runai_streamer": "runai_model_streamer",
    "runai_streamer_sharded": "runai_model_streamer",
    "tensorizer": "tensorizer",
    "fastsafetensors": "fastsafetensors",
    "instanttensor": "instanttensor",
    "bitsandbytes": "bitsandbytes",
}
PACKAGE_OF_CONNECTOR = {"LMCacheConnectorV1": "lmcache", "NixlConnector": "nixl"}


def optional_packages(launch: Launch) -> Iterator[tuple[str, str]]:
    """Each package by import name, with the setting that needs it."""
    spec, args = launch.spec, launch.args
    if (launch.variable("VLLM_USE_MODELSCOPE") or "").strip().lower() in ("1", "true"):
        yield "modelscope", "VLLM_USE_MODELSCOPE"
    if uses_ray(launch) or args.get("worker-backend") == "ray":
        yield "ray", "the Ray executor"
    if package := PACKAGE_OF_LOAD_FORMAT.get(str(args.get("load-format"))):
        yield package, f"--load-format {args['load-format']}"
    elif (spec.model.path or "").startswith(("s3://", "gs://")) and launch.uses("vllm>=0.11"):
        yield "runai_model_streamer", "a model in object storage"
    elif spec.engine.quantization == "bitsandbytes":
        yield "bitsandbytes", "--quantization bitsandbytes"
    connector = section(launch, "kv-transfer-config")
    package = PACKAGE_OF_CONNECTOR.get(str(connector.get("kv_connector")))
    if package and not connector.get("kv_connector_module_path"):
        yield package, str(connector["kv_connector"])


def packages(spec: RunSpec) -> tuple[str, ...]:
    ascend = ("vllm_ascend", "torch_npu") if spec.platform.name == "npu" else ()
    return ("vllm", *ascend, "torch")


def uses_modelscope(spec: RunSpec) -> bool:
    value = spec.env.get("VLLM_USE_MODELSCOPE", os.environ.get("VLLM_USE_MODELSCOPE", ""))
    return value.strip().lower() in ("1", "true")


def image(launch: Launch) -> str | None:
    known = launch.versions.known
    if launch.platform is not NPU:
        return f"vllm/vllm-openai:v{known['vllm']}" if launch.platform is CUDA else None
    # A chip that the device table lacks is taken for an A2.
    entry = table("vllm_ascend/settings")["images"].get(launch.hardware.device.series or "A2")
    built = entry and launch.uses(entry["versions"])
    return f"quay.io/ascend/vllm-ascend:v{known['vllm_ascend']}{entry['suffix']}" if built else None
