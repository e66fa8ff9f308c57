"""The words for Pyxis and Apptainer. tests/engines/test_slurm_services.py runs them on a real cluster."""

import msgspec
import pytest
from helpers import codes, dry

from launcher.core.errors import RunError
from launcher.facts.slurm_runtime import spelt_for
from launcher.schedulers.dispatch import plan_launch
from launcher.schedulers.slurm.block import shifted
from launcher.schedulers.slurm.nodes import Nodes
from launcher.schedulers.slurm.runtimes import on_this_node, require_mountable

SERVER = "model=smollm2 scheduler=slurm"


def nodes_of(words):
    return msgspec.json.decode(plan_launch(dry(f"{SERVER} {words}").launch).files["nodes.json"], type=Nodes)


@pytest.mark.parametrize(
    ("image", "pyxis", "apptainer"),
    [
        ("vllm/vllm-openai:v1", "vllm/vllm-openai:v1", "docker://vllm/vllm-openai:v1"),
        ("docker.io/vllm/a", "vllm/a", "docker://docker.io/vllm/a"),
        ("nvcr.io#nvidia/a:1", "nvcr.io#nvidia/a:1", "docker://nvcr.io/nvidia/a:1"),
        ("docker://host:5000/a/b:1", "host:5000#a/b:1", "docker://host:5000/a/b:1"),
        ("/images/a.sqsh", "/images/a.sqsh", "/images/a.sqsh"),
    ],
)
def test_an_image_is_spelt_for_its_runtime(image, pyxis, apptainer):
    assert (spelt_for("pyxis", image), spelt_for("apptainer", image)) == (pyxis, apptainer)


def test_an_image_that_one_runtime_reads_chooses_it():
    words = "platform=cuda engine.image=/images/a.sif"
    assert nodes_of(words).processes[0].site.container[0] == "apptainer"
    for other in ("pyxis", "docker"):
        assert "slurm-runtime" in codes(dry(f"{SERVER} {words} container.runtime={other}"))


@pytest.mark.parametrize(
    ("runtime", "word"), [("pyxis", "NVIDIA_VISIBLE_DEVICES=all"), ("apptainer", "--nv")]
)
def test_engines_get_the_gpus_and_the_router_does_not(runtime, word):
    nodes = nodes_of(f"platform=cuda serve.replicas=2 engine.image=a container.runtime={runtime}")
    assert [word in process.site.container for process in nodes.processes] == [True, True, False]


@pytest.mark.parametrize("runtime", ["pyxis", "apptainer"])
def test_a_node_leaves_out_our_mounts_that_it_lacks_and_names_the_users(runtime, tool, tmp_path):
    tool("apptainer", "")
    data = tmp_path / "data"
    nodes = nodes_of(
        f"platform=npu engine.image=a container.runtime={runtime} container.mounts=[{data}:/d:ro]"
    )
    site = nodes.processes[0].site
    assert "/usr/local/Ascend/driver" in str(site.container) and "set_env.sh" in site.container[-2]
    with pytest.raises(RunError, match=f"has no {data}"):
        on_this_node(site, nodes, tmp_path)
    data.mkdir()
    (tmp_path / "sweep").mkdir()
    (tmp_path / "sweep/sweep.json").touch()
    words = " ".join(on_this_node(site, nodes, tmp_path / "sweep/0001").container)
    assert "/etc/hixlep" not in words and "@" not in words.replace('"$@"', "")
    assert ("/d:ro" in words or "/d,ro" in words) and f"{tmp_path}/sweep" in words and "0001" not in words


def test_a_run_folder_stays_text_or_is_refused(tool, tmp_path):
    tool("apptainer", "")
    folder = tmp_path / 'a,"$b'
    pyxis, apptainer = (nodes_of(f"platform=cpu engine.image={one}") for one in ("a#b", "/a.sif"))
    words = on_this_node(apptainer.processes[0].site, msgspec.structs.replace(apptainer, images=()), folder)
    assert f'--mount=type=bind,"src={tmp_path}/a,""$b","dst={tmp_path}/a,""$b"' in words.container
    with pytest.raises(RunError, match="Pyxis cannot mount"):
        require_mountable(pyxis.processes, folder)


@pytest.mark.parametrize(("platform", "first"), [("cuda", 8100), ("npu", 28000)])
def test_a_moved_block_is_the_plan_with_that_first_port(platform, first):
    words = f"platform={platform} platform.nodes=4 platform.devices=2 roles.decode.replicas=1 parallel.dp=4"
    words += f" +engine.args.max-num-batched-tokens={first + 1} +env.NOTE={first + 1}"
    chosen = nodes_of(f"{words} router.first_port={first + 777}")
    assert shifted(nodes_of(words), 777) == list(chosen.processes) and not chosen.moved
