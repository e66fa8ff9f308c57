"""Whether speculative decoding has a draft, and one that suits the model."""

from collections.abc import Iterator

from launcher.backends.vllm.draft import MTP_LAYER_KEYS, draft_of
from launcher.backends.vllm.install import uses_modelscope
from launcher.backends.vllm.settings import speculation
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts import hub
from launcher.facts.disk import located, model_folder
from launcher.facts.fields import count, word
from launcher.facts.folders import exists
from launcher.rules.base import Topic
from launcher.rules.files import about_file, absence
from launcher.rules.weights import weight_reports

# The others look tokens up, or find their draft among the model's own tensors. None means draft_model.
NEED_A_MODEL = (None, "draft_model", "eagle", "eagle3", "medusa", "mlp_speculator", "dflash")
LOOKS_IN_SUBFOLDER = "vllm>=0.35"
MAPS_VOCABULARIES = "vllm>=0.26,<0.31"  # later ones drop it by stages

rule = Topic(topic="vLLM: speculation and LoRA", kind="mirror", backends=("vllm",))


def _turned_off(launch: Launch) -> Changes:
    flags = [flag for flag in launch.args if flag.startswith(("speculative-", "spec-", "num-speculative-"))]
    return {f"engine.args.{flag}": None for flag in flags}


@rule("draft-missing", met_in="draft", source="vllm config/speculative.py")
def draft_missing(launch: Launch) -> Iterator[Report]:
    """EAGLE, DFlash, Medusa and a plain draft need the draft's checkpoint as `model`.

    A model in the speculators format is its own draft. From 0.35, vLLM also looks in the model's
    subfolder that is named after the method.
    """
    config, shape = speculation(launch), launch.language
    method = config.get("method")
    if not config or config.get("model") or config.get("subfolder") or method not in NEED_A_MODEL:
        return
    if "speculators_config" in shape.config if shape else "specul" in (launch.spec.model.path or "").lower():
        return
    if launch.uses("vllm<0.11") and (not shape or count(shape.config, *MTP_LAYER_KEYS)):
        return  # these releases take the model's MTP layers, whatever the method
    inside = launch.uses(LOOKS_IN_SUBFOLDER) and _has_subfolder(launch, method or "draft_model")
    if inside:
        return
    message = f"--speculative-config names no model, which {f'the method {method}' if method else 'it'} needs"
    fix = 'Add "model" with the draft that was trained for this model, or turn speculation off.'
    if inside is None and launch.model.absent:
        yield warning(f"{message} (unless the model's folder holds the draft)", fix, _turned_off(launch))
    else:
        yield error(message, fix, _turned_off(launch))


def _has_subfolder(launch: Launch, name: str) -> bool | None:
    """None where the model's files cannot be seen."""
    path, config = launch.spec.model.path or "", f"{name}/config.json"
    if folder := model_folder(launch):
        return exists(folder / config)
    if not hub.is_hub_id(path) or uses_modelscope(launch.spec):
        return None
    env = hub.hub_environment(launch.spec, None if launch.pasted else launch.secrets)
    revision = word(launch.args, "revision") or "main"
    if (snapshot := hub.cached_folder(path, revision, env)) and exists(snapshot / config):
        return True
    return not isinstance(hub.fetch_config(path, revision, env, (config,)), str)


@rule(
    "draft-files",
    met_in="later",
    source="vllm config/speculative.py, model_executor/model_loader/default_loader.py",
)
def draft_files(launch: Launch) -> Iterator[Report]:
    """The draft's folder is absent, has no config, or has weight files that are not whole."""
    draft = draft_of(launch, launch.settings)
    if not draft or not draft.path:
        return
    config = speculation(launch)
    if draft.facts.absent:
        yield from filter(None, [absence(launch, "the draft", draft.path, "Correct the path.")])
    elif draft.facts.problem and located(launch, draft.path):
        yield about_file(
            launch, f"the draft: {draft.facts.problem}", "Name the folder of its config and weights."
        )
    else:
        if not draft.facts.source:
            yield note(f"the draft {draft.path[:300]} was not checked: its config was not found")
        if "draft_load_config" not in config:
            yield from weight_reports(launch, draft.path, word(config, "revision"))


@rule(
    "draft-mismatch",
    met_in="draft",
    source="vllm config/speculative.py, model_executor/models/llama_eagle3.py",
)
def draft_mismatch(launch: Launch) -> Iterator[Report]:
    """A plain draft model must have the model's vocabulary size, and an EAGLE draft its hidden size.

    EAGLE3's smaller `draft_vocab_size` is its own affair. An EAGLE draft whose `vocab_size` differs is
    not refused by vLLM, but was most likely trained for another model.
    """
    draft, target, config = draft_of(launch, launch.settings), launch.language, speculation(launch)
    own = draft and draft.shape
    if not (draft and own and target and draft.facts.language) or "speculators_config" in target.config:
        return
    unsure = launch.model.guessed or draft.facts.guessed or "hf_overrides" in config
    report = warning if unsure else error
    fix, off = "Use a draft that was made for this model, or turn speculation off.", _turned_off(launch)
    eagle = draft.method in ("eagle", "eagle3") or (not draft.method and "eagle" in str(draft.path).lower())
    reads = count(draft.facts.language.config, "target_hidden_size") or own.hidden
    if eagle and own.model_type == "llama" and reads and target.hidden not in (None, reads):
        message = f"the draft reads hidden states of size {reads}, and the model's have {target.hidden}"
        yield (report if draft.method else warning)(message, fix, off)
    elif own.vocab and target.vocab not in (None, own.vocab) and not config.get("use_heterogeneous_vocab"):
        message = f"the draft has a vocabulary of {own.vocab:,} tokens, and the model {target.vocab:,}"
        mapped = [{"engine.args.speculative-config.use_heterogeneous_vocab": True}]
        if draft.is_plain:
            yield report(message, fix, *mapped * launch.uses(MAPS_VOCABULARIES), off)
        elif eagle and own.vocab != count(own.config, "draft_vocab_size"):
            yield warning(message, fix)
