"""Seeded launches: a model, a device, a layout, LoRA or speculation, and flags from the whole parser."""

import json
import random
import re
from dataclasses import dataclass

from deep_agreement_parts.models import QUANTISED, all_models

DEVICES = ("H200", "B200", "T4", "A100-80GB", "L40S")
COUNT = 8
# They would name another model, or give a file of more flags.
NOT_DRAWN = ("--model", "--config")
ADDRESS = re.compile(r"host|addr|(^|[-_])ip$|url|endpoint|domain|origin")


@dataclass(frozen=True)
class Drawn:
    name: str
    config: dict
    device: str
    flags: tuple[str, ...]


def launches(survey, seed, count, devices=DEVICES):
    """Every model comes up once before any comes up again."""
    models = list(all_models(survey["configs"]))
    random.Random(seed).shuffle(models)
    for index in range(count):
        chance = random.Random(f"{seed}/{index}")
        name, kind, config = models[index % len(models)]
        if chance.random() < 0.4:
            method = chance.choice(sorted(QUANTISED))
            name, config = f"{name}-{method}", config | {"quantization_config": QUANTISED[method]}
        flags = {**_layout(chance, kind, config), **_attachments(chance, config)}
        for flag in chance.sample(sorted(survey["flags"].keys() - set(NOT_DRAWN)), chance.randint(1, 4)):
            flags.update(_flag(chance, flag, survey["flags"][flag]))
        words = (str(word) for flag, value in flags.items() for word in (flag, value) if word is not None)
        yield Drawn(f"{index}-{name}", config, chance.choice(devices), tuple(words))


def _layout(chance, kind, config):
    has_experts = "expert" in json.dumps(config)
    tp = chance.choice((1, 1, 1, 2, 2, 4, 8))
    flags = {"--tensor-parallel-size": tp} if tp > 1 else {}
    if tp < COUNT and chance.random() < 0.3:
        flags[chance.choice(("--pipeline-parallel-size", "--data-parallel-size"))] = 2
    if tp > 1 and chance.random() < (0.4 if kind == "mla" else 0.06):
        flags["--decode-context-parallel-size"] = 2
    if chance.random() < (0.4 if has_experts else 0.02):
        flags["--enable-expert-parallel"] = None
    return flags


def _attachments(chance, config):
    flags = {"--enable-lora": None} if chance.random() < 0.15 else {}
    has_mtp = bool(re.search("nextn|mtp", json.dumps(config)))
    if chance.random() < (0.4 if has_mtp else 0.1):
        ngram = {"method": "ngram", "prompt_lookup_max": 4}
        method = {"method": "mtp"} if chance.random() < (0.8 if has_mtp else 0.1) else ngram
        flags["--speculative-config"] = json.dumps(method | {"num_speculative_tokens": chance.randint(1, 3)})
    return flags


def _flag(chance, flag, known):
    if "switches" in known:
        return {chance.choice(known["switches"]): None}
    if "fields" in known:
        key = chance.choice(sorted(known["fields"]))
        return {flag: json.dumps({key: _value(chance, key, known["fields"][key])})}
    return {flag: _value(chance, flag, known)}


def _value(chance, name, known):
    default = known["default"]
    if known["choices"]:
        return chance.choice(known["choices"])
    if known["type"] == "int":
        near = [default, default * 2, default // 2] if isinstance(default, int) and default > 1 else []
        return chance.choice([*near, *near, 0, 1, 2, 4, 16, 256, 4096])
    if known["type"] == "float":
        return chance.choice([0.0, 0.1, 0.5, 0.9, 1.0, 2.0])
    if isinstance(default, list):
        return json.dumps(default)
    if ADDRESS.search(name):
        return "127.0.0.1"
    if known["type"] == "str":
        return default or "sample"
    return "{}"
