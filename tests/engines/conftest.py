"""The real engines, as installed by scripts/install_engines.py. No accelerator and no download is needed.

- `engines[NAME]`, for a name in that script, is an Engine, with `.python` and `.env`.
- `vllm_judge`, `omni_judge` and `xfuser_judge` ask an engine's own parser and validation about a launch.
- `tiny_model` and `modelless_args` make a real vLLM 0.30 server that needs no weights.
"""

import contextlib
import hashlib
import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

HERE = Path(__file__).parent
RIG = HERE / "rig"
INSTALLED = HERE.parent.parent / ".engines"
# Each takes minutes. Started last, one would leave the other core idle.
LONGEST = {
    "test_lifecycle",
    "test_real_answers",
    "test_rehearsal_faults",
    "test_services",
    "test_two_nodes",
    "test_xdit_worker",
}
TINY_LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "max_position_embeddings": 2048,
    "vocab_size": 258,
    "bos_token_id": 256,
    "eos_token_id": 257,
    "torch_dtype": "bfloat16",
}
TINY_QWEN_IMAGE = {
    "model_index.json": {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.34.0"},
    "transformer/config.json": {"_class_name": "QwenImageTransformer2DModel", "num_attention_heads": 24},
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker(pytest.mark.engines)
    items.sort(key=lambda item: item.path.stem not in LONGEST)


@dataclass(frozen=True)
class Engine:
    python: Path
    """The interpreter of the engine's venv, as `engine.python` wants it."""
    settings: dict[str, str]
    """The variables that it needs here: CPU, loopback, no hub, and tests/engines/rig on its path."""

    @property
    def env(self):
        """A whole environment for a child process: this process's own, and the settings."""
        return {**os.environ, **self.settings}


class Engines(dict):
    def __missing__(self, name):
        if not (INSTALLED / name / "installed").is_file():
            pytest.fail(f"{name} is not installed: run `python scripts/install_engines.py`", pytrace=False)
        settings = {
            "VLLM_TARGET_DEVICE": "cpu",
            "VLLM_NO_USAGE_STATS": "1",
            "DO_NOT_TRACK": "1",
            "HF_HUB_OFFLINE": "1",
            "VLLM_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "OMP_NUM_THREADS": "1",
            "VLLM_CACHE_ROOT": str(INSTALLED / name / "cache"),
            "PYTHONPATH": str(RIG),
        }
        return Engine(INSTALLED / name / "bin" / "python", settings)


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        assert path.resolve().is_relative_to(folder.resolve()), f"{name} must be a relative path"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


class Judge:
    """A long-lived engine process. Call it with a launch, and get that engine's verdict."""

    def __init__(self, engine, script, scratch, version):
        self.version = version
        self.scratch = scratch
        self.log = scratch / "judge.log"
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "text": True}
            self.process = subprocess.Popen([engine.python, RIG / script], env=engine.env, **pipes)

    def __call__(self, argv, env=None, files=None, *, config=None, model=None, **situation):
        """Judge one process of a launch.

        `files` (relative name to text) are written into its working folder. The model that `argv` names is
        never fetched: give `config` (a config.json as a dict) or `model` (a folder, or a dict of file name to
        text or JSON), which then stands in for it.

        `situation`: `devices` on this node (8), `capability` ((9, 0)), `memory_gib` (140), `device_name`;
        `parse_only=True` stops after the parser and gives `.args`; and what each fixture adds.

        The verdict has `.accepted` and `.error` (with `.traceback`, unless the parser refused), and if
        accepted what each fixture lists.
        """
        model = {"config.json": config} if config else model
        machine = {"devices": 8, "capability": (9, 0), "memory_gib": 140, "device_name": "NVIDIA H200"}
        defaults = machine | {"parse_only": False, "platform": "cuda", "processes": 1}
        assert situation.keys() <= defaults.keys(), f"a judge takes only {', '.join(defaults)}"
        launch = {
            "argv": list(argv),
            "env": dict(env or {}),
            "folder": self.folder_of(dict(files or {})),
            "model": self.folder_of(dict(model)) if isinstance(model, Mapping) else model,
        }
        return SimpleNamespace(**self.ask(defaults | situation | launch))

    def facts(self):
        """The real parser's `options` (name to dest, nargs, choices, type) and the engine's name lists."""
        return self.ask({"facts": True})

    def folder_of(self, files):
        # Named by content, because engines remember what they read at a path.
        folder = self.scratch / hashlib.sha256(repr(files).encode()).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        write_files(folder, files)
        return folder

    def ask(self, request):
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            pytest.fail(f"the judge died:\n{self.log.read_text()[-4000:]}", pytrace=False)
        return json.loads(reply)

    def lend(self, *control, **options):
        """Yield this judge once it has accepted a good launch: a broken install would refuse everything."""
        with self.process:
            try:
                verdict = self(*control, **options)
                assert verdict.accepted, f"the judge refused a good launch: {vars(verdict)}"
                yield self
            finally:
                self.process.kill()


@pytest.fixture(scope="session")
def engines():
    """Name to Engine. Asking for one that is not installed fails the test."""
    return Engines()


@pytest.fixture(scope="session")
def vllm_judges(engines, tmp_path_factory):
    """A function from "0.30" or "0.35" to that release's judge, for a test that needs just one of them."""
    started = {}

    def judge_for(line):
        if line not in started:
            judge = Judge(
                engines[f"vllm-{line}"], "judge_vllm.py", tmp_path_factory.mktemp("vllm"), f"{line}.0"
            )
            lending = contextlib.contextmanager(judge.lend)(["vllm", "serve", "m"], config=TINY_LLAMA)
            started[line] = running.enter_context(lending)
        return started[line]

    with contextlib.ExitStack() as running:
        yield judge_for


@pytest.fixture(params=["0.30", "0.35"])
def vllm_judge(request, vllm_judges):
    """Real `vllm serve` on pretended NVIDIA devices; the test runs once per release (`.version`: "0.30.0").

        verdict = vllm_judge(["vllm", "serve", "any/name", "-tp", "2"], config={...}, devices=4)

    `argv` is read from `serve` on. Accepted verdicts have tp, pp, dp, dcp, pcp, ep, nnodes, node_rank,
    local_dp, dp_rank, headless, executor, graph_mode, max_model_len, max_num_seqs, max_num_batched_tokens,
    memory_share, dtype, kv_cache_dtype and quantization. It does not judge memory, key-value heads,
    quantised shards or attention backends, which fail in the workers; Ray is not installed.
    """
    return vllm_judges(request.param)


@pytest.fixture(scope="session")
def omni_judge(engines, tmp_path_factory):
    """Real `vllm serve --omni` 0.30. `platform="npu"` picks that deploy block; devices stay NVIDIA.

        verdict = omni_judge(argv, files={"deploy.yaml": text}, config=qwen3_omni_config, platform="npu")

    For a diffusion model, give `model={"model_index.json": {...}, "transformer/config.json": {...}}`.
    Accepted verdicts have `.async_chunk` and `.stages`, a list of dicts with id, type, devices (as "0,1"),
    replicas (the devices of each) and env; then for a language stage all that `vllm_judge` gives (tp,
    memory_share, graph_mode ...), and for a diffusion stage tp, pp, dp, ulysses, ring, cfg, world_size,
    pipeline and cpu_offload. Omni accepts device 99, an unknown stage id and Ulysses 5.
    """
    judge = Judge(engines["vllm-0.30"], "judge_omni.py", tmp_path_factory.mktemp("omni"), "0.30.0")
    yield from judge.lend(["vllm", "serve", "m", "--omni"], model=TINY_QWEN_IMAGE)


@pytest.fixture(scope="session")
def xfuser_judge(engines, tmp_path_factory):
    """Real xfuser 0.7.

        xfuser_judge(["xdit", "--model", "FLUX.1-dev", "--prompt", "a"])  # The runner and its model.
        xfuser_judge(["--model", "any", "--ring_degree", "2"], processes=2)  # The library.

    Accepted verdicts have processes, dp, cfg, ulysses, ring, tp, pipefusion and args. To run a script of
    your own on gloo, use `engines["xfuser"]` and `import xfuser_on_cpu` before xfuser.
    """
    judge = Judge(engines["xfuser"], "judge_xfuser.py", tmp_path_factory.mktemp("xfuser"), "0.7.0")
    yield from judge.lend(["--model", "m"])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a two-layer Llama's config (4 heads), a byte tokenizer and a chat template."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("tiny-llama")
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "chat_template": "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: ",
    }
    files = {
        "config.json": TINY_LLAMA,
        "tokenizer.json": tokenizer.to_str(),
        "tokenizer_config.json": settings,
    }
    write_files(folder, files)
    return folder


@pytest.fixture(scope="session")
def modelless_args():
    """Flags (name to value) that let `engines["vllm-0.30"]` serve `tiny_model` on CPU, also across nodes.

    The server needs that engine's `.settings` in its environment. rig/modelless_worker.py tells how to make
    it fail or hang (MODELLESS_FAULT).
    """
    return {"worker-cls": "modelless_worker.Worker"}
