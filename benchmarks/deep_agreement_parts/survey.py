"""Print what launches are drawn from: every flag of the installed vLLM, and the default configs of models."""

import argparse
import dataclasses
import enum
import json
import os
import re
import sys
import types
import typing

from reference import pretend, serve_parser


def alternatives(kind):
    """A list or a set is drawn with one item."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return [one for part in parts for one in alternatives(part)]
    return alternatives(parts[0]) if origin in (list, set, typing.Annotated) else [kind]


def registered():
    """The parser takes any text for these, and the engine looks it up later."""
    from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
    from vllm.model_executor.model_loader import LoadFormats
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    return {
        "--quantization": QUANTIZATION_METHODS,
        "--load-format": typing.get_args(LoadFormats),
        "--reasoning-parser": ReasoningParserManager.list_registered(),
        "--tool-call-parser": ToolParserManager.list_registered(),
    }


def described(kind, default):
    """The choices of a type, or else the name of its plain part."""
    choices, plain = [], None
    for one in alternatives(kind):
        if typing.get_origin(one) is typing.Literal:
            choices += typing.get_args(one)
        elif isinstance(one, type) and issubclass(one, enum.Enum):
            choices += [member.value if isinstance(member, int) else member.name for member in one]
        elif one is bool:
            choices += [True, False]
        elif one in (int, float, str):
            plain = plain or one.__name__
    default = default if isinstance(default, (int, float, str, list)) else None
    return {"choices": [one for one in choices if one is not None], "type": plain, "default": default}


def is_list(kind):
    return any(typing.get_origin(one) in (list, set) for one in (kind, *typing.get_args(kind)))


def fields_of(kind):
    """Of a flag that takes JSON: those of its keys that hold a plain value."""
    classes = [one for one in (kind, *typing.get_args(kind)) if dataclasses.is_dataclass(one)]
    fields = [field for one in classes for field in dataclasses.fields(one) if field.init]
    found = {
        field.name: described(field.type, field.default)
        for field in fields
        if field.name[0] != "_" and not is_list(field.type)
    }
    return {name: one for name, one in found.items() if one["choices"] or one["type"] in ("int", "float")}


def flags():
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.common.cli_args import FrontendArgs

    kinds = {
        one.name: one.type for owner in (AsyncEngineArgs, FrontendArgs) for one in dataclasses.fields(owner)
    }
    for action in serve_parser()._actions:
        names = [name for name in action.option_strings if name.startswith("--")]
        if not names or isinstance(action, argparse._HelpAction):
            continue
        kind = kinds.get(action.dest, action.type)
        if action.nargs == 0:
            yield names[0], {"switches": [names[0], *(name for name in names if name.startswith("--no-"))]}
        elif fields := fields_of(kind):
            yield names[0], {"fields": fields}
        else:
            found = described(kind, action.default)
            shown = re.fullmatch(r"{(.+)}", str(action.metavar))
            listed = action.choices or registered().get(names[0]) or (shown[1].split(",") if shown else ())
            listed = sorted(str(one) for one in listed if str(one) != "None")
            yield names[0], found | {"choices": listed or found["choices"]}


def default_config(model_type):
    from transformers import AutoConfig
    from vllm.transformers_utils.config import _CONFIG_REGISTRY

    try:
        config = AutoConfig.for_model(model_type)
    except ValueError:
        config = _CONFIG_REGISTRY[model_type]()
    return json.loads(config.to_json_string(use_diff=False))


if __name__ == "__main__":
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    pretend({"name": "H200", "capability": 9.0, "gib": 140, "count": 8})
    configs = {model_type: default_config(model_type) for model_type in sys.argv[1:]}
    print(json.dumps({"flags": dict(flags()), "configs": configs}), file=output, flush=True)
