"""Diffusers pipelines, through our own worker under torchrun."""

from dataclasses import replace
from pathlib import PurePath

from launcher.backends.diffusers.axes import lacks
from launcher.backends.diffusers.server import as_server
from launcher.backends.shared.torchrun import read_worker_command
from launcher.backends.shared.workers import worker_backend
from launcher.core.backend import PipelineTraits
from launcher.core.platforms import PLATFORMS
from launcher.core.spec import RunSpec

WORKER = "run_diffusers.py"


def packages(spec: RunSpec) -> tuple[str, ...]:
    splitter = ("cache_dit",) if spec.parallel.tp > 1 or spec.engine.cache != "none" else ()
    return ("diffusers", "torch", "transformers", *PLATFORMS[spec.platform.name].packages, *splitter)


BATCH = replace(
    worker_backend("diffusers", WORKER, packages),
    # cache-dit's plans divide every matrix of a block, as the default traits say.
    pipeline=PipelineTraits(
        takes_call_arguments=True,
        offloads=("encoder", "model", "group", "sequential"),
        quantizations=("fp8", "int8", "nf4"),
        maps_weights=True,
        lacks=lacks,
        takes_weight_files=True,
    ),
    deep=f"{__name__}.deep",
    extra="diffusers",
    recognises=lambda command: any(PurePath(word).name == WORKER for word in command.argv[1:]),
    read=lambda command, versions: read_worker_command(command),
    rule_modules=(__name__, "launcher.backends.shared.pipeline_rules"),
)
BACKEND = replace(BATCH, serving=as_server(BATCH))
