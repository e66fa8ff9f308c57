import sys
import venv
from pathlib import Path

import pytest
from helpers import codes, dry, finding

from launcher.core.errors import UsageError
from launcher.core.releases import releases
from launcher.core.spec import Engine, PlatformSpec, RunSpec, Versions
from launcher.facts.installed import installed_in
from launcher.facts.versions import find_versions

VLLM, ASCEND = ("vllm",), ("vllm", "vllm_ascend")
OMNI, OMNI_NPU = ("vllm_omni", *VLLM), ("vllm_omni", *ASCEND)
CLASHES = {"vllm-ascend-mismatch", "vllm-omni-mismatch", "torch-npu-mismatch", "vllm-ascend-torch"}


def found(packages, platform="cuda", python=None, here=False, **given):
    spec = RunSpec(platform=PlatformSpec(platform), engine=Engine(python), versions=Versions(**given))
    return find_versions(spec, packages, here)


def numbers(versions):
    return {name: str(version) for name, version in versions.known.items()}


@pytest.fixture
def environment(tmp_path):
    """A real interpreter with the metadata of some packages, and a torch that must not be imported."""

    def make(cuda="None", **packages):
        venv.create(tmp_path, symlinks=True)
        site = next(tmp_path.glob("lib/python*/site-packages"))
        for name, version in packages.items():
            (site / f"{name}-{version}.dist-info").mkdir()
            (site / f"{name}-{version}.dist-info/METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (site / "torch").mkdir()
        (site / "torch/__init__.py").write_text("raise SystemExit(9)")
        (site / "torch/version.py").write_text(f"cuda: Optional[str] = {cuda}\nhip = None\n")
        return str(tmp_path / "bin/python")

    return make


@pytest.mark.parametrize(
    ("packages", "given", "assumed"),
    [
        (VLLM, {}, {"vllm": "0.35.0"}),
        (VLLM, {"torch": "2.8.0"}, {"vllm": "0.11.0"}),
        (ASCEND, {}, {"vllm": "0.23.0", "vllm_ascend": "0.23.0"}),
        (ASCEND, {"vllm": "0.11.0"}, {"vllm_ascend": "0.11.0"}),
        (ASCEND, {"vllm": "0.33.0"}, {"vllm_ascend": "0.35.0rc1"}),
        (ASCEND, {"vllm_ascend": "0.14.0rc1"}, {"vllm": "0.14.1"}),
        (ASCEND, {"torch_npu": "2.8.0"}, {"vllm": "0.13.0", "vllm_ascend": "0.13.0"}),
        (OMNI, {}, {"vllm": "0.30.0", "vllm_omni": "0.30.0"}),
        (OMNI, {"vllm": "0.24.0"}, {"vllm_omni": "0.24.0"}),
        (OMNI_NPU, {}, {"vllm": "0.30.0", "vllm_omni": "0.30.0", "vllm_ascend": "0.30.0rc2"}),
        (OMNI_NPU, {"vllm_omni": "0.18.0"}, {"vllm": "0.18.0", "vllm_ascend": "0.18.0"}),
    ],
)
def test_the_newest_that_fit_are_assumed(packages, given, assumed):
    versions = found(packages, "npu" if "vllm_ascend" in packages else "cuda", **given)
    assert numbers(versions) == given | assumed
    assert versions.assumed == set(assumed) and len(versions.notes) == 1 and not versions.missing


def test_an_interpreter_is_read_without_importing_torch(environment):
    python = environment("'12.8'", vllm="0.11.0+cu128", torch="2.8.0")
    versions = found(VLLM, python=python)
    assert numbers(versions) == {"vllm": "0.11.0", "torch": "2.8.0"} and not versions.notes
    assert found(ASCEND, "npu", python).assumed == set(ASCEND)
    assert found(ASCEND, "npu", python, here=True).missing == ("vllm_ascend",)


def test_a_dry_run_does_not_mix_a_given_release_with_another_installed_one(environment):
    python = environment("'12.8'", vllm="0.11.0", torch="2.8.0")
    assert numbers(found(VLLM, python=python, vllm="0.23.0")) == {"vllm": "0.23.0"}


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_a_real_run_is_judged_by_the_installed_release(environment, scheduler):
    python = environment(vllm="0.11.0", torch="2.8.0")
    words = f"model=smollm2 platform=cpu scheduler={scheduler} engine.python={python} versions.vllm=0.30.0"
    judgement = dry(f"{words} +engine.args.shutdown-timeout=5", "run")
    assert numbers(judgement.launch.versions)["vllm"] == "0.11.0" and judgement.verdict == "reject"
    assert "version-contradicted" in codes(judgement, "warning")


@pytest.mark.parametrize(
    ("installed", "stated", "judged"),
    [
        ("0.1.dev1+gabc", "0.30.0", "0.30.0"),
        ("0.31.0.dev4", "0.30.0", "0.30.0"),
        ("0.30.1", "0.30", "0.30.1"),
    ],
)
def test_a_stated_release_that_the_installed_one_does_not_contradict(environment, installed, stated, judged):
    versions = found(VLLM, "cpu", environment(vllm=installed), here=True, vllm=stated)
    assert numbers(versions) == {"vllm": judged} and not versions.contradicted


@pytest.mark.parametrize(
    ("platform", "image", "releases"),
    [
        ("cuda", "vllm/vllm-openai:v0.11.0", {"vllm": "0.11.0"}),
        ("cuda", "mirror.test:5000/vllm/vllm-openai:v0.12.0-cu130", {"vllm": "0.12.0"}),
        ("npu", "quay.io/ascend/vllm-ascend:v0.14.0rc1", {"vllm_ascend": "0.14.0rc1", "vllm": "0.14.1"}),
        ("cuda", "team/engine:v0.11.0", {"vllm": "0.35.0"}),
    ],
)
def test_a_pod_is_judged_by_its_image_and_not_by_this_machine(environment, platform, image, releases):
    python = environment("'12.8'", vllm="0.23.0", torch="2.11.0")
    words = f"model=smollm2 platform={platform} scheduler=kubernetes kubernetes.image={image}"
    assert numbers(dry(f"{words} engine.python={python}").launch.versions) == releases


ASCEND_STACK = {"vllm": "0.23.0", "vllm_ascend": "0.23.0", "torch": "2.10.0", "torch_npu": "2.10.0.post4"}


@pytest.mark.parametrize("mode", ["dry-run", "run"])
@pytest.mark.parametrize("cuda", ["'12.8'", "None"])
def test_torch_npu_needs_a_cpu_torch(environment, cuda, mode):
    judgement = dry(f"model=smollm2 platform=npu engine.python={environment(cuda, **ASCEND_STACK)}", mode)
    assert ("torch-npu-beside-cuda" in codes(judgement)) == (cuda != "None")


def test_a_stated_cuda_torch_is_refused_on_npu_with_an_install_line():
    refusal = finding(judged("npu", torch="2.10.0+cu128"), "torch-npu-beside-cuda")
    assert refusal.severity == "error" and "--torch-backend cpu torch==2.10.0+cpu" in refusal.fix
    assert not codes(judged("npu", torch="2.10.0+cpu")) | codes(judged("npu", torch="2.10.0"))


def test_torch_npu_breaks_a_cuda_launch_unless_it_is_kept_from_loading(environment):
    python = environment("'12.8'", vllm="0.30.0", torch="2.13.0", torch_npu="2.13.0")
    refusal = finding(dry(f"model=smollm2 platform=cuda engine.python={python}"), "torch-npu-beside-cuda")
    assert refusal.severity == "error" and "TORCH_DEVICE_BACKEND_AUTOLOAD" in refusal.overrides[0]


@pytest.mark.parametrize(
    ("words", "package"),
    [
        ("model=deepseek-r1 platform.nodes=2", "modelscope"),
        ("model=smollm2 cluster.ray=true", "ray"),
        ("model=smollm2 +engine.args.load-format=runai_streamer", "runai_model_streamer"),
    ],
)
@pytest.mark.parametrize("present", [False, True])
def test_a_setting_needs_its_package(environment, words, package, present):
    python = environment(**ASCEND_STACK)
    if present:  # as a build from source, with no metadata
        (next(Path(python).parents[1].glob("lib/python*/site-packages")) / f"{package}.py").touch()
    judgement = dry(f"{words} platform=npu engine.python={python}", "run")
    assert ("optional-package" in codes(judgement)) != present
    assert "optional-package" in codes(dry(f"{words} platform=npu"), "note")


def test_a_slurm_job_is_warned_of_an_interpreter_that_lacks_its_engine(environment):
    words = f"model=smollm2 platform=cuda scheduler=slurm engine.python={environment()}"
    assert "no vllm" in finding(dry(words, "run"), "slurm-interpreter").message


def test_a_cpu_build_counts_only_for_cpu(environment):
    python = environment(vllm="0.32.0+cpu", torch="2.13.0")
    assert numbers(found(VLLM, "cpu", python))["vllm"] == "0.32.0"
    assert found(VLLM, "cuda", python).assumed == {"vllm"}
    assert "no CUDA kernels" in found(VLLM, "cuda", python).notes[0]


def test_a_run_on_cuda_refuses_a_cpu_torch(environment):
    python = environment(diffusers="0.43.0", transformers="5.0.0", torch="2.13.0")
    words = f"model=flux platform=cuda engine.python={python}"
    assert "cpu-only-build" in codes(dry(words, "run"))
    assert "cpu-only-build" not in codes(dry(words))


@pytest.mark.parametrize(
    ("python", "why"), [("/no/such", "no such file"), ("/", "folder"), ("false", "not a work")]
)
def test_a_broken_interpreter_is_named(python, why):
    words = f"model=flux platform=cpu engine.python={python}"
    assert why in finding(dry(words, "run"), "interpreter-unusable").message
    assert why in finding(dry(words), "assumed-versions").message


def test_this_interpreter_agrees_with_importlib():
    from importlib.metadata import version

    packages = installed_in(sys.executable).packages
    assert packages and all(version(name) == text for name, text in packages.items())


def test_a_version_that_is_none_is_a_usage_error():
    with pytest.raises(UsageError, match="not a version"):
        found(VLLM, vllm="latest")


def judged(platform, model="smollm2", **versions):
    return dry(
        [f"model={model}", f"platform={platform}", *(f"versions.{k}='{v}'" for k, v in versions.items())]
    )


@pytest.mark.parametrize(
    ("platform", "versions", "code", "severity"),
    [
        ("npu", {"vllm": "0.23.0", "vllm_ascend": "0.18.0"}, "vllm-ascend-mismatch", "error"),
        ("npu", {"vllm": "0.11.2", "vllm_ascend": "0.11.0"}, "vllm-ascend-mismatch", "error"),
        ("npu", {"vllm": "0.34.0", "vllm_ascend": "0.35.0rc1"}, "vllm-ascend-mismatch", "warning"),
        ("npu", {"vllm": "0.24.0", "vllm_ascend": "0.19.1rc2.dev849"}, "version-unknown", "warning"),
        ("npu", {"torch": "2.11.0", "torch_npu": "2.10.0"}, "torch-npu-mismatch", "error"),
        ("npu", {"vllm_ascend": "0.23.0", "torch_npu": "2.7.1"}, "vllm-ascend-torch", "error"),
        ("npu", {"vllm_ascend": "0.7.1rc1", "torch_npu": "2.5.1rc1"}, "vllm-ascend-torch", "error"),
        ("cuda", {"vllm": "0.11.0", "torch": "2.9.0"}, "vllm-torch-mismatch", "error"),
        ("cuda", {"vllm": "0.1.dev1+gabc"}, "version-unknown", "warning"),
        ("cuda", {"model": "flux", "diffusers": "0.36.0"}, "diffusers-unsupported", "error"),
        ("cuda", {"model": "flux", "diffusers": "0.50.0"}, "diffusers-unsupported", "warning"),
        (
            "cuda",
            {"model": "qwen3-omni", "vllm": "0.25.1", "vllm_omni": "0.24.0"},
            "vllm-omni-mismatch",
            "error",
        ),
    ],
)
def test_clashes_come_with_a_fix(platform, versions, code, severity):
    judgement = judged(platform, **versions)
    assert finding(judgement, code).severity == severity and finding(judgement, code).overrides
    assert severity == "error" or not codes(judgement)


def test_every_documented_stack_passes():
    for plugin, row in releases("vllm_ascend").items():
        stack = {"vllm": row.get("vllm", plugin.base_version), "vllm_ascend": plugin}
        judgement = judged("npu", **stack, torch=row["torch"], torch_npu=row["torch_npu"])
        assert not CLASHES & {one.code for one in judgement.findings}, plugin


@pytest.mark.parametrize("package", ["vllm", "vllm_ascend", "vllm_omni", "torch", "torch_npu"])
@pytest.mark.parametrize("release", ["0.14.0", "0.19.0", "0.33.0", "2.6.0"])
def test_assumed_releases_never_clash(package, release):
    assert not CLASHES & codes(judged("npu", "qwen3-omni", **{package: release}))


def test_a_future_engine_gets_a_note():
    judgement = judged("cuda", vllm="0.99.0")
    assert not codes(judgement) and "newer than any" in finding(judgement, "assumed-versions").message


def test_what_lies_in_the_working_folder_is_not_installed(tmp_path, monkeypatch, stand_in):
    (tmp_path / "random.py").write_text("raise SystemExit(5)")
    (tmp_path / "mooncake").mkdir()
    monkeypatch.chdir(tmp_path)
    found = installed_in(stand_in.removeprefix("engine.python="))
    assert found.packages["vllm"] and "mooncake" not in found.modules
