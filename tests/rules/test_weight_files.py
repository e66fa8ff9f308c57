import io
import zipfile

import pytest
from helpers import check, codes, dry, finding
from weight_files import INDEX, POINTER, WHOLE, shard, sharded, write

from launcher import api
from launcher.core.call import one_call
from launcher.facts import downloads, headers, hub

pytestmark = pytest.mark.usefixtures("own_cache")
CODE = "model-unloadable"
SINGLE, DIFFUSERS = "model.safetensors", "diffusion_pytorch_model"
GIB = 2**30
PINNED = "platform=cuda versions.vllm=0.30.0"


def archive():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr("archive/data.pkl", bytes(500))
    return data.getvalue()


def said(judgement, code=CODE):
    return [(one.severity, one.message) for one in judgement.findings if one.code == code]


def severities(judgement, code=CODE):
    return [severity for severity, _ in said(judgement, code)]


@pytest.fixture
def folder(tmp_path, llama):
    return lambda files: write(tmp_path / "模型", {"config.json": llama} | files)


def launch_of(path, more=""):
    return f"model=hf model.path={path} platform=cuda {more}"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (sharded() | {shard(2): None}, f"lacks 1 of its 2 weight files: {shard(2)}"),
        (sharded(3) | {shard(2, 3): None, INDEX: None}, f"lacks 1 of its 3 weight files: {shard(2, 3)}"),
        (sharded(5) | {shard(4, 5): WHOLE[:-1]}, f"{shard(4, 5)} is cut short: it lacks 1 bytes"),
        (sharded() | {shard(1): POINTER, shard(2): POINTER}, "Git LFS pointer"),
        (sharded() | {INDEX: b'{"weight_map": {'}, "not valid JSON"),
        (sharded() | {shard(2): None, f"{shard(2)}.incomplete": b"x"}, "download is unfinished"),
        ({".cache/huggingface/download/abc.123.incomplete": b"x"}, "download is unfinished"),
        ({f"._____temp/{SINGLE}": b"x"}, "download is unfinished"),
        ({SINGLE: WHOLE[:20]}, "ends inside its header"),
        ({SINGLE: WHOLE + WHOLE}, "longer than its header says"),
        ({SINGLE: WHOLE, shard(1): WHOLE, shard(2): POINTER}, "Git LFS pointer"),
        ({SINGLE: b""}, "is empty"),
        ({SINGLE: bytes(5000)}, "no valid safetensors header"),
        ({SINGLE: b"<!doctype html><title>403</title>"}, "no valid safetensors header"),
        ({SINGLE: POINTER, "pytorch_model.bin": archive()}, "Git LFS pointer"),
        ({"pytorch_model.bin": archive()[:-30]}, "is cut short"),
        (sharded() | {"consolidated.safetensors": POINTER}, "consolidated.safetensors is a Git LFS pointer"),
    ],
)
def test_a_broken_checkpoint_is_refused_in_every_mode(folder, files, cause):
    path = folder(files)
    for judgement in (dry(launch_of(path)), dry(launch_of(path), "run"), check(f"vllm serve {path}", PINNED)):
        ((severity, message),) = said(judgement)
        assert severity == "error"
        assert cause in message


@pytest.mark.parametrize(
    ("files", "more"),
    [
        (sharded() | {"pytorch_model.bin": POINTER, "original/consolidated.00.pth": POINTER}, ""),
        (sharded() | {"left-over.safetensors": WHOLE[:30], f"{shard(1)}.incomplete": b"x"}, ""),
        ({SINGLE: WHOLE, f"._{SINGLE}": b"from a Mac"}, ""),
        ({shard(n): WHOLE for n in range(3)}, ""),
        ({"pytorch_model.bin": archive(), "training_args.bin": POINTER, INDEX: sharded()[INDEX]}, ""),
        ({INDEX: {"weight_map": {"w": "below/a.safetensors"}}, "below/a.safetensors": WHOLE}, ""),
        (sharded() | {shard(1): POINTER, "consolidated.safetensors": WHOLE}, ""),
        (sharded() | {"consolidated.safetensors": POINTER}, "versions.vllm=0.11.0"),
        (sharded() | {"consolidated.safetensors": POINTER}, "+engine.args.load-format=safetensors"),
        ({SINGLE: POINTER}, "+engine.args.load-format=dummy"),
        ({SINGLE: POINTER}, "rehearse=true"),
        ({SINGLE: POINTER}, "scheduler=kubernetes"),
    ],
)
def test_files_that_the_engine_does_not_read_do_not_count(folder, files, more):
    assert not said(dry(launch_of(folder(files), more)))


def test_a_load_format_needs_its_own_files(folder):
    assert CODE in codes(dry(launch_of(folder(sharded()), "+engine.args.load-format=mistral")))


def test_a_folder_of_configs_refuses_only_a_run(folder):
    launch = launch_of(folder({INDEX: sharded()[INDEX]}))
    assert (severities(dry(launch)), severities(dry(launch, "run"))) == (["note"], ["error"])


def test_a_copied_snapshot_has_links_to_nothing(folder):
    (folder({}) / SINGLE).symlink_to("../../blobs/abc")
    assert "link to a file that is gone" in finding(dry(launch_of(folder({}))), CODE).message


def test_a_file_that_aria2_still_fills_is_a_warning(folder):
    assert severities(dry(launch_of(folder({SINGLE: WHOLE, f"{SINGLE}.aria2": b"x"})))) == ["warning"]


def test_early_releases_do_without_a_shard_that_they_do_not_use(folder):
    places = {"model.layers.31.weight": shard(1), "model.layers.32.weight": shard(2)}
    path = folder({INDEX: {"weight_map": places}, shard(1): WHOLE})
    assert severities(dry(launch_of(path, "versions.vllm=0.20.0"))) == ["warning"]
    assert severities(dry(launch_of(path, "versions.vllm=0.30.0"))) == ["error"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("nvidia-smi\ncd {path}/..\nvllm serve ./模型", ["error"]),
        ("docker run --gpus all -v {path}:/m vllm/vllm-openai:v0.30.0 --model /m", ["error"]),
        ("git -C {path} lfs pull\nvllm serve {path}", ["warning"]),
        ("srun vllm serve {path}", ["warning"]),
        ("ssh node vllm serve {path}", []),
        ("docker run --gpus all vllm/vllm-openai:v0.30.0 --model {path}", []),
    ],
)
def test_a_script_is_refused_only_for_files_that_it_will_meet(folder, script, expected):
    assert severities(check(script.format(path=folder({SINGLE: POINTER})), PINNED)) == expected


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, None),
        ({f"vae/{DIFFUSERS}.fp16.safetensors": POINTER, f"vae/{DIFFUSERS}.bin": POINTER}, None),
        ({f"vae/{DIFFUSERS}.safetensors": None, f"vae/{DIFFUSERS}.fp16.safetensors": WHOLE}, None),
        ({"flux1-dev.safetensors": POINTER, f"text_encoder_3/{SINGLE}": POINTER}, None),
        ({f"vae/{DIFFUSERS}.safetensors": POINTER, f"vae/{DIFFUSERS}.fp16.safetensors": WHOLE}, "LFS"),
        ({f"vae/{DIFFUSERS}.safetensors": None}, "lacks its vae folder"),
        ({f"transformer/{shard(2, 2, DIFFUSERS)}": None}, "transformer lacks 1 of its 2"),
        ({f"text_encoder/{SINGLE}": WHOLE[:-9]}, "cut short"),
    ],
)
@pytest.mark.parametrize("backend", ["diffusers", "xdit", "vllm-omni"])
def test_each_component_of_a_pipeline_needs_one_whole_set(tmp_path, changes, cause, backend):
    index = {name: ["diffusers", "X"] for name in ("scheduler", "text_encoder", "transformer", "vae")}
    files = {f"transformer/{name}": content for name, content in sharded(2, DIFFUSERS).items()} | {
        "model_index.json": index | {"_class_name": "FluxPipeline", "text_encoder_3": [None, None]},
        f"text_encoder/{SINGLE}": WHOLE,
        f"vae/{DIFFUSERS}.safetensors": WHOLE,
    }
    path = write(tmp_path / "flux", files | changes)
    found = said(dry(f"model=flux model.path={path} platform=cuda backend={backend}"))
    assert [(severity, cause in message) for severity, message in found] == [("error", True)] * bool(cause)


@pytest.fixture
def cached(tmp_path, llama):
    def fill(files, hub_id="own/model"):
        repository = tmp_path / f"hf/hub/models--{hub_id.replace('/', '--')}"
        write(repository / "snapshots/abc", {"config.json": llama} | files)
        write(repository, {"refs/main": b"abc", "blobs/123.incomplete": b"x"})
        return launch_of(hub_id)

    return fill


@pytest.fixture
def online(monkeypatch):
    """A hub whose list of files the test fills in, and a disk with 100 GiB free."""
    files = []
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setattr(hub, "fetch_listing", lambda *_: {"files": files} if files else "it is away")
    monkeypatch.setattr(downloads, "free_bytes", lambda _: 100 * GIB)
    return lambda sizes: files.extend({"path": name, "size": gib * GIB} for name, gib in sizes.items())


@pytest.mark.parametrize("hub_id", ["own/model", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_half_a_download_is_refused_only_offline(cached, request, hub_id):
    launch = cached(sharded() | {shard(2): None}, hub_id)
    ((severity, message),) = said(dry(launch))
    assert severity == "error"
    assert "unfinished" in message
    assert "switched off" in message
    request.getfixturevalue("online")
    assert not said(dry(launch))


def test_a_damaged_file_in_the_cache_is_not_fetched_again(cached, online):
    assert severities(dry(cached({SINGLE: WHOLE[:-1]}))) == ["warning"]


def test_modelscopes_cache_is_read_too(tmp_path, llama):
    write(tmp_path / "models/own/model", sharded() | {"config.json": llama, shard(1): None})
    more = f"+env.VLLM_USE_MODELSCOPE=1 +env.MODELSCOPE_CACHE={tmp_path}"
    assert CODE in codes(dry(launch_of("own/model", more)))


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({shard(1): 60, shard(2): 60}, ["error"]),
        ({SINGLE: 90, "pytorch_model.bin": 180, "consolidated.safetensors": 90, "original/a.pth": 90}, []),
        (
            {"model_index.json": 0, f"transformer/{DIFFUSERS}.safetensors": 60, f"text_encoder/{SINGLE}": 60},
            ["error"],
        ),
        (
            {"model_index.json": 0, f"transformer/{DIFFUSERS}.safetensors": 60, "flux1-dev.safetensors": 60},
            [],
        ),
        ({}, ["note"]),
    ],
)
def test_what_must_be_fetched_must_fit_the_disk(online, sizes, expected):
    online(sizes)
    launch = "model=smollm2 platform=cuda"
    assert severities(dry(launch, "run"), "disk-space") == expected
    assert not said(dry(launch), "disk-space")
    assert not said(dry(launch, "run", rehearse=True), "disk-space")


@pytest.mark.parametrize(("gib", "expected"), [(90, []), (150, ["warning"]), (250, ["error"])])
def test_without_the_hubs_list_the_index_gives_a_rough_size(cached, online, gib, expected):
    assert severities(dry(cached(sharded(size=gib * GIB) | {shard(2): None})), "disk-space") == expected


def test_what_is_already_fetched_needs_no_room(cached, online, tmp_path):
    online({shard(1): 60, shard(2): 60})
    launch = cached(sharded() | {shard(2): None})
    with (tmp_path / "hf/hub/models--own--model/blobs/123.incomplete").open("wb") as file:
        file.truncate(30 * GIB)
    assert not said(dry(launch), "disk-space")


def test_a_sweep_reads_each_header_once(folder, monkeypatch):
    path, read, damage = folder(sharded(6)), [], headers._damage
    monkeypatch.setattr(
        headers, "_damage", lambda file, suffix: read.append(file.name) or damage(file, suffix)
    )
    with one_call():
        for tp in (1, 2, 3):
            api.plan(*launch_of(path, f"parallel.tp={tp}").split())
    assert len(read) == 6


def test_a_header_is_whole_exactly_where_safetensors_opens_it(tmp_path):
    safetensors = pytest.importorskip("safetensors")
    for length in (*range(0, 130, 7), len(WHOLE) - 1, len(WHOLE), len(WHOLE) + 1):
        (path := tmp_path / f"{length}.safetensors").write_bytes((WHOLE + b"\0")[:length])
        try:
            opens = bool(safetensors.deserialize(path.read_bytes()))
        except safetensors.SafetensorError:
            opens = False
        assert opens == (headers.file_fault(path) is None) == (length == len(WHOLE))
