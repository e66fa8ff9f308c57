"""Launches in a real Podman, with the stand-in engine."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from command_line import until
from engines.loopback_podman import IMAGE, loopback_podman
from engines.loopback_ssh import NAMES, ssh_hosts
from language_models import MODELS
from PIL import Image

from launcher.facts.ports import free_port

LLM = ("model=smollm2", "platform=cpu")
FLUX = ("model=flux", "platform=cpu", "platform.memory_gib=999")
KEY = "sk-container-0123456789abcdef"
USER = 4321


@pytest.fixture(scope="module")
def podman():
    with loopback_podman() as podman:
        yield podman


@pytest.fixture
def cli(cli, podman):
    cli.env = {name: value for name, value in cli.env.items() if not name.startswith(("HF_HOME", "VLLM_"))}
    cli.env |= podman.settings | {"XDG_CACHE_HOME": str(cli.folder / "cache")}
    yield cli
    until(lambda: not podman.containers(), 60)


def wrapped(stand_in, folder, *lines):
    """The mount and the override for a stand-in that first runs these shell lines, when it serves."""
    python = folder / "wrapper" / "python"
    python.parent.mkdir()
    real = stand_in.removeprefix("engine.python=")
    python.write_text(
        f'#!/bin/sh\nif [ "$1" = -m ]; then {" && ".join(lines)} || exit 9; fi\nexec {real} "$@"\n'
    )
    python.chmod(0o755)
    return f"{python.parent}:{python.parent}:ro", f"engine.python={python}"


def errors_of(run):
    return {
        one["code"]: f"{one['message']} {one['fix']}" for one in run["findings"] if one["severity"] == "error"
    }


def test_an_engine_answers_and_its_files_are_the_users(cli, podman, stand_in, llama, tmp_path):
    repository = tmp_path / "a hub, with: signs" / "models--a--b"
    snapshot, cache = repository / "snapshots" / "0f", tmp_path / "cache" / "vllm"
    for folder in (snapshot, repository / "blobs", cache):
        folder.mkdir(parents=True)
    (repository / "blobs" / "1a").write_text(json.dumps(llama))
    (snapshot / "config.json").symlink_to("../../blobs/1a")
    os.chown(cache, USER, USER)
    mount, python = wrapped(
        stand_in,
        tmp_path,
        'test "$container" = podman -a "$HF_HUB_OFFLINE" = 1 -a -z "$UNRELATED"',
        f"grep -q llama '{snapshot}/config.json'",
        f"! touch '{snapshot}/new'",
        'touch "$VLLM_CACHE_ROOT/compiled" made-inside',
    )
    cli.env["UNRELATED"] = "1"
    model = (
        "model=hf",
        f"model.path='{snapshot}'",
        "+engine.args.load-format=dummy",
        "platform.memory_gib=999",
    )
    output = ("--output", tmp_path / "runs" / 'é, "b": c')
    (run,) = cli.runs(
        *model, "platform=cpu", *podman.overrides(stand_in, mount), python, *output, "--prompt", "hi"
    )
    assert run["status"] == "succeeded" and run["outputs"]
    assert run["versions"]["vllm"] == "0.30.0"
    assert (Path(run["dir"]) / "made-inside").exists()
    assert (cache / "compiled").stat().st_uid == USER
    assert not podman.containers()


def test_a_sweeps_pictures_reach_each_points_folder(cli, podman, stand_in):
    runs = cli.runs("-m", *FLUX, *podman.overrides(stand_in), "image.seed=1,2")
    assert [Path(run["outputs"][0]).parent.parent for run in runs] == [Path(run["dir"]) for run in runs]
    assert all(Path(run["outputs"][0]).stat().st_size for run in runs)


def test_a_container_gets_the_rows_and_the_media(cli, podman, stand_in):
    for name, shade in (("all.png", 1), ("own.png", 2)):
        Image.new("L", (16, 16), shade).save(cli.folder / name)
    (cli.folder / "rows.csv").write_text("prompt,media\na,\nb,own.png\n")
    words = (*FLUX, "model=flux-kontext", "--media=all.png", "--prompt-file=rows.csv")
    (run,) = cli.runs(*(word for word in words if word != "model=flux"), *podman.overrides(stand_in))
    assert [Image.open(path).getpixel((0, 0)) for path in run["outputs"]] == [1, 2]


def test_no_command_holds_the_key_and_no_container_outlives_a_killed_launcher(cli, podman, stand_in):
    cli.env["VLLM_API_KEY"] = KEY
    launcher = cli.start(*LLM, *podman.overrides(stand_in), f"serve.port={free_port()}")
    cli.wait_for("http://127.0.0.1")
    (container,) = podman.containers()
    assert KEY not in podman("inspect", container)
    assert cli.process_named("server.py").environ()["VLLM_API_KEY"] == KEY
    assert not [one for one in cli.engine_processes() if KEY in " ".join(one.cmdline())]
    launcher.send_signal(signal.SIGKILL)
    until(lambda: not podman.containers(), 60)


@pytest.mark.parametrize(
    ("override", "code", "words"),
    [
        ("engine.image=localhost/absent:1", "container-image", "podman pull localhost/absent:1"),
        ("engine.python=/no/python", "interpreter-unusable", "/no/python in the image"),
        ("engine.python=/usr/bin/true", "interpreter-unusable", "in the image"),
        ("container.mounts=[/no/such/folder:/data]", "container-mount", "/no/such/folder"),
        ("model.path=/no/such/model", "model-unloadable", "/no/such/model"),
    ],
)
def test_what_is_missing_is_refused_before_anything_starts(cli, podman, stand_in, override, code, words):
    (run,) = cli.runs(*LLM, *podman.overrides(stand_in), override, "--prompt", "hi", status=3)
    assert list(errors_of(run)) == [code] and words in errors_of(run)[code]
    assert not (cli.folder / "runs").exists()


def test_the_runtime_that_holds_the_image_is_taken_and_a_path_in_the_image_passes(cli, podman, stand_in):
    words = [word for word in podman.overrides(stand_in) if not word.startswith("container.runtime")]
    (run,) = cli.runs(
        *LLM, *words, "+engine.args.chat-template=/etc/only-in-the-image.jinja", "--prompt", "hi"
    )
    assert run["status"] == "succeeded" and run["plan"]["processes"][0]["argv"][0] == "podman"


def test_a_model_under_a_mount_is_read_from_its_source(cli, podman, stand_in, llama, tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "config.json").write_text(json.dumps(llama))
    words = ("model=hf", "model.path=/m", "platform=cpu", *podman.overrides(stand_in, "weights:/m:ro"))
    (run,) = cli.runs(*words, "--prompt", "hi", status=3)
    assert f"{tmp_path}/weights" in errors_of(run)["model-unloadable"]


def test_podman_without_the_toolkit_is_refused(cli, podman, stand_in, tool):
    tool("nvidia-smi", "0, GPU-a, 81559, 81000, 570.86, NVIDIA H100 80GB HBM3, 9.0\n")
    cli.env["PATH"] = os.environ["PATH"]
    (run,) = cli.runs(
        "model=smollm2", "platform=cuda", *podman.overrides(stand_in), "--prompt", "hi", status=3
    )
    assert list(errors_of(run)) == ["container-gpus"]


def test_the_doctor_reads_the_image(cli, podman, stand_in):
    said = cli("doctor", "platform=cpu", *podman.overrides(stand_in)).stdout
    assert f"python in {IMAGE}" in said and "vllm 0.30.0" in said and "accepts" in said
    absent = cli("doctor", "platform=cpu", *podman.overrides(stand_in), "engine.image=absent:1", status=1)
    assert "podman pull absent:1" in absent.stdout


def deep_check(podman, stand_in, folder, fault):
    """The toy engine takes its fault from the launch's variables, and writes where only the image can."""
    toy = (f"+env.TOY_FAULT={fault}", "+env.TOY_NOTES=/root/toy-notes")
    (folder / "m").mkdir()
    (folder / "m" / "config.json").write_text(json.dumps(MODELS["llama"]))
    where = ("model=hf", "model.path=/m", *podman.overrides(stand_in, "m:/m"))
    return (*where, "platform=cuda", "platform.device=H100", *toy, "--dry-run", "--deep")


def test_the_deep_check_runs_in_the_image(cli, podman, stand_in, tmp_path):
    (run,) = cli.runs(*deep_check(podman, stand_in, tmp_path, "none"))
    assert (run["engine_check"]["status"], run["engine_check"]["engine"]) == ("passed", "vllm 0.30.0")
    assert not podman.containers()


def test_no_container_outlives_a_deep_check_that_is_killed(cli, podman, stand_in, tmp_path):
    launcher = cli.start(*deep_check(podman, stand_in, tmp_path, "hang"))
    until(lambda: any("deep_worker" in podman_processes(podman, one) for one in podman.containers()))
    launcher.send_signal(signal.SIGKILL)
    until(lambda: not podman.containers(), 60)


def podman_processes(podman, container):
    with suppress(AssertionError):  # it has not started, or has just ended
        return podman("top", container, "args")
    return ""


def test_an_image_on_ssh_hosts(cli, podman, stand_in):
    with ssh_hosts() as hosts:
        for name in NAMES[:2]:
            hosts.profile(
                name, "".join(f"export {name}={value}\n" for name, value in podman.settings.items())
            )
        words = (*FLUX, *hosts.overrides(*NAMES[:2]), *podman.overrides(stand_in), "parallel.ulysses=2")
        (run,) = cli.runs(*words, f"cluster.port={free_port()}")
        assert Path(run["outputs"][0]).stat().st_size
        assert (hosts.home(NAMES[1]) / ".cache" / "huggingface").is_dir()
        (run,) = cli.runs(*words, "engine.image=absent:1", status=3)
        assert f"{NAMES[1]} podman pull absent:1" in errors_of(run)["container-image"]


def test_the_deep_check_and_the_doctor_run_on_an_ssh_host(cli, stand_in, tmp_path):
    with ssh_hosts() as hosts:
        hosts.profile(NAMES[0], f"echo Welcome; export TOY_NOTES={hosts.home(NAMES[0])}/notes")
        where = (*hosts.overrides(NAMES[0]), stand_in)
        (run,) = cli.runs("model=smollm2", "platform=cuda", *where, "--dry-run", "--deep")
        assert run["engine_check"]["status"] == "passed" and (hosts.home(NAMES[0]) / "notes").exists()
        assert not hosts.temporary_files()
        said = cli("doctor", "platform=cpu", *hosts.overrides(NAMES[0], "down"), stand_in, status=1).stdout
        assert f"python on {NAMES[0]}" in said and "vllm 0.30.0" in said and "ssh-unreachable" in said


def test_prefill_decode_and_the_router_each_run_in_a_container(cli, podman, stand_in):
    (run,) = cli.runs(*LLM, *podman.overrides(stand_in), "roles.decode.replicas=1", "--prompt", "hi")
    assert run["status"] == "succeeded"
    assert [process["argv"][0] for process in run["plan"]["processes"]] == ["podman"] * 3
