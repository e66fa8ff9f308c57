"""What the `xdit` command checks of its model, most of it after starting every process."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import PurePath

from packaging.version import Version

from launcher.backends.xdit.models import RunnerModel, runner_of, runners
from launcher.backends.xdit.scripts import error_if, handing_over, is_released, is_runner
from launcher.config.aliases import KEY_OF_FLAG
from launcher.core.command import UNKNOWN
from launcher.core.findings import Report
from launcher.core.launch import Launch
from launcher.facts.fields import word
from launcher.rules.base import Topic

SOURCE = "xfuser model_executor/models/runner_models/"
RUNNER_RELEASES = "xfuser>=0.5.dev0"

rule = Topic(topic="xDiT: the runner", kind="mirror", backends=("xdit",), versions=RUNNER_RELEASES)


def _model(launch: Launch) -> RunnerModel | None:
    xfuser = launch.versions.known["xfuser"]
    return runner_of(xfuser).model(launch.spec.model.path) if is_runner(launch) else None


@rule("xdit-runner-model", source="xfuser runner.py")
def runner_model(launch: Launch) -> Iterator[Report]:
    """The runner's --model is an exact key of its registry, and the weights come from a fixed hub id.

    A folder, another letter case or an unlisted model is refused. `launch backend=xdit` takes folders.
    """
    path, xfuser = launch.spec.model.path, launch.versions.known["xfuser"]
    if not is_runner(launch) or path is None or _model(launch):
        return
    names = {name.lower(): name for model in runner_of(xfuser).models for name in model.names}
    near = [names[name] for name in get_close_matches(PurePath(path).name.lower()[:200], names, 3)]
    having = [release for release, runner in runners().items() if runner.model(path)]
    yield error_if(is_released(launch))(
        f"the runner of xfuser {xfuser} has no model {path[:200]}",
        f"It is in xfuser {having[-1]}." if having else "Use a name from its registry; it takes no folder.",
        *({"versions.xfuser": str(release)} for release in having[-1:]),
        *({"model.path": name} for name in near),
    )


@rule("xdit-runner-capability", source=SOURCE)
def capability(launch: Launch) -> Iterator[Report]:
    """Each of the runner's models lists what it supports, and the runner refuses the rest.

    Only a few have PipeFusion or cfg, and none has tp. 0.5.0 lets an unsupported switch through.
    """
    model, used = _model(launch), launch.parallel.used
    for flag in model.lacks if model else ():
        key = "parallel.cfg" if flag == "use-cfg-parallel" else KEY_OF_FLAG.get(flag, "")
        axis, value = key.removeprefix("parallel."), launch.args.get(flag)
        if axis in used:
            options = handing_over(launch, axis)
        elif value and (type(value) is not int or value > 1) and value != UNKNOWN:
            options = [{f"engine.args.{flag}": None}]
        else:
            continue
        checked = value is not True or launch.uses("xfuser>=0.6")
        yield error_if(checked and is_released(launch))(
            f"the runner's {launch.spec.model.path} does not support --{flag.replace('-', '_')}",
            "Use another axis." if axis else "Leave it out.",
            *options,
        )


@rule("xdit-runner-input", source=SOURCE)
def runner_input(launch: Launch) -> Iterator[Report]:
    """The runner needs a prompt or a data set. Some models need a task, images or sides of some multiple."""
    if (model := _model(launch)) is None or launch.pasted is None:
        return
    name, task, image = launch.spec.model.path, word(launch.args, "task"), launch.spec.image
    report = error_if(is_released(launch))
    if not launch.pasted.flags.keys() & {"prompt", "dataset-path"} and not launch.spec.prompts:
        yield report("the runner has neither --prompt nor --dataset_path", "Give one of them.")
    if model.needs_images and "input-images" not in launch.args:
        yield report(f"the runner's {name} starts from an image", "Give --input_images.")
    if (task or model.needs_task) and task not in (*model.tasks, UNKNOWN):
        wants = f"needs --task {' or '.join(model.tasks)}" if model.tasks else "takes no --task"
        options = [{"engine.args.task": one} for one in model.tasks or [None]]
        yield report(f"the runner's {name} {wants}", "Correct the task.", *options)
    height, width = image.sides
    if (step := model.side_multiple) and (height % step or width % step):
        sides = {"image.height": height, "image.width": width}
        yield report(
            f"the runner's {name} needs sides in multiples of {step}, not {width} x {height}",
            "Round them.",
            {key: max(1, round(side / step)) * step for key, side in sides.items()},
        )


@rule("xdit-runner-diffusers", source=SOURCE)
def runner_diffusers(launch: Launch) -> Iterator[Report]:
    """Each of the runner's models names the first diffusers release that has its pipeline."""
    model, found = _model(launch), launch.versions.stated("diffusers")
    if model and found and model.diffusers not in (None, "source"):
        needed = Version(str(model.diffusers))
        if found < needed:
            # It is only quoted when an import fails, which a near release may survive.
            yield error_if(found.minor < needed.minor - 1)(
                f"the runner's {launch.spec.model.path} needs diffusers {needed} or later, not {found}",
                "Install a newer diffusers.",
                {"versions.diffusers": str(needed)},
            )
