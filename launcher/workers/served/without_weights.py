"""Start vLLM-Omni on a snapshot without the weights. Given a hub id, it fetches every file."""

import argparse
import os
import runpy
import sys

# Only at the top level: parts in folders of their own are read even when the weights are dummies.
WEIGHTS = ["model*.safetensors", "consolidated*.safetensors", "pytorch_model*.bin"]

if __name__ == "__main__":
    if os.environ.get("VLLM_USE_MODELSCOPE", "").lower() == "true":
        from modelscope.hub.snapshot_download import snapshot_download  # type: ignore[import-not-found]
    else:
        from huggingface_hub import snapshot_download

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--revision")
    model, revision = sys.argv[2], parser.parse_known_args()[0].revision  # the model follows "serve"
    if not os.path.exists(model):  # noqa: PTH110
        sys.argv[2] = snapshot_download(model, revision=revision, ignore_patterns=WEIGHTS)
    runpy.run_module("vllm_omni.entrypoints.cli.main", run_name="__main__", alter_sys=True)
