"""Whether vLLM can load the LoRA adapters that a launch names."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from launcher.backends.vllm.adapters import (
    CONFIG_FILE,
    WEIGHT_FILES,
    Adapter,
    adapters_of,
    entries,
    name_and_path,
)
from launcher.backends.vllm.memory.adapters import DEFAULT_RANK
from launcher.backends.vllm.settings import number, whole
from launcher.backends.vllm.terms.features import allowed_lora_ranks
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.shape import LanguageShape
from launcher.facts.fields import Config, count, items, section
from launcher.facts.folders import exists, is_folder
from launcher.facts.headers import file_fault, starts_with
from launcher.rules.base import Topic
from launcher.rules.files import about_file, absence

REQUIRED = ("r", "lora_alpha", "target_modules")
# Earlier releases load these as if they were plain LoRA.
CHECKS_MORE_OF_PEFT = "vllm>=0.32"
LATER_FEATURES = ("lora_bias", "alora_invocation_tokens", "layer_replication", "use_bdlora", "use_qalora")
PLAIN_INITS = ("gaussian", "eva", "orthogonal", "mica", "lora_ga")
MATRIX = re.compile(
    r"(?:base_model\.model\.)?(?:model\.|language_model\.)*layers\.(\d{1,6})\."
    r"(?:self_attn|mlp)\.(q|k|v|o|gate|up|down)_proj\.lora_([AB])\.weight"
)
# Every layer of these has Llama's seven projections, at the sizes that the config states.
LIKE_LLAMA = re.compile(
    r"(llama|mistral|mixtral|qwen2(_5)?(_vl|_moe)?|qwen3(_vl)?(_moe)?|gemma[23]?|granite|olmo[23]?|smollm3)(_text)?"
)
LORA_TENSOR = re.compile(r"lora_|base_layer|(score|classifier)\.(weight|bias)$")
MERGE = "Merge the adapter into the weights, or train a plain LoRA."

rule = Topic(topic="vLLM: speculation and LoRA", kind="mirror", backends=("vllm", "vllm-omni"))


def _report(launch: Launch, adapter: Adapter, message: str, fix: str, *options: Changes) -> Report:
    if adapter.on_hub:  # which is the same on every machine
        return error(message, fix, *options)
    return about_file(launch, message, fix, *options)


@rule("adapter-entry", met_in="later", source="vllm entrypoints/common/cli_args.py")
def adapter_entry(launch: Launch) -> Iterator[Report]:
    """Each word of --lora-modules is NAME=PATH without a comma, or a JSON object with `name` and `path`."""
    for entry in [entry for entry in entries(launch) if not name_and_path(entry)][:1]:
        yield error(
            f"--lora-modules cannot read {entry[:200]}",
            'Give each adapter as a word of its own: NAME=PATH, or {"name": "NAME", "path": "PATH"}.',
        )


@rule("adapter-files", met_in="later", source="vllm lora/worker_manager.py, lora/lora_model.py")
def adapter_files(launch: Launch) -> Iterator[Report]:
    """An adapter is a folder with adapter_config.json and adapter_model.safetensors, or a hub id.

    vLLM opens it only after it has loaded the model, and then stops.
    """
    return filter(None, (_files_report(launch, adapter) for adapter in adapters_of(launch)))


def _files_report(launch: Launch, adapter: Adapter) -> Report | None:
    folder, title, fix = adapter.folder, adapter.title, "Name the folder that PEFT saved the adapter in."
    if adapter.on_hub:
        if adapter.unread:
            return note(f"{title} was not checked: {adapter.path} is no folder here, and {adapter.unread}")
        return None
    if folder is None:
        return absence(launch, f"{title} at", adapter.path, "Correct the path.")
    if not is_folder(folder):
        return about_file(launch, f"{title} is the file {folder}, not a folder", fix)
    if not exists(folder / CONFIG_FILE):
        below = next(folder.glob(f"*/{CONFIG_FILE}"), None)
        hint = f"; there is one in {below.parent}" if below else ""
        return about_file(launch, f"{title} has no {CONFIG_FILE} in {folder}{hint}", fix)
    if adapter.unread:
        return about_file(launch, f"{title}: {adapter.unread}", "Save or download it again.")
    if adapter.weights is None:
        return about_file(launch, f"{title} has no {WEIGHT_FILES[0]} in {folder}", fix)
    if fault := file_fault(adapter.weights):
        message, fix = f"{title}: {fault.message}", "Save or download it again."
        return warning(message, fix) if fault.kind == "doubtful" else about_file(launch, message, fix)
    if starts_with(folder / CONFIG_FILE, BOM_UTF8):
        message = f"{folder / CONFIG_FILE} begins with a byte-order mark, which vLLM's JSON reader refuses"
        return warning(message, "Save it as UTF-8 without one.")
    return None


@rule("adapter-rank", met_in="later", source="vllm lora/peft_helper.py")
def adapter_rank(launch: Launch) -> Iterator[Report]:
    """No adapter may have a rank above --max-lora-rank, which is 16 unless it is set."""
    given = number(launch, "max-lora-rank")
    if given is None and "max-lora-rank" in launch.args:
        return
    ranks = [(_rank(launch, adapter), adapter) for adapter in adapters_of(launch)]
    rank, adapter = max(ranks, key=lambda pair: pair[0], default=(0, None))
    if adapter and rank > (limit := given or DEFAULT_RANK):
        setting = f"--max-lora-rank {limit}" if given else f"the default --max-lora-rank of {limit}"
        message = f"{adapter.title} has rank {rank}, above {setting}"
        enough: list[Changes] = [
            {"engine.args.max-lora-rank": one} for one in allowed_lora_ranks(launch) if one >= rank
        ]
        fix = "Raise --max-lora-rank." if enough else "No setting is that high: merge it into the weights."
        yield _report(launch, adapter, message, fix, *enough[:1])


def _rank(launch: Launch, adapter: Adapter) -> int:
    """Before vLLM read `rank_pattern`, it was the tensors themselves that did not fit their slots."""
    config = adapter.config or {}
    by_pattern = section(config, "rank_pattern").values() if launch.uses(CHECKS_MORE_OF_PEFT) else ()
    tensors = {} if "lora-target-modules" in launch.args else adapter.tensors
    stored = [
        shape[0] for name, shape in tensors.items() if shape and ".lora_A." in name and MATRIX.fullmatch(name)
    ]
    return max(count(config, "r") or 0, *(whole(rank) or 0 for rank in by_pattern), *stored, 0)


@rule("adapter-unsupported", met_in="later", versions="vllm>=0.7", source="vllm lora/peft_helper.py")
def adapter_unsupported(launch: Launch) -> Iterator[Report]:
    """vLLM serves plain LoRA: no DoRA, no trained biases and no whole modules in `modules_to_save`.

    From 0.31 a classifier's head may be saved whole. From 0.32 it also refuses aLoRA, QALoRA, BD-LoRA,
    replicated layers, and initialisations that change the base model, such as PiSSA.
    """
    for adapter in adapters_of(launch):
        if adapter.config is None:
            continue
        if lacking := [key for key in REQUIRED if key not in adapter.config]:
            message = f"{adapter.title} is no LoRA adapter: its {CONFIG_FILE} lacks {', '.join(lacking)}"
            yield _report(launch, adapter, message, MERGE)
        elif used := [f"{key}={adapter.config[key]!r:.80}" for key in _refused(launch, adapter.config)]:
            message = f"{adapter.title} has {' and '.join(used)}, which vLLM does not support"
            yield _report(launch, adapter, message, MERGE)


def _refused(launch: Launch, config: Config) -> Iterator[str]:
    if not count(config, "r"):
        yield "r"
    heads = ("classifier", "score") if launch.uses("vllm>=0.31") else ()
    if any(module not in heads for module in items(config, "modules_to_save")):
        yield "modules_to_save"
    if config.get("use_dora"):
        yield "use_dora"
    if config.get("bias", "none") != "none" and not launch.args.get("enable-lora-bias"):
        yield "bias"
    if launch.uses(CHECKS_MORE_OF_PEFT):
        yield from filter(config.get, LATER_FEATURES)
        if isinstance(init := config.get("init_lora_weights"), str) and init.lower() not in PLAIN_INITS:
            yield "init_lora_weights"


@rule("adapter-mismatch", met_in="later", source="vllm lora/layers/base_linear.py, lora/utils.py")
def adapter_mismatch(launch: Launch) -> Iterator[Report]:
    """The adapter's tensors do not fit the model, so it was made for another one.

    vLLM stops at a matrix that is too large. It pads one that is too small, and serves garbage from it.
    The sizes are compared for models that are built like Llama.
    """
    shape = launch.language
    if not shape or not LIKE_LLAMA.fullmatch(str(shape.config.get("model_type") or shape.model_type)):
        return
    fix = "Serve the adapter on the model that it was trained on."
    for adapter in adapters_of(launch):
        matrices = {name: found for name in adapter.tensors if (found := MATRIX.fullmatch(name))}
        deepest = max((int(found[1]) for found in matrices.values()), default=0)
        if whole_tensor := next((name for name in adapter.tensors if not LORA_TENSOR.search(name)), None):
            message = f"{adapter.title} holds {whole_tensor[:200]}, which is no LoRA matrix"
            yield _report(launch, adapter, message, "Save it with save_embedding_layers=False, or merge it.")
        elif misfit := next(_misfits(shape, adapter.tensors, matrices), None):
            message = f"{adapter.title} does not fit the model: {misfit}"
            unsure = launch.model.guessed or "lora-target-modules" in launch.args
            yield warning(message, fix) if unsure else _report(launch, adapter, message, fix)
        elif shape.layers and deepest >= shape.layers:
            yield warning(f"{adapter.title} has {deepest + 1} layers, and the model {shape.layers}", fix)


def _misfits(
    shape: LanguageShape, tensors: dict[str, tuple[int, ...]], matrices: dict[str, re.Match[str]]
) -> Iterator[str]:
    hidden, width = shape.hidden, shape.width
    queries, keys = ((heads or 0) * (shape.head_dim or 0) for heads in (shape.heads, shape.kv_heads))
    sides = {"q": (hidden, queries), "k": (hidden, keys), "v": (hidden, keys), "o": (queries, hidden)}
    sides |= {"gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}
    for name, found in matrices.items():
        inputs, outputs = sides[found[2]]
        if len(tensors[name]) == 2:
            has, needs = (tensors[name][1], inputs) if found[3] == "A" else (tensors[name][0], outputs)
            if needs and has != needs:
                side = "inputs" if found[3] == "A" else "outputs"
                yield f"its {found[2]}_proj in layer {found[1]} has {has} {side}, and the model's has {needs}"
