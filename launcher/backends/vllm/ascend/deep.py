"""What --deep asks of vllm-ascend. ModelSlim describes its checkpoints in a file beside config.json."""

import json
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from launcher.core.engine_check import Question
from launcher.core.launch import Launch
from launcher.facts.folders import exists

DESCRIPTION = "quant_model_description.json"
QUANTIZATION_FLAGS = ("--quantization", "-q")


def for_ascend(launch: Launch, question: Question) -> Question:
    """Without ModelSlim's description, the model is judged as it was before it was quantised."""
    question = replace(question, examiner="ascend_engine", format_is_sure=not launch.model.guessed)
    if question.model_files:  # the stand-in is a folder, whichever hub has the model
        env = {name: value for name, value in question.env.items() if name != "VLLM_USE_MODELSCOPE"}
        question = replace(question, env=env)
    if not _is_modelslim(launch) or question.has_weights or exists(Path(question.model, DESCRIPTION)):
        return question
    return replace(
        question,
        words=_unquantized(question.words),
        model_files={name: _unquantized_config(text) for name, text in question.model_files.items()},
        shape_is_sure=False,
        format_is_sure=False,
    )


def _is_modelslim(launch: Launch) -> bool:
    stored = launch.language and launch.language.quantization
    return launch.spec.engine.quantization == "ascend" or bool(stored and stored.method == "ascend")


def _unquantized(words: Sequence[str]) -> tuple[str, ...]:
    dropped = set()
    for index, word in enumerate(words):
        flag, equals, value = word.partition("=")
        if (
            flag in QUANTIZATION_FLAGS
            and (value if equals else "".join(words[index + 1 : index + 2])) == "ascend"
        ):
            dropped |= {index} if equals else {index, index + 1}
    return tuple(word for index, word in enumerate(words) if index not in dropped)


def _unquantized_config(text: str) -> str:
    """A shipped config has the format in which the model was published."""
    return json.dumps({key: value for key, value in json.loads(text).items() if key != "quantization_config"})
