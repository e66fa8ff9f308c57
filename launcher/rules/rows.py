"""What is wrong with one row of a batch, by the rules that judge a launch's own settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace as replace_launch
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.rules.calls import image_size, pipeline_setting, video_frames
from launcher.rules.guidance import guidance_unused
from launcher.rules.pipeline_media import pipeline_media

IMAGE_KEYS = ("height", "width", "steps", "guidance", "frames")
RULES = (image_size, video_frames, pipeline_media, pipeline_setting, guidance_unused)


def row_checker(launch: Launch) -> Callable[[Mapping[str, Any]], list[str]]:
    """A row holds only the settings that it gives. Rows of one kind are judged once."""

    @lru_cache(4096)
    def problems(values: tuple[Any, ...], has_negative: bool, media: tuple[str, ...]) -> list[str]:
        given = {key: value for key, value in zip(IMAGE_KEYS, values, strict=True) if value is not None}
        spec = replace(
            launch.spec,
            image=replace(launch.spec.image, **given),
            negative_prompt="any" if has_negative else None,  # the launch's own may be for other rows
            media=media or launch.spec.media,
            prompt_file=None,
            workload="generate",
        )
        typed = frozenset(("negative_prompt", *(f"image.{key}" for key in given)))
        one = replace_launch(launch, spec=spec, typed=typed, varied=frozenset())
        return [report.message for rule in RULES for report in rule.check(one) if report.severity == "error"]

    def check(row: Mapping[str, Any]) -> list[str]:
        has_negative = bool((row.get("negative_prompt") or "").strip())
        return problems(tuple(map(row.get, IMAGE_KEYS)), has_negative, tuple(row.get("media") or ()))

    return check
