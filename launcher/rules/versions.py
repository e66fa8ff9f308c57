"""Releases that do not belong together. An assumed release never takes part in a clash."""

from collections.abc import Callable, Iterator

from packaging.version import Version

from launcher.facts.releases import line, needs, partner, plugin_for, releases, vllm_for
from launcher.facts.versions import pip_name
from launcher.findings import Changes, Problem, error, warning
from launcher.launch import Launch
from launcher.rules.base import rule

POLICY = "https://github.com/vllm-project/vllm-ascend/blob/main/docs/source/community/versioning_policy.md"
# Until then, each step of vLLM's third digit was a feature release.
FIRST_STEADY_VLLM = Version("0.12")


def _clash(launch: Launch, packages: tuple[str, ...], certain: bool = True) -> Callable[..., Problem]:
    """Dev builds sit anywhere between releases, and nothing is known of future ones."""
    known = launch.versions.known
    unsure = any(
        known[name].is_devrelease or (releases(name) and line(known[name]) > line(max(releases(name))))
        for name in packages
    )
    return error if certain and not unsure else warning


def _install(**versions: object) -> Changes:
    return {f"versions.{name}": str(version) for name, version in versions.items()}


@rule("vllm-ascend-mismatch", platforms=("npu",), source=POLICY)
def vllm_ascend_mismatch(launch: Launch) -> Iterator[Problem]:
    """vllm-ascend patches vLLM's internals, so each release fits only the vLLM of its own number."""
    vllm, plugin = map(launch.versions.stated, ("vllm", "vllm_ascend"))
    if not vllm or not plugin:
        return
    wanted = vllm_for(plugin)
    patch_apart = line(vllm) == line(wanted)
    if vllm.release[:3] == wanted.release[:3] or (patch_apart and vllm >= FIRST_STEADY_VLLM):
        return
    covered = vllm.base_version in needs("vllm_ascend", plugin).get("also", ())
    # A plugin often follows vLLM's main branch into the next small release.
    next_patch = patch_apart and vllm.micro == wanted.micro + 1 and plugin.is_prerelease
    yield _clash(launch, ("vllm", "vllm_ascend"), not (covered or next_patch))(
        f"vllm-ascend {plugin} is made for vLLM {wanted}, not {vllm}",
        "Install the pair of the same number.",
        _install(vllm=wanted),
        _install(vllm_ascend=plugin_for(vllm)),
    )


@rule("vllm-omni-mismatch", backends=("vllm-omni",), source="vllm_omni/version.py")
def vllm_omni_mismatch(launch: Launch) -> Iterator[Problem]:
    """vLLM-Omni imports vLLM's internals, and needs the vLLM of its own major.minor.

    It does not declare that dependency, so pip installs any pair, and the imports fail at start-up.
    On Ascend the plugin must be of that line too.
    """
    omni = launch.versions.stated("vllm_omni")
    name = "vllm" if launch.versions.stated("vllm") else "vllm_ascend"
    other = launch.versions.stated(name)
    if omni and other and line(omni) != line(other):
        fitting = omni.base_version if name == "vllm" else partner(name, omni)
        yield _clash(launch, ("vllm_omni", name))(
            f"vllm-omni {omni} needs {pip_name(name)} {omni.major}.{omni.minor}.x, not {other}",
            "Install releases of the same major.minor.",
            _install(**{name: fitting}),
            _install(vllm_omni=partner("vllm_omni", other)),
        )


@rule("torch-npu-mismatch", platforms=("npu",), source="https://github.com/Ascend/pytorch")
def torch_npu_mismatch(launch: Launch) -> Iterator[Problem]:
    """torch_npu is compiled against the torch of its own number, and fails to import beside another."""
    torch, npu = map(launch.versions.stated, ("torch", "torch_npu"))
    if torch and npu and torch.release[:3] != npu.release[:3]:
        yield _clash(launch, ("torch",), line(torch) != line(npu))(
            f"torch-npu {npu} is compiled for torch {npu.base_version}, not {torch}",
            "Install the pair of the same number. Installing vLLM's CUDA wheel replaces torch.",
            _install(torch=npu.base_version),
            _install(torch_npu=torch.base_version),
        )


@rule("vllm-ascend-torch", platforms=("npu",), versions="vllm_ascend", source=POLICY)
def vllm_ascend_torch(launch: Launch) -> Iterator[Problem]:
    """Each vllm-ascend release is compiled for one torch, and calls operators of one torch_npu.

    That torch is often older than the one that vLLM pins, and pip's complaint about it is harmless.
    """
    plugin, torch, npu = map(launch.versions.stated, ("vllm_ascend", "torch", "torch_npu"))
    row = needs("vllm_ascend", plugin) if plugin else {}
    if not row or not (found := npu or torch):
        return
    wanted, name = Version(row["torch_npu"]), "torch-npu" if npu else "torch"
    fix = f"Install torch {row['torch']} with torch-npu {wanted}."
    pair = _install(torch=row["torch"], torch_npu=wanted)
    if line(found) != line(wanted):
        # A newer torch can work where the plugin was compiled anew for it.
        report = _clash(launch, ("vllm_ascend",), found < wanted)
        yield report(f"vllm-ascend {plugin} is made for {name} {row['torch']}, not {found}", fix, pair)
    elif npu and npu != wanted and (row.get("exact") or _is_early(npu, wanted)):
        # PEP 440 puts dated builds before the rc, though they were made after it.
        report = error if row.get("exact") and npu.pre else warning
        yield report(f"vllm-ascend {plugin} calls operators of torch-npu {wanted}, not {npu}", fix, pair)


def _is_early(found: Version, wanted: Version) -> bool:
    return found.pre is not None or (found.is_devrelease and found < wanted)


@rule("vllm-torch-mismatch", platforms=("cuda",), versions="vllm", source="vLLM's package metadata")
def vllm_torch_mismatch(launch: Launch) -> Iterator[Problem]:
    """vLLM's wheels are compiled for one torch, and fail with an undefined symbol beside another.

    A build from source may use any torch, and from 0.26 the kernels use torch's stable interface.
    """
    vllm, torch = map(launch.versions.stated, ("vllm", "torch"))
    if not vllm or not torch or launch.runs("vllm<0.5.4") or "vllm" in launch.versions.custom:
        return
    wanted = needs("vllm", vllm).get("torch")
    if wanted and line(torch) != line(Version(wanted)):
        certain = launch.runs("vllm<0.24") and not torch.is_prerelease
        yield _clash(launch, ("vllm",), certain)(
            f"the vLLM {vllm} wheel is compiled for torch {wanted}, not {torch}",
            "Install vLLM in an environment of its own, with the torch that it pins.",
            _install(torch=wanted),
        )


@rule("diffusers-unsupported", backends=("diffusers",), source="launcher/workers/diffusers_internals.py")
def diffusers_unsupported(launch: Launch) -> Iterator[Problem]:
    """The worker builds on private parts of diffusers' context parallelism, which change by release."""
    found, supported = launch.versions.stated("diffusers"), max(releases("diffusers"))
    if found and line(found) != line(supported):
        yield _clash(launch, ("diffusers",))(
            f"the diffusers worker supports diffusers {supported.major}.{supported.minor}.x, not {found}",
            "Install that release, or point engine.python at an environment that has it.",
            _install(diffusers=supported),
        )


@rule("version-unknown", source=POLICY)
def version_unknown(launch: Launch) -> Iterator[Problem]:
    """A build from source can carry a number, such as 0.1.dev1, that says nothing of its age.

    It is judged as the release that best fits the other packages.
    """
    for name, text in launch.versions.odd.items():
        if guess := launch.versions.known.get(name):
            yield warning(
                f"{pip_name(name)} calls itself {text}, which tells no release; it is judged as {guess}",
                f"State the release that it was built from, with versions.{name}.",
                _install(**{name: guess}),
            )


@rule("interpreter-unusable", source="launcher/facts/installed.py")
def interpreter_unusable(launch: Launch) -> Iterator[Problem]:
    """Engines start under engine.python, which must be a working Python on this machine."""
    if problem := launch.versions.broken:
        yield error(problem, "Set engine.python to the bin/python of the engine's environment.")


@rule("cpu-only-build", platforms=("cuda",), source="torch/version.py; vllm/platforms/__init__.py")
def cpu_only_build(launch: Launch) -> Iterator[Problem]:
    """A CPU-only torch or vLLM cannot use a GPU: "Torch not compiled with CUDA enabled"."""
    if build := launch.versions.unfit:
        yield error(
            f"{launch.python} holds {build}",
            "Install the CUDA build, or point engine.python at an environment that has it.",
        )
