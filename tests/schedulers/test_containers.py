"""The words that a plan gives Docker and Podman. tests/engines/test_containers.py runs a real Podman."""

import json
import os
import subprocess

import pytest
from helpers import codes, dry, finding

from launcher.core.call import one_call
from launcher.core.tables import WORKERS
from launcher.schedulers.containers.words import by_hand
from launcher.schedulers.dispatch import plan_launch

IMAGE = "vllm/vllm-openai:v0.30.0"
CUDA = ["model=smollm2", "platform=cuda", "platform.device=H100", f"engine.image={IMAGE}"]
NPU = ["model=smollm2", "platform=npu", "engine.image=quay.io/ascend/vllm-ascend:v0.23.0"]
CPU = ["model=smollm2", "platform=cpu", f"engine.image={IMAGE}"]


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Its only program is a docker that notes its calls."""
    for name in list(os.environ):
        if name.startswith(("HF_", "XDG_", "VLLM_", "HUGGING")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {"HOME": tmp_path, "PATH": tmp_path / "bin", "HF_HUB_OFFLINE": 1}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    program(tmp_path, "docker", f'echo "$1" >> {tmp_path}/calls')


def program(folder, name, text):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / "bin" / name).chmod(0o755)


@one_call()
def judged(*words, mode="dry-run"):
    return dry(list(words), mode)


def planned(*words):
    judgement = judged(*words)
    assert not codes(judgement), judgement.findings
    return plan_launch(judgement.launch).processes


def mounts(process):
    return [word.removeprefix("--volume=") for word in process.site.container if word.startswith("--volume=")]


def listed(key, *items):
    return f"{key}={json.dumps(items)}"


def test_a_dry_run_takes_the_tag_and_neither_asks_nor_makes_anything(tmp_path):
    judgement = judged(*CUDA, "engine.image=vllm/vllm-openai:v0.11.2", "engine.python=python3.12")
    (process,) = plan_launch(judgement.launch).processes
    assert str(judgement.launch.versions.stated("vllm")) == "0.11.2"
    assert process.argv[0] == "python3.12" and "container-image" in codes(judgement, "note")
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]


@pytest.mark.parametrize(
    ("more", "words", "inside"),
    [
        ([], ["--gpus", '"device=5,2,7"'], "1,0,2"),
        (["container.runtime=podman"], ["--device=nvidia.com/gpu=5", "--device=nvidia.com/gpu=7"], "1,0,2"),
        (["container.options=[--privileged]"], ["--gpus", "all"], "5,2,7"),
    ],
)
def test_gpus_keep_their_order_under_the_containers_numbers(more, words, inside):
    (process,) = planned(*CUDA, "parallel.tp=3", "+env.CUDA_VISIBLE_DEVICES='5,2,7'", *more)
    assert set(words) <= set(process.site.container) and process.env["CUDA_VISIBLE_DEVICES"] == inside


def test_replicas_get_their_own_gpus_and_a_pair_sees_all():
    _, second, router = planned(*CUDA, "serve.replicas=2")
    assert '"device=1"' in second.site.container and second.env["CUDA_VISIBLE_DEVICES"] == "0"
    assert router.site.container[-1] == IMAGE and "--gpus" not in router.site.container
    _, decode, router = planned(*CUDA, "roles.decode.engine.image=other:1", "router.python=/opt/r/python")
    assert {"all", "--pid=host", "other:1"} <= set(decode.site.container) and "--init" not in decode.command
    assert decode.env["CUDA_VISIBLE_DEVICES"] == "1" and not router.site.container


def test_ascend_gets_its_nodes_driver_and_cann():
    own = listed("container.mounts", "/my/dcmi:/usr/local/dcmi")
    (process,) = planned(*NPU, "+env.ASCEND_RT_VISIBLE_DEVICES=6", own)
    nodes = [word.removeprefix("--device=/dev/") for word in process.command if word.startswith("--device=")]
    assert nodes == ["davinci6", "davinci_manager", "devmm_svm", "hisi_hdc"]
    assert process.env["ASCEND_RT_VISIBLE_DEVICES"] == "0" and "set_env.sh" in process.site.container[-2]
    assert "/usr/local/Ascend/driver:/usr/local/Ascend/driver:ro" in mounts(process)
    assert [one for one in mounts(process) if "dcmi" in one] == ["/my/dcmi:/usr/local/dcmi"]


def test_named_files_are_mounted_but_never_the_machines_programs(tmp_path):
    (tmp_path / "t.jinja").write_text("{{ messages }}")
    flags = ("+engine.args.chat-template=t.jinja", "+engine.args.download-dir=fetched")
    (process,) = planned(
        *CPU, *flags, "+env.CUDA_HOME=/usr/lib", "+env.TMPDIR=/tmp", "+env.X_DIR=/opt/absent"
    )
    written = [f"{tmp_path}/{name}" for name in (".cache/huggingface", ".cache/vllm", "fetched")]
    read = [f"{tmp_path}/t.jinja", WORKERS]
    assert set(mounts(process)) == {*(f"{p}:{p}" for p in written), *(f"{p}:{p}:ro" for p in read)}
    assert set(process.site.owned) == {"@FOLDER@", *written}


def test_a_cache_that_links_to_another_disk_brings_that_along(tmp_path, monkeypatch):
    for name in ("hf", "disk"):
        (tmp_path / name).mkdir()
    (tmp_path / "hf" / "hub").symlink_to(tmp_path / "disk")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    (process,) = planned(*CPU)
    assert process.env["HF_HOME"] == f"{tmp_path}/hf" and f"{tmp_path}/disk:{tmp_path}/disk" in mounts(
        process
    )


def test_the_users_mount_of_a_cache_stands():
    (process,) = planned(*CPU, listed("container.mounts", "/srv/hf:/root/.cache/huggingface"))
    assert "HF_HOME" not in process.env and "/root/.cache/huggingface" in process.site.owned


def test_a_proxys_password_and_a_token_are_in_no_word(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:hunter2hunter2@127.0.0.1:9")
    monkeypatch.setenv("HF_TOKEN", "hf_" + "a" * 20)
    (process,) = planned(*CPU)
    assert "--env=https_proxy" in process.command and "--env=HF_TOKEN" not in process.site.container
    assert "hunter2" not in str(process)


def test_an_option_replaces_the_default_that_it_names():
    (process,) = planned(*CPU, listed("container.options", "--shm-size=8g", "-u", "7"))
    assert not {"--ipc=host", "--user=0:0"} & set(process.command)


def test_the_printed_command_hands_its_variables_and_folder_to_the_container(tmp_path):
    (process,) = planned(*CUDA)
    program(tmp_path, "docker", 'printf "%s\\n" "$@"')
    words = subprocess.check_output(by_hand(process), shell=True, text=True).splitlines()
    assert {"--env=CUDA_VISIBLE_DEVICES", f"--workdir={tmp_path}", '"device=0"'} <= set(words)
    assert words[-len(process.argv) :] == list(process.argv) and "@" not in "".join(words)


def test_on_ssh_hosts_nothing_of_this_machine_is_mounted(tmp_path):
    hosts = ("scheduler=ssh", "cluster.hosts=[a]", listed("container.mounts", "~/m:/m"))
    (process,) = planned(*CPU, *hosts)
    assert process.site.host == "a" and "~/m:/m" in mounts(process)
    assert str(tmp_path) not in str(process) and "@FOLDER@" not in str(process)


@pytest.mark.parametrize(
    ("word", "code"),
    [
        ("engine.image=--privileged", "container-image"),
        ("engine.image='a b'", "container-image"),
        ("container.runtime=apptainer", "container-runtime"),
        *(
            (listed("container.mounts", *texts), "container-mount")
            for texts in (["/a"], [":/a"], ["/a:/"], ["/a:b:/c:ro"], ["/a:/b:fast"], ["/a:/c", "/b:/c/"])
        ),
        *(
            (listed("container.options", text), "container-options")
            for text in ("-itd", "--name=mine", "--memory 8g", "another/image")
        ),
    ],
)
def test_bad_input_is_refused(word, code):
    assert codes(judged(*CPU, word)) == {code}
    assert code in codes(judged(*CPU, word, "workload=generate", mode="run"))


def test_the_runtime_that_got_furthest_is_named(tmp_path):
    program(tmp_path, "docker", "echo Cannot connect to the Docker daemon >&2; exit 1")
    assert "Cannot connect" in finding(judged(*CPU, mode="run"), "container-runtime").message
    program(tmp_path, "podman", "echo 'Error: x: image not known' >&2; exit 125")
    assert finding(judged(*CPU, mode="run"), "container-image").fix == f"Run: podman pull {IMAGE}"


def test_a_path_that_may_be_in_the_image_passes_a_dry_run():
    assert not codes(judged(*CPU, "model.path=/models/m", "+engine.args.chat-template=/usr/share/t.jinja"))
