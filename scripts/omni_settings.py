"""Print conf/tables/vllm_omni/settings.yaml. Run it with an interpreter that holds vLLM-Omni."""

import argparse
import contextlib
import sys
from importlib.metadata import version

import yaml

HEADER = """\
# Written by scripts/omni_settings.py from this release of vLLM-Omni, which refuses what it has no use for.
# `stage_keys` are those that a language stage takes. The others are flags that a kind of pipeline refuses.
"""


def settings() -> dict[str, object]:
    from vllm_omni.config import omni_config, stage_config
    from vllm_omni.entrypoints.cli import serve
    from vllm_omni.utils.tracking_parser import TrackingArgumentParser

    def refused_by_diffusion(name: str) -> bool:
        try:
            omni_config.normalize_and_validate_diffusion_engine_ingress_kwargs({name: "1"}, stage_id=0)
        except (ValueError, TypeError) as problem:
            return "Unknown diffusion config field" in str(problem)
        return False

    serve._ensure_vllm_platform()
    parser = serve.OmniServeCommand().subparser_init(TrackingArgumentParser().add_subparsers())
    actions: list[argparse.Action] = parser._actions
    flags = {
        action.dest for action in actions if f"--{action.dest.replace('_', '-')}" in action.option_strings
    }
    kinds, owned_by = stage_config.StageExecutionType, omni_config._STAGE_ENGINE_FIELDS_BY_EXECUTION_TYPE
    owned = owned_by[kinds.LLM_AR] | owned_by[kinds.LLM_GENERATION]
    engine_flags = flags & omni_config._global_stage_cli_fields()
    structural = stage_config._STAGE_RESERVED_KEYS | omni_config._LEGACY_STAGE_METADATA_EXTRA_FIELDS
    return {
        "release": version("vllm_omni"),
        "stage_keys": sorted(owned | structural),
        "refused_with_stages": sorted(engine_flags - owned),
        "refused_with_diffusion": sorted(filter(refused_by_diffusion, engine_flags)),
    }


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):  # vLLM logs to standard output
        found = settings()
    print(HEADER + yaml.safe_dump(found, default_flow_style=None, sort_keys=False, width=100), end="")
