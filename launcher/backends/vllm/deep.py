"""What --deep asks of vLLM, and what may mend a launch that vLLM refuses."""

import re
from collections.abc import Iterator, Sequence

from launcher.backends.shared.deep import question_for
from launcher.backends.shared.flags import parse_flags
from launcher.backends.vllm.arguments import CLI_MODULE, FLAG_OF_KEY, SERVER_MODULE, engine_flags, serve_argv
from launcher.backends.vllm.ascend.deep import for_ascend
from launcher.backends.vllm.planning import plan
from launcher.core.backend import Args
from launcher.core.command import dashed
from launcher.core.engine_check import EngineCheck, Question
from launcher.core.findings import Changes
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.facts.flags import flag_table
from launcher.facts.folders import exists, local_path
from launcher.rules.base import divisors

# They say how to read the model, so the plain launch keeps them.
ABOUT_THE_MODEL = (
    "trust-remote-code",
    "revision",
    "hf-overrides",
    "hf-config-path",
    "config-format",
    "tokenizer-mode",
    "skip-tokenizer-init",
)
# The rules judge these files, and know when a launch is meant for another machine.
FILE_FLAGS = ("--chat-template", "--tokenizer", "--generation-config", "--log-config-file")
PATH = re.compile(r"[~./]|[\w./-]+\.[a-z][a-z0-9]+$")
# Leaving one of these out mends nothing, or makes it another launch.
NO_REMEDY = (*ABOUT_THE_MODEL, "host", "port", "served-model-name", "load-format")


def question(launch: Launch) -> Question:
    if launch.pasted:
        overridden = _words(launch, serve_argv(launch, engine_flags(launch)))
        words, env = overridden if launch.pasted.overridden else as_pasted(launch), launch.spec.env
    else:
        first = plan(launch).processes[0]
        words, env = _words(launch, first.argv), first.env
    plain = serve_argv(launch, {flag: launch.args[flag] for flag in ABOUT_THE_MODEL if flag in launch.args})
    asked = question_for(launch, "vllm_engine", without_absent_files(words), _words(launch, plain), env)
    return for_ascend(launch, asked) if launch.platform is NPU else asked


def _words(launch: Launch, argv: Sequence[str]) -> tuple[str, ...]:
    """Without the interpreter, and without the code that adds several keys."""
    return CLI_MODULE if launch.uses("vllm>=0.8") else SERVER_MODULE, *argv[3:]


def as_pasted(launch: Launch) -> tuple[str, ...]:
    """Word for word, but for the model, which is named as from here."""
    assert launch.pasted
    typed, table = launch.pasted.words, flag_table("vllm", launch.versions.known["vllm"])
    positionals, flags = parse_flags(typed, [table])
    old, new = str(flags.get("model") or next(iter(positionals), "")), str(launch.spec.model.path)
    words = (part for word in typed for part in (["--model", old] if word == f"--model={old}" else [word]))
    start = [SERVER_MODULE] if launch.pasted.tool == "api_server" else [CLI_MODULE, "serve"]
    return (*start, *(new if word == old else word for word in words))


def without_absent_files(words: Sequence[str]) -> list[str]:
    """So that the check gets past them. A token is hidden here, and goes too."""
    dropped = set()
    for index, word in enumerate(words):
        flag, equals, value = dashed(word.partition("=")[0]), *word.partition("=")[1:]
        value = value if equals else "".join(words[index + 1 : index + 2])
        is_absent = flag in FILE_FLAGS and PATH.match(value) and not exists(local_path(value))
        if is_absent or flag == "--hf-token":
            dropped |= {index} if equals else {index, index + 1}
    return [word for index, word in enumerate(words) if index not in dropped]


def remedies(launch: Launch, check: EngineCheck) -> list[Changes]:
    """Leave out one setting, or split the model less. First those that the engine's message names."""
    said = set(re.findall(r"[a-z0-9]+", f"{check.message} {check.where}".lower()))

    def mentions(option: tuple[str, Changes]) -> float:
        parts = set(re.findall(r"[a-z0-9]+", option[0].lower())) - {"enable", "size", "config", "true"}
        return len(parts & said) / (len(parts) or 1)

    options = sorted(_options(launch, engine_flags(launch)), key=mentions, reverse=True)
    return [changes for _, changes in options]


def _options(launch: Launch, flags: Args) -> Iterator[tuple[str, Changes]]:
    """Each with the words that a message about it may use."""
    for flag, value in launch.args.items():
        if flag not in NO_REMEDY:
            yield f"{flag} {value if isinstance(value, str) else ''}", {f"engine.args.{flag}": None}
    for key, flag in FLAG_OF_KEY.items():
        if flag not in flags or flag in NO_REMEDY:
            continue
        if key == "parallel.tp":
            for smaller in [n for n in divisors(launch.parallel.tp, launch.parallel.tp) if n < flags[flag]][
                :2
            ]:
                yield "tensor parallel partition divisible", {key: smaller}
        elif key.startswith("parallel."):
            yield flag, {key: False if key == "parallel.ep" else 1}
        elif key.startswith("engine."):
            yield flag, {key: None}
    if launch.spec.engine.cudagraph_mode:
        yield "cudagraph", {"engine.cudagraph_mode": None}
