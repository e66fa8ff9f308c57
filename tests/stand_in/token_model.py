"""The stand-in server's model for prompts of token ids. Its numbers follow from the whole context."""

import json
import os
import sys
import time
import zlib
from random import Random

SPLIT = "--pipeline-parallel-size" in sys.argv
seen, describing = set(), []


def load(fault):
    print("devices", os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
    if fault == "no-plain-start" and not SPLIT:
        sys.exit("ValueError: it does not fit")
    if "--worker-extension-cls" in sys.argv and fault != "other-loader":
        problem = "KeyError: 'a tensor'" if fault == "no-weights" else None
        print("(Worker pid=1) @launch", json.dumps({"event": "miniature", "problem": problem}), flush=True)


def top_after(context, noise):
    random = Random(zlib.crc32(repr(context[-500:]).encode()))
    jitter = Random(len(context))
    logits = {
        token: jitter.gauss(-rank / 10, noise) for rank, token in enumerate(random.sample(range(999), 30))
    }
    return {f"token_id:{token}": logits[token] for token in sorted(logits, key=logits.get, reverse=True)[:20]}


def choice(prompt, request, fault):
    cached = "cache_salt" not in request and len(prompt) > 299 and tuple(prompt[:299]) in seen
    seen.add(tuple(prompt[:299]))
    tokens, tops = [], []
    for step in range(request["max_tokens"] if "logprobs" in request else 0):
        wrong = {"wrong-decode": step > 0, "wrong-cache": cached, "wrong-split": SPLIT}.get(fault)
        wrong = wrong or (fault in ("no-weights", "other-loader") and SPLIT)
        tops.append(top_after([0] * bool(wrong) + prompt + tokens, 0.02 * (fault == "rounding" and SPLIT)))
        tokens.append(int(next(iter(tops[-1])).removeprefix("token_id:")))
    logprobs = {"tokens": [f"token_id:{token}" for token in tokens], "top_logprobs": tops}
    return {"text": "", "finish_reason": "length", "logprobs": None if fault == "no-logprobs" else logprobs}


def complete(request, fault, context):
    prompts = request["prompt"] if isinstance(request["prompt"][0], list) else [request["prompt"]]
    length = max(map(len, prompts)) + request["max_tokens"]
    if length > context or (fault == "refuses-long" and length == context):
        return 400, {"error": "the prompt is too long"}
    if {"dies-long": length == context, "dies-crowded": len(prompts) > 4}.get(fault):
        os._exit(1)
    if fault == "hangs-long" and length == context:
        time.sleep(600)
    if fault == "errs-sampling" and "top_p" in request:
        return 500, {"error": "oops"}
    if "logprobs" in request and (fault == "nan" or (fault == "nan-split" and SPLIT)):
        return 400, {"error": "Out of range float values are not JSON compliant: nan"}
    return 200, {"choices": [choice(prompt, request, fault) for prompt in prompts]}


def describe(parts, fault):
    """A chat request that may hold a picture or a sound."""
    if (kind := parts[0]["type"]) != "text":
        if fault == "no-decoder":
            return 500, {"error": "a package is missing"}
        describing.append(kind)
        print(f"describing {kind}", flush=True)
        if fault == "dies-of-pictures":
            time.sleep(1)
            if len(describing) > 1:
                os._exit(1)
        describing.pop()
    return 200, {"choices": [{"message": {"content": "a thing"}}]}
