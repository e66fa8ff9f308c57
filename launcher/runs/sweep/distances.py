"""How far each point's pictures lie from the exact ones for the same request."""

import json
import re
from contextlib import suppress
from itertools import zip_longest
from statistics import fmean

from launcher.runs.run import Record
from launcher.runs.sweep.lossy import TRANSFORMERS, is_quantised_file, lossy_settings
from launcher.runs.sweep.outputs import Output, outputs_of

UNLIKE = 255.0
EXACT = ""  # in place of a point's lossy settings
WEIGHTS = ("path", "lora", "lora_scale", "lora_expert")
IMAGE = ("height", "width", "steps", "guidance", "frames")
REQUEST_ARG = re.compile(r"prompt|scale|strength|sigmas|inference-steps")


def request_key(entry: Record) -> str:
    """What a point asks of every prompt. Its layout and its lossy settings are no part of that."""
    spec = entry["spec"]
    model = spec["model"]
    return json.dumps(
        [
            [model.get(key) or None for key in WEIGHTS],
            [None if is_quantised_file(model.get(key)) else model.get(key) for key in TRANSFORMERS],
            [spec["image"].get(key) for key in IMAGE],
            [spec["rehearse"], spec["negative_prompt"], spec.get("media") or None, spec.get("prompt_file")],
            {name: value for name, value in spec["engine"]["args"].items() if REQUEST_ARG.search(name)},
        ],
        sort_keys=True,
    )


def _keyed_pictures(entry: Record) -> dict[object, Output]:
    """Pictures under one key should look the same. In a file, a row has settings of its own."""
    request, from_file = request_key(entry), bool(entry["spec"].get("prompt_file"))
    return {
        (request, one.prompt, one.seed, one.kind, one.frame, one.number if from_file else None): one
        for one in outputs_of(entry)
        if one.kind != "answer"
    }


def add_distances(entries: list[Record]) -> None:
    """Compare each picture with the first exact point's, or failing that with the first that is as lossy."""
    made = {n: _keyed_pictures(entry) for n, entry in enumerate(entries) if entry["status"] == "succeeded"}
    first: dict[tuple[object, str], int] = {}
    # jpg and webp lose a little themselves, so a png is the better reference.
    for point in sorted(made, key=lambda n: entries[n]["spec"]["image"].get("format") in ("jpg", "webp")):
        losses = _losses(entries[point])
        for key in made[point]:
            first.setdefault((key, losses), point)
    for point, pictures in made.items():
        metrics, losses = entries[point]["metrics"], _losses(entries[point])
        references = {key: first.get((key, EXACT), first[key, losses]) for key in pictures}
        if pictures and losses != EXACT:
            metrics["lossy"] = list(lossy_settings(entries[point]["spec"]))
            metrics["has_exact"] = all((key, EXACT) in first for key in pictures)
            references = {key: other for key, other in references.items() if other != point}
        with suppress(ImportError):  # a video needs PyAV
            found = [(_distance(pictures[key], made[n][key]), -n) for key, n in references.items()]
            if found:
                metrics |= {"distance": round(max(found)[0], 3), "compared_with": -max(found)[1]}
    if any("lossy" in entries[point]["metrics"] for point in made):
        for point in made:
            _add_speed_up(entries[point], entries)


def _losses(entry: Record) -> str:
    lossy, threshold = lossy_settings(entry["spec"]), entry["spec"]["engine"].get("cache_threshold")
    return json.dumps([lossy, threshold], sort_keys=True) if lossy else EXACT


def _add_speed_up(entry: Record, entries: list[Record]) -> None:
    metrics = entry["metrics"]
    if "compared_with" in metrics and metrics.get("has_exact", True):
        ours, theirs = (
            one["metrics"].get("seconds_per_image") for one in (entry, entries[metrics["compared_with"]])
        )
        if ours and theirs:
            metrics["speed_up"] = round(theirs / ours, 3)


def _distance(ours: Output, theirs: Output) -> float:
    """The mean difference in levels of 255, over all frames."""
    from PIL import ImageChops, ImageStat

    if ours is theirs:
        return 0.0
    levels = []
    try:
        for one, other in zip_longest(ours.pictures(), theirs.pictures()):
            if one is None or other is None or one.size != other.size:
                return UNLIKE
            levels.append(fmean(ImageStat.Stat(ImageChops.difference(one, other)).mean))
    except OSError:  # not a picture at all
        return UNLIKE
    return fmean(levels or [UNLIKE])
