import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import check, codes, dry, finding
from hypothesis import given
from hypothesis import strategies as st
from weight_files import write

from launcher.backends.vllm.context import allowed_context
from launcher.core.errors import UsageError
from launcher.core.spec import Engine, Model, PlatformSpec, RunSpec
from launcher.core.tables import TABLES, table
from launcher.facts import hub
from launcher.facts.language import language_shape
from launcher.facts.models import find_model

pytestmark = pytest.mark.usefixtures("own_cache")


def facts(path, platform="cuda", engine=None, **fields):
    return find_model(
        RunSpec(Model(path=str(path), **fields), PlatformSpec(platform), engine=engine or Engine())
    )


def safetensors(dtype, size, count):
    header = json.dumps({"w": {"dtype": dtype, "shape": [count], "data_offsets": [0, count * size]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(count * size)


@pytest.fixture
def pipeline(tmp_path):
    index = {
        "_class_name": "FluxPipeline",
        "transformer": ["diffusers", "X"],
        "vae": ["diffusers", "Y"],
        "text_encoder_3": [None, None],
    }
    config = {
        "_class_name": "FluxTransformer2DModel",
        "num_attention_heads": 4,
        "attention_head_dim": 8,
        "num_layers": 1,
    }
    files = {
        "model_index.json": index,
        "transformer/config.json": config,
        "transformer/diffusion_pytorch_model.safetensors": safetensors("F32", 4, 2**19),
        "transformer/diffusion_pytorch_model.fp16.safetensors": safetensors("F16", 2, 2**19),
        "vae/diffusion_pytorch_model.safetensors": safetensors("BF16", 2, 2**18),
    }
    return write(tmp_path / "pipeline", files)


@pytest.fixture
def mock_hub(monkeypatch):
    """Files by path. A number is a status, and an Event holds the answer back."""
    files, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            answer = files.get(self.path, 404)
            if isinstance(answer, threading.Event):
                answer.wait(30)
                return
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setattr(hub, "DEADLINE_SECONDS", 30)
        yield files, asked
        server.shutdown()
    hub._fetch.cache_clear()
    hub._silent_hubs.cache_clear()


def test_every_shipped_id_has_a_shape_and_every_file_an_id():
    index = table("models/index")
    assert set(index) == {path.stem for path in (TABLES / "models").glob("*.json")}
    for hub_id in (one for ids in index.values() for one in ids):
        found = facts(hub_id)
        assert (found.language or found.diffusion).heads
        assert not found.notes


def test_the_shapes_of_the_shipped_models():
    r1, omni = facts("deepseek-ai/DeepSeek-R1").language, facts("Qwen/Qwen3-Omni-30B-A3B-Instruct")
    assert (r1.mla, r1.experts.layers, r1.experts.shared_width, r1.quantization.block) == (
        True,
        58,
        2048,
        (128, 128),
    )
    assert (omni.language.vision.heads, omni.language.audio.heads, omni.stages["talker"].kv_heads) == (
        16,
        20,
        2,
    )
    assert facts("stabilityai/stable-diffusion-3.5-large").diffusion.heads == 38


def test_a_partial_config_is_not_filled_in():
    shape = language_shape(
        {"text_config": {"model_type": "gemma3_text", "hidden_size": 3840, "num_attention_heads": 16}}
    )
    assert (shape.kv_heads, shape.head_dim, shape.layers, shape.context) == (None,) * 4


def test_kinds_of_layers(llama):
    assert language_shape(llama | {"layer_types": ["linear_attention", "full_attention"]}).hybrid
    assert not language_shape(llama | {"layer_types": ["sliding_attention", "full_attention"]}).hybrid
    assert language_shape(llama | {"kv_lora_rank": 512, "index_topk": 2048}).sparse_mla
    assert language_shape(llama | {"sliding_window": 4096}).sliding_window == 4096
    assert (
        language_shape(llama | {"sliding_window": 4096, "use_sliding_window": False}).sliding_window is None
    )


@pytest.mark.parametrize(
    ("rope", "before", "after"),
    [
        ({"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}, 131072, 40960),
        ({"type": "linear", "factor": 2.0}, 81920, 81920),
        ({"rope_type": "llama3", "factor": 8}, 40960, 40960),
    ],
)
def test_rope_scaling_follows_the_release(model, llama, rope, before, after):
    overrides = model(llama | {"max_position_embeddings": 40960, "rope_scaling": rope})
    for version, expected in (("0.23.0", before), ("0.30.0", after)):
        launch = dry(f"{overrides} platform=cuda versions.vllm={version}").launch
        assert allowed_context(launch, launch.language) == expected
        assert launch.language.context == before


def test_hf_overrides_reach_a_nested_config(tmp_path, llama):
    folder = write(tmp_path, {"config.json": {"text_config": llama}})
    engine = Engine(args={"hf-overrides": {"text_config": {"num_hidden_layers": 2}}})
    assert (facts(folder, engine=engine).language.layers, facts(folder).language.layers) == (2, 32)


def test_where_quantisation_is_told(tmp_path, llama):
    files = {"config.json": llama, "model.safetensors": b"x"}
    slim = write(
        tmp_path / "a", files | {"quant_model_description.json": {"n": "FLOAT", "w": "W4A8_DYNAMIC"}}
    )
    opt = write(tmp_path / "b", files | {"hf_quant_config.json": {"quantization": {"quant_algo": "NVFP4"}}})
    found = [
        facts(slim, "npu"),
        facts(opt),
        facts("vllm-ascend/DeepSeek-R1-W8A8", "npu"),
        facts("Qwen/Qwen2.5-VL-7B-Instruct", engine=Engine(quantization="fp8")),
    ]
    assert [(q.method, q.bits, q.origin) for q in (one.language.quantization for one in found)] == [
        ("ascend", 4, "modelslim"),
        ("modelopt_fp4", 4, "config"),
        ("ascend", 8, "name"),
        ("fp8", 8, "flag"),
    ]
    assert facts(write(tmp_path / "w8a8-trial", files), "npu").language.quantization is None


def test_a_config_saved_on_windows_reads_the_same(tmp_path, llama):
    text = json.dumps(llama | {"note": "模型"}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    write(
        tmp_path, {"bom.json": text.encode("utf-8-sig"), "wide.json": text.encode("utf-16"), "list.json": []}
    )
    assert facts("a/b", config=str(tmp_path / "bom.json")).language.heads == 32
    for name, cause in (
        ("wide.json", "not UTF-8"),
        ("list.json", "one JSON object"),
        ("none.json", "cannot read"),
    ):
        with pytest.raises(UsageError, match=cause):
            facts("a/b", config=str(tmp_path / name))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2**70)
    | st.integers(0, 9)
    | st.floats()
    | st.text("Ea*-", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["factor", "type", "weights", "quant_method", "bits", "depth"]), inner
        )
    ),
    max_leaves=4,
)
KEYS = (
    "architectures model_type text_config vision_config num_hidden_layers hidden_size num_attention_heads "
    "num_key_value_heads head_dim num_experts num_experts_per_tok moe_layer_freq kv_lora_rank layer_types "
    "sliding_window rope_scaling quantization_config hybrid_override_pattern max_position_embeddings "
    "vocab_size num_kv_shared_layers"
)


def test_no_config_crashes_the_estimate(model, llama):
    @given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=5))
    def estimate(changes):
        memory = dry(f"{model(llama | changes)} platform=cuda parallel=tp2").launch.memory
        assert memory is None or 0 <= memory.weights_gib <= memory.total_gib

    estimate()


def test_a_pipeline_folder_is_measured_at_16_bits_and_once(pipeline):
    found = facts(pipeline)
    assert (found.family, found.diffusion.heads) == ("flux", 4)
    assert found.diffusion.weights_gib == pytest.approx({"transformer": 2**-10, "vae": 2**-11}, rel=0.001)
    assert facts("a/b", config=str(pipeline / "model_index.json")).diffusion.heads == 4


def test_only_a_certain_shape_is_assumed():
    assert not facts("/elsewhere/FLUX.1-schnell").guessed
    assert facts("someone/FLUX.1-tuned", family="flux").guessed
    assert facts("/elsewhere/mine", like="deepseek-ai/DeepSeek-R1").language.mla
    for path, family in (
        ("x/sd3-mine", "sd3"),
        ("Qwen/Qwen-Image-9", "qwen-image"),
        ("black-forest-labs/FLUX.2-klein-4B", "flux2"),
    ):
        assert facts(path, family=family).diffusion is None
        assert "were skipped" in facts(path, family=family).notes[0]


def test_the_cache_is_read_by_revision(tmp_path, llama):
    files = {
        "refs/main": b"abc\n",
        "snapshots/abc/config.json": llama,
        "snapshots/def/config.json": llama | {"num_hidden_layers": 3},
    }
    write(tmp_path / "hf/hub/models--own--model", files)
    assert facts("own/model").source == "the Hugging Face cache"
    assert facts("own/model", engine=Engine(args={"revision": "def"})).language.layers == 3


def test_the_hub_is_asked_once_and_with_the_token(mock_hub, llama, monkeypatch):
    files, asked = mock_hub
    files["/own/model/resolve/main/config.json"] = llama
    monkeypatch.setenv("HF_TOKEN", "secret")
    assert [facts("own/model").source for _ in range(2)] == ["the hub"] * 2
    assert asked == [("/own/model/resolve/main/config.json", "Bearer secret")]


def test_the_hub_lists_a_models_files_and_gives_an_adapters_config(mock_hub):
    files, _ = mock_hub
    files["/api/models/own/model/tree/refs%2Fpr%2F1?recursive=true"] = listed = [{"path": "a", "size": 1}]
    files["/own/tuned/resolve/main/adapter_config.json"] = {"r": 64}
    assert hub.fetch_listing("own/model", "refs/pr/1", dict(os.environ)) == {"files": listed}
    assert "adapter-rank" in codes(check("vllm serve /m --enable-lora --lora-modules a=own/tuned"))


def test_the_token_is_the_one_that_the_engine_would_send(mock_hub, monkeypatch, tmp_path):
    _, asked = mock_hub
    (tmp_path / "key").write_text("from-file\n")
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "key"))
    for words in ("", "+env.HF_TOKEN=from-config", "+env.HF_HUB_DISABLE_IMPLICIT_TOKEN=1"):
        dry(f"model=hf model.path=own/model platform=cuda {words}")
    assert [token for _, token in asked[::2]] == ["Bearer from-file", "Bearer from-config", None]


def test_a_config_may_choose_the_hub_and_a_checked_script_may_not(mock_hub):
    _, asked = mock_hub
    mirror = f"HF_ENDPOINT={os.environ['HF_ENDPOINT']}/mirror"
    check(f"{mirror} vllm serve own/model")
    assert asked
    assert not any(path.startswith("/mirror") for path, _ in asked)
    dry(f"model=hf model.path=own/model platform=cuda +env.{mirror}")
    assert asked[-1][0].startswith("/mirror/own/model")


def test_a_modelscope_id_is_looked_up_only_in_its_own_cache(mock_hub, monkeypatch, tmp_path, llama):
    _, asked = mock_hub
    write(tmp_path, {"hf/hub/models--own--model/snapshots/main/config.json": llama})
    monkeypatch.setenv("MODELSCOPE_CACHE", str(write(tmp_path, {"models/own/v1___5/config.json": llama})))
    assert not dry("model=hf model.path=own/model platform=npu +env.VLLM_USE_MODELSCOPE=True").launch.language
    monkeypatch.setenv("VLLM_USE_MODELSCOPE", "1")
    assert dry("model=hf model.path=own/v1.5 platform=npu").launch.model.source == "the ModelScope cache"
    assert "ModelScope" in dry("model=hf model.path=own/other platform=npu").launch.model.notes[0]
    assert not asked


@pytest.mark.parametrize(("dtype", "size"), [("F8_E4M3", 1), ("BF16", 2), ("F32", 4)])
def test_every_component_counts_as_it_is_loaded(pipeline, dtype, size):
    stored = safetensors(dtype, size, 2**20)
    write(
        pipeline, {f"{part}/diffusion_pytorch_model.safetensors": stored for part in ("transformer", "vae")}
    )
    assert facts(pipeline).diffusion.weights_gib == pytest.approx({"transformer": 2**-9, "vae": 2**-9}, 1e-3)


def test_a_quantised_component_keeps_its_size(pipeline):
    files = {
        "vae/config.json": {"quantization_config": {"quant_method": "fp8"}},
        "vae/diffusion_pytorch_model.safetensors": safetensors("F8_E4M3", 1, 2**20),
    }
    shape = facts(write(pipeline, files)).diffusion
    assert (shape.weights_gib["vae"], shape.quantized) == (pytest.approx(2**-10, 1e-3), True)


def test_the_hub_gives_a_transformer_or_a_reason(mock_hub, monkeypatch):
    files, asked = mock_hub
    files["/own/pictures/resolve/main/transformer/config.json"] = json.loads(
        (TABLES / "models/flux.json").read_text()
    )
    files["/own/gated/resolve/main/config.json"] = 401
    assert facts("own/pictures").diffusion.blocks == 57
    assert "gated" in facts("own/gated").notes[0]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in facts("own/other").notes[0]
    assert not any("other" in path for path, _ in asked)


def test_a_silent_hub_is_given_up_on(mock_hub, monkeypatch):
    files, asked = mock_hub
    held = files["/own/slow/resolve/main/config.json"] = threading.Event()
    monkeypatch.setattr(hub, "DEADLINE_SECONDS", 0.3)
    assert "no answer" in facts("own/slow").notes[0]
    assert "no answer" in facts("own/next").notes[0]
    held.set()
    assert not any("next" in path for path, _ in asked)


def test_a_folder_of_another_family_is_refused(pipeline):
    assert (
        "model=flux"
        in finding(dry(f"model=qwen-image model.path={pipeline} platform=cpu"), "model-family").fix
    )
    assert "model-family" in codes(dry(f"model=hf model.path={pipeline} platform=cuda"))
    assert not codes(dry(f"model=flux model.path={pipeline} platform=cpu"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"inner/config.json": {"a": 1}}, "there is one in"),
        ({"config.json": b"{oops"}, "not valid JSON"),
    ],
)
def test_a_folder_without_a_config_is_refused(tmp_path, files, cause):
    found = finding(
        dry(f"model=hf model.path={write(tmp_path / 'm', files)} platform=cuda"), "model-unloadable"
    )
    assert found.severity == "error"
    assert cause in found.message


def test_an_absent_folder_refuses_only_a_run_here():
    launch = "model=flux model.path=/no/such/folder platform=cuda"
    assert "model-unloadable" in codes(dry(launch, "run"))
    assert "model-unloadable" not in codes(dry(launch)) | codes(dry(launch, "run", rehearse=True))


def test_any_pipeline_on_the_hub_is_known_by_its_index_and_its_listing(mock_hub):
    files, _ = mock_hub
    index = {"_class_name": "StableDiffusionXLPipeline", "unet": ["diffusers", "UNet2DConditionModel"]}
    sizes = {"safetensors": 2**31, "fp16.safetensors": 2**30, "bin": 2**31}
    files["/x/any/resolve/main/model_index.json"] = index
    files["/x/any/resolve/main/unet/config.json"] = {"down_block_types": ["DownBlock2D"]}
    files["/api/models/x/any/tree/main?recursive=true"] = [
        {"path": f"unet/diffusion_pytorch_model.{ending}", "size": size} for ending, size in sizes.items()
    ]
    found = facts("x/any", family="pipeline")
    shape = found.diffusion
    assert (found.pipeline, shape.model_class) == ("StableDiffusionXLPipeline", "UNet2DConditionModel")
    assert (shape.denoisers, shape.weights_gib, shape.format_unknown) == (("unet",), {"unet": 2}, True)
