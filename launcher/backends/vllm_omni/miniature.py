"""The rehearsal of a staged model: dummy weights at full size."""

from launcher.backends.vllm.miniature import batch_size, media_of
from launcher.backends.vllm.settings import whole
from launcher.core.launch import Launch
from launcher.core.miniature import Miniature
from launcher.core.tables import WORKERS

WITHOUT_WEIGHTS = WORKERS / "served" / "without_weights.py"


def miniature(launch: Launch) -> Miniature:
    first = next(iter(launch.spec.stages.values()), None)
    return Miniature(
        weights="dummy weights at full size",
        batch=(first and whole(first.args.get("max_num_seqs"))) or batch_size(launch),
        media=media_of(launch),
        incomparable="vLLM-Omni's stages have dummy weights",
        gaps=("/v1/realtime",),
    )


def would_fetch_weights(launch: Launch) -> bool:
    """For a hub id, omni_snapshot_download fetches every file, whatever the load format."""
    from launcher.facts.hub import is_hub_id

    importable = not launch.variable("PYTHONSAFEPATH")  # our start script lies in the run folder
    return launch.spec.rehearse and importable and is_hub_id(str(launch.spec.model.path))
