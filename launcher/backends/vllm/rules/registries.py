"""Parsers, architectures and quantisation methods that a release of vLLM does not register."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from launcher.backends.shared.flag_rules import as_sure_as_the_tables, release_of, tables_of, when
from launcher.core.command import UNKNOWN
from launcher.core.errors import nearest
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.core.shape import LanguageShape
from launcher.facts.flags import Catalogue
from launcher.rules.base import Topic

TASK_SUFFIX = re.compile(r"(For[A-Z]\w*|(Chat|LMHead|Embedding|Reward)?Model)$")
# Dropped by vLLM, and with no class in Transformers that its fallback can run.
NO_FALLBACK = re.compile(
    r"Bai[Cc]huanFor|QWenLMHead|QwenVLFor|InternLMFor|Aquila|Xverse|JAISLMHead|Phi3Small|Mllama"
)
# Names of a number format, which people take for names of methods. No plugin is known to register one.
NUMBER_FORMAT = re.compile(r"(u?int|b?fp?|nf|float)\d+|\d+.?bits?|w\d+a\d+|half|bnb|ascend")

rule = Topic(topic="vLLM: parsers, architectures and methods", kind="mirror", backends=("vllm",))


@rule("tool-parser", backends=("vllm", "vllm-omni"), source="vllm/entrypoints/common/cli_args.py")
def tool_parser(launch: Launch) -> Iterator[Report]:
    """--enable-auto-tool-choice needs --tool-call-parser, with a name that the release registers.

    The model's card names its parser. A name is not checked when --tool-parser-plugin may supply it.
    """
    if launch.args.get("enable-auto-tool-choice") is not True or launch.diffusion:
        return
    if launch.args.get("tool-call-parser") in (None, "", "None"):
        yield error(
            "--enable-auto-tool-choice is given without --tool-call-parser",
            "Name the model's parser, such as --tool-call-parser hermes, or do without tool calls.",
            {"engine.args.enable-auto-tool-choice": None},
        )
    elif "tool-parser-plugin" not in launch.args and not launch.args.get("headless"):
        yield from _unregistered(launch, "tool-call-parser", "tool_parsers")


@rule(
    "reasoning-parser",
    met_in="tokenizer",
    backends=("vllm", "vllm-omni"),
    source="vllm/entrypoints/common/cli_args.py",
)
def reasoning_parser(launch: Launch) -> Iterator[Report]:
    """--reasoning-parser takes a name that the release registers, unless a plugin supplies it.

    Releases that have --enable-reasoning refuse it without a parser.
    """
    name = str(launch.settings.get("reasoning-parser", ""))
    if launch.args.get("enable-reasoning") is True and not name and launch.uses("vllm>=0.7.1,<0.9"):
        fix = "Name the model's parser, such as --reasoning-parser deepseek_r1."
        yield error("--enable-reasoning is given without --reasoning-parser", fix)
    elif name.lower() not in ("", "none") and "reasoning-parser-plugin" not in launch.settings:
        yield from _unregistered(launch, "reasoning-parser", "reasoning_parsers")


@rule("architecture-unknown", source="vllm/model_executor/models/registry.py")
def architecture_unknown(launch: Launch) -> Iterator[Report]:
    """The release has no implementation of the model's architecture.

    From 0.7.2 vLLM then tries the model's Transformers class, or its own code under --trust-remote-code,
    and a plugin may register it. Many models start that way and many do not, so this is a warning there.
    That fallback has no linear attention or state-space layers, no encoders before 0.10, and no experts
    before 0.11.1.
    """
    shape = launch.language
    name = shape.architecture if shape else ""
    chosen_otherwise = (
        "architectures" in str(launch.args.get("hf-overrides"))
        or launch.args.get("model-impl", "auto") not in ("auto", "vllm")
        or launch.args.get("config-format", "auto") not in ("auto", "hf")
    )
    if not (shape and name) or launch.model.guessed or chosen_otherwise:
        return
    table = tables_of(launch)[0]
    registered = table.names("architectures")
    # vLLM converts a model to another task by swapping the end of its name.
    if name in registered or TASK_SUFFIX.sub("", name) in {TASK_SUFFIX.sub("", one) for one in registered}:
        return
    history = table.name_history("architectures", name)
    reason, upgrade = when(table, history) if history else ("no known release has", {})
    message = f"{release_of(launch, table)} has no implementation of {name[:80]}: {reason}"
    fix = "Use a release that has it, or the plugin that the model's card names."
    problem = error(message, fix, *filter(None, [upgrade]))
    plugin_may_add = launch.platform is NPU and bool(upgrade)
    if not history or plugin_may_add or _may_fall_back(launch, shape):
        message += ". It starts only if the Transformers fallback or a plugin can run it"
        problem = warning(message, fix, *problem.options)
    yield as_sure_as_the_tables(launch, problem, bool(history))


def _may_fall_back(launch: Launch, shape: LanguageShape) -> bool:
    if shape.hybrid or NO_FALLBACK.match(shape.architecture):
        return False
    since = "0.11.1" if shape.experts else "0.10" if shape.vision else "0.7.2"
    return launch.uses(f"vllm>={since}")


@rule("quantization-unknown", platforms=("cuda", "cpu"), source="vllm config/model.py, _verify_quantization")
def quantization_unknown(launch: Launch) -> Iterator[Report]:
    """The release has no quantisation method of the name that --quantization or the checkpoint gives.

    Plugins register methods too, so a name that a plugin could own is a warning.
    """
    table, flag = tables_of(launch)[0], launch.spec.engine.quantization or ""
    found = launch.language and launch.language.quantization
    stored = str(found.config.get("quant_method") or "") if found and not launch.model.guessed else ""
    name, registered = (flag or stored).lower(), table.names("quantizations")
    listed = flag and (known := table.get("quantization")) and known.choices  # flag-malformed checks these
    if name in ("", "none", "auto", *registered) or listed or UNKNOWN in flag:
        return
    history = table.name_history("quantizations", name)
    reason, upgrade = when(table, history) if history else ("no known release has", {})
    # vLLM renames many a checkpoint's method while loading, so only one that comes later is certain.
    if not (flag or upgrade):
        return
    message = f"{release_of(launch, table)} has no quantisation method {name[:80]}: {reason}"
    no_flag: Changes = {"engine.quantization": None}
    fix = "Drop the flag: vLLM reads the method from the checkpoint." if flag else "Upgrade vLLM."
    problem = error(message, fix, *filter(None, [no_flag if flag else {}, upgrade]))
    if not (upgrade or (NUMBER_FORMAT.fullmatch(name) and not history and name != stored.lower())):
        problem = replace(problem, severity="warning", message=f"{message} (unless a plugin adds it)")
    yield as_sure_as_the_tables(launch, problem, bool(history))


def _unregistered(launch: Launch, flag: str, catalogue: Catalogue) -> Iterator[Report]:
    table, name = tables_of(launch)[0], launch.settings[flag]
    known, registered = table.get(flag), table.names(catalogue)
    # A closed list of choices is flag-malformed's to check, and the Rust front end has parsers of its own.
    checked_elsewhere = not known or known.choices or "VLLM_USE_RUST_FRONTEND" in launch.spec.env
    if checked_elsewhere or not isinstance(name, str) or UNKNOWN in name or name in registered:
        return
    history = table.name_history(catalogue, name)
    message = f"{release_of(launch, table)} has no --{flag} named {name[:80]}"
    respelt = [one for one in registered if one.replace("_", "-") == name.lower().replace("_", "-")]
    problem = error(
        message, nearest(name[:80], registered), *({f"engine.args.{flag}": one} for one in respelt)
    )
    if history:
        reason, upgrade = when(table, history)
        problem = error(f"{message}: {reason}", "Use a release that has it.", *filter(None, [upgrade]))
    if launch.platform is NPU or launch.backend.name == "vllm-omni" or launch.spec.env.get("VLLM_PLUGINS"):
        problem = replace(
            problem, severity="warning", message=f"{problem.message} (unless the plugin adds it)"
        )
    yield as_sure_as_the_tables(launch, problem, bool(history))
