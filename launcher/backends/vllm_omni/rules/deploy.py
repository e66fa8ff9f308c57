"""Deploy files and stage overrides that would not take effect as written."""

import re
from collections.abc import Iterator

from launcher.backends.vllm.settings import section
from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.stages import (
    KEY_OF_FIELD,
    settings_of,
)
from launcher.config.edit import value_at
from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.core.tables import table
from launcher.rules.base import Topic

STAGE_CONFIG = "vllm_omni/config/stage_config.py"

rule = Topic(topic="vLLM-Omni: deploy files", kind="mirror", backends=("vllm-omni",), met_in="later")


@rule("omni-stage-id", source=STAGE_CONFIG)
def omni_stage_id(launch: Launch) -> Iterator[Report]:
    """The model's pipeline fixes its stages. Settings for any other id are dropped without a word."""
    names = deploy.stage_names(launch)
    if not names or not launch.spec.stages or deploy.is_legacy(launch) or "pipeline" in launch.spec.deploy:
        return
    blocks = [
        block
        for file in deploy.files_of(launch)
        for block in (file.get("stages", {}), deploy.platform_block(file, launch.platform.name))
    ]
    given = {str(key) for block in (*blocks, section(launch, "stage-overrides")) for key in block}
    given |= {str(launch.args.get("stage-id", 0))}
    if unknown := sorted(given - set(map(str, range(len(names))))):
        yield error(
            f"{launch.recipe.title} has no stage {', '.join(unknown)}, so those settings would be dropped",
            f"Use the ids {', '.join(f'{index} ({name})' for index, name in enumerate(names))}.",
        )


@rule("omni-stage-value", source=STAGE_CONFIG)
def omni_stage_value(launch: Launch) -> Iterator[Report]:
    """A stage's devices are one text such as "0,1", its tp a whole number, and its share at most 1."""
    for name, stage in launch.spec.stages.items():
        for field, key in KEY_OF_FIELD.items():
            value = value_at(stage.args, key)
            numbered_mode = field == "cudagraph_mode" and not isinstance(value, str)
            if value not in (None, "cpu") and not numbered_mode and not any(s in str(value) for s in "$<"):
                form = ' Devices are one text, such as "0,1".' if field == "devices" else ""
                yield error(f"the {name}'s {key} cannot be {str(value)[:80]}", f"Correct the value.{form}")


@rule("omni-stage-shadowed", source=STAGE_CONFIG)
def omni_stage_shadowed(launch: Launch) -> Iterator[Report]:
    """A base file's `platforms` block beats the `stages` of the file that builds on it.

    So on NPU, the bundled block silently undoes an overlay's devices, tp, share and graph mode.
    """
    if not launch.spec.stages or deploy.is_legacy(launch):
        return
    *bases, top = deploy.files_of(launch)
    for name, stage in launch.spec.stages.items():
        key, asked = str(stage.id), top.get("stages", {}).get(str(stage.id), {})
        blocks = [deploy.platform_block(file, launch.platform.name).get(key, {}) for file in bases]
        winning = {setting: value for block in blocks for setting, value in block.items()}
        restated = deploy.platform_block(top, launch.platform.name).get(key, {})
        effective = settings_of(stage)
        lost = [
            f"{setting}: {asked[setting]}"
            for setting, value in winning.items()
            if asked.get(setting, value) != value
            and setting not in restated
            and effective.get(setting) == value
        ]
        if lost:
            yield warning(
                f"the base file's platforms.{launch.platform} overrides the {name}'s {', '.join(lost)}",
                f"Write these settings under platforms.{launch.platform}.stages too.",
            )


@rule("omni-bundled-devices", source="vllm_omni/deploy")
def omni_bundled_devices(launch: Launch) -> Iterator[Report]:
    """Without a deploy file, a staged model gets the bundled layout, whatever the machine and the flags."""
    placing = ("deploy-config", "stage-configs-path", "stage-overrides", "stage-id", "strategy-config")
    if launch.spec.model.family != "other" or launch.spec.deploy or launch.args.keys() & placing:
        return
    name, have, tp = str(launch.spec.model.path), len(launch.hardware.ids), launch.parallel.tp
    for entry in table("vllm_omni/models"):
        needed = entry["devices"].get(launch.platform.name)
        if not (needed and re.search(entry["names"], name, re.I) and launch.uses(entry["versions"])):
            continue
        fix = "Give each stage its devices and tp in a deploy file."
        if needed > have and not launch.hardware.absent:
            # A stage may still reach a device that the visible-devices variable hides.
            report = error if needed > launch.hardware.per_node else warning
            yield report(f"the bundled layout puts the stages on {needed} devices, with {have} visible", fix)
        if tp > 1 and launch.uses(deploy.DEPLOY_FILES):
            yield error(
                f"tp {tp} reaches stages that the bundled layout gives one device", fix, {"parallel.tp": 1}
            )
