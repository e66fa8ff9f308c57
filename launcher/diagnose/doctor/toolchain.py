"""Whether what builds or holds the kernels knows this machine's devices."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from launcher.core.tables import table
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.machine import cann_home
from launcher.facts.detect import Card, inventory
from launcher.facts.devices import device_named, older_namesake
from launcher.facts.installed import Survey

MODULES = ("triton", "vllm_ascend")  # those whose files are read
TOOL_SECONDS = 20
CANN_KERNELS = "built-in/op_impl/ai_core/tbe/kernel"


def toolchain_checks(section: str, platform: str, survey: Survey) -> Iterator[Check]:
    for card in {card.name: card for card in inventory(platform).cards}.values():
        if platform == "cuda":
            yield from compiler_checks(section, card, survey)
        elif series := series_of(card):
            yield from cann_kernels(section, card, series)
            yield from plugin_build(section, card, series, survey)


def sm_number(capability: float) -> int:
    return round(capability * 10)


def output_of(tool: str | Path, flag: str) -> str:
    """Empty where the tool is not there or does not run."""
    try:
        done = subprocess.run(
            [tool, flag], stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


def compiler_checks(section: str, card: Card, survey: Survey) -> Iterator[Check]:
    part = device_named("cuda", card.name)
    capability = card.capability or (part and part.capability)
    if not capability:
        return
    first = table("doctor")["first_cuda"].get(capability)
    toolkit = f"CUDA {first} or later" if first else "a CUDA toolkit that knows it"

    def check(name: str, candidates: Sequence[str | Path | None], fix: str) -> Iterator[Check]:
        """The first candidate that runs is the one that the engine will use."""
        for tool in filter(None, candidates):
            if release := re.search(r"release (\d+\.\d+)", output_of(tool, "--version")):
                target = f"sm_{sm_number(capability)}"
                targets = re.findall(r"\bsm_\d+", output_of(tool, "--help"))
                known = target in targets if targets else Version(release[1]) >= Version(first or "0")
                verb = "knows" if known else "does not know"
                detail = f"{tool} (CUDA {release[1]}) {verb} {target}, the {card.name}"
                yield Check(section, name, "ok" if known else "warning", detail, "" if known else fix)
                return

    if "triton" in survey.folders:
        bundled = Path(survey.folders["triton"], "backends/nvidia/bin")
        # From 3.6, Triton has a second ptxas for newer GPUs, with a variable of its own.
        name = "ptxas-blackwell" if capability >= 10 and (bundled / "ptxas-blackwell").exists() else "ptxas"
        variable = f"TRITON_{name.upper().replace('-', '_')}_PATH"
        fix = f"No Triton kernel can be built. Set {variable} to the ptxas of {toolkit}, or upgrade Triton."
        yield from check("ptxas", [os.environ.get(variable), bundled / name], fix)
    if {canonicalize_name(one.name) for one in survey.distributions} & {*table("doctor")["run_nvcc"]}:
        home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
        candidates = [home and Path(home, "bin/nvcc"), shutil.which("nvcc"), "/usr/local/cuda/bin/nvcc"]
        fix = (
            f"Kernels that are built at start-up, as FlashInfer's are, will fail. Set CUDA_HOME to {toolkit}."
        )
        yield from check("nvcc", candidates, fix)


def torch_targets(section: str, targets: Sequence[str]) -> Iterator[Check]:
    """`targets` are what torch was compiled for, such as sm_90, sm_100a and compute_120."""
    built = [found.groups() for one in targets if (found := re.fullmatch(r"(sm|compute)_(\d+)([a-z]?)", one))]

    def serves(form: str, number: int, suffix: str, wanted: int) -> bool:
        if suffix == "a":
            return number == wanted
        # Machine code runs on later GPUs of its generation, and plain PTX on every later one.
        return number <= wanted and (number // 10 == wanted // 10 or (form, suffix) == ("compute", ""))

    for name, capability in {card.name: card.capability for card in inventory("cuda").cards}.items():
        wanted = sm_number(capability or 0)
        if built and wanted and not any(serves(form, int(n), suffix, wanted) for form, n, suffix in built):
            detail = f"torch has no kernels for sm_{wanted}, the {name}, but only for {' '.join(targets)}"
            yield Check(section, "torch kernels", "warning", detail, "Install a build of torch for this GPU.")


def series_of(card: Card) -> list[str]:
    """npu-smi gives some parts of different series the same name."""
    parts = (device_named("npu", card.name), older_namesake("npu", card.name))
    return [part.series for part in parts if part and part.series]


def cann_kernels(section: str, card: Card, series: list[str]) -> Iterator[Check]:
    home = cann_home()
    operators = os.environ.get("ASCEND_OPP_PATH") or (home and home / "opp")
    if not operators or not os.access(Path(operators, "built-in"), os.R_OK | os.X_OK):
        return
    present = sorted(path.name for path in Path(operators, CANN_KERNELS).glob("ascend*"))
    if any(folder in present for one in series for folder in table("doctor")["cann_kernels"][one]):
        yield Check(section, "CANN kernels", "ok", f"installed for the {card.name}")
        return
    detail = f"CANN has no kernels for the {card.name}" + f", only for {', '.join(present)}" * bool(present)
    fix = f"Install CANN's kernels (ops) package for the {series[0]} series, or use an image made for it."
    yield Check(section, "CANN kernels", "warning", detail, fix)


def plugin_build(section: str, card: Card, series: list[str], survey: Survey) -> Iterator[Check]:
    """From 0.13, vllm-ascend is built for one series and refuses to start on another."""
    folder = survey.folders.get("vllm_ascend")
    if not folder or not os.access(path := Path(folder, "_build_info.py"), os.R_OK):
        return
    found = re.search(r"__device_type__ *= *['\"]_?(\w+)", path.read_text(encoding="utf-8", errors="replace"))
    if found and found[1] in table("doctor")["cann_kernels"] and found[1] not in series:
        detail = f"vllm-ascend was built for the {found[1]} series, and the {card.name} is {series[0]}"
        fix = f"Use its image for {series[0]}, or build it on this machine with SOC_VERSION unset."
        yield Check(section, "plugin build", "warning", detail, fix)
