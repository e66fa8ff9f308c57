"""A denoising step under our worker: against stock diffusers, against cache-dit's Ulysses, and cached."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median

from diffusion_step_parts.turns import Contender
from measure import launch, report
from PIL import Image, ImageChops, ImageStat

from launcher.core.tables import WORKERS

STEPS, SIDE = 24, 384
# About 75 GFLOP a step, so the blocks' matrix products take nearly all of it.
TRANSFORMER = {
    "num_layers": 3,
    "num_single_layers": 5,
    "num_attention_heads": 8,
    "attention_head_dim": 64,
    "axes_dims_rope": [8, 28, 28],
}
JOB = f"model=flux model.path=flux platform=cpu image.height={SIDE} image.width={SIDE} image.steps={STEPS}"
# Random weights change more from step to step than trained ones, and skip nothing at the usual threshold.
CACHE = "engine.cache=dbcache engine.cache_threshold=0.9"
LIBRARIES = str(Path(__file__).resolve().with_name("diffusion_step_parts") / "libraries.py")
CONTENDERS = {
    "stock diffusers": "parallel=single",
    "ours": "parallel=single",
    "ours, cached": f"parallel=single {CACHE}",
    "cache-dit, Ulysses 2": "parallel=usp2",
    "ours, Ulysses 2": "parallel=usp2",
}


def save_miniature(folder: Path) -> None:
    sys.path.append(str(WORKERS))
    import miniatures

    flux = miniatures.presets()["flux"]
    miniatures.assemble(flux | {"transformer": flux["transformer"] | TRANSFORMER}).save_pretrained(folder)


def start(name: str, base: Path) -> Contender:
    """Ours is the very command that `launch` would run. The libraries get the same job."""
    dry = subprocess.check_output(launch(f"{JOB} {CONTENDERS[name]} --prompt fox --dry-run --json"), cwd=base)
    plan = json.loads(dry)["runs"][0]["plan"]
    (folder := base / name).mkdir()
    (folder / "job.json").write_text(plan["files"]["job.json"], encoding="utf-8")
    (process,) = plan["processes"]
    argv = ["env", *(f"{key}={value}" for key, value in process["env"].items()), *process["argv"]]
    if name == "stock diffusers":
        argv = [sys.executable, LIBRARIES]
    elif name.startswith("cache-dit"):
        argv = [LIBRARIES if word.endswith("run_diffusers.py") else word for word in argv]
    return Contender(argv, folder)


def difference(one: Contender, other: Contender) -> ImageStat.Stat:
    pictures = (Image.open(contender.folder / "outputs/0000.png") for contender in (one, other))
    return ImageStat.Stat(ImageChops.difference(*pictures))


def step_ratio(one: Contender, other: Contender) -> float:
    return median(mine / theirs for mine, theirs in zip(one.seconds, other.seconds, strict=True))


with (
    tempfile.TemporaryDirectory() as temporary,
    ThreadPoolExecutor(len(CONTENDERS)) as threads,
    ExitStack() as stack,
):
    save_miniature(Path(temporary, "flux"))
    everyone, loading = [], []
    for name in CONTENDERS:
        everyone.append(start(name, Path(temporary)))
        stack.callback(everyone[-1].end)
        loading.append(threads.submit(everyone[-1].reach_first_step))
    for one in loading:
        one.result()
    for step in range(1, STEPS):
        for contender in everyone[:: 1 if step % 2 else -1]:
            contender.take_step()
    for contender in everyone:
        contender.resume()
    stock, ours, cached, their_ulysses, our_ulysses = everyone
    skips = cached.next_event("output")["skipped_steps"]
    for contender in everyone:
        contender.process.communicate()
        distance = fmean(difference(contender, stock).mean)
        print(
            f"{contender.folder.name:32} {fmean(contender.seconds):7.3f} s a step {distance:6.2f} from stock"
        )
    exact = (ours, their_ulysses, our_ulysses)
    largest = max(most for one in exact for _, most in difference(one, stock).extrema)
gain = sum(ours.seconds) / sum(cached.seconds)
print(f"step caching skipped {skips} of {STEPS} steps, and was {gain:.2f} times as fast")
report(
    {
        "ours / stock diffusers": (step_ratio(ours, stock), 1.05),
        "ours / cache-dit, under Ulysses 2": (step_ratio(our_ulysses, their_ulysses), 1.05),
        "cached / not cached": (1 / gain, 0.95),
        "largest difference from stock, uncached, of 255": (largest, 2),
    }
)
