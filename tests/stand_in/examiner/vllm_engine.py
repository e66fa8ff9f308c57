"""Takes the place of the real examiner: the rest of the deep check then runs around vllm_toy."""

from dataclasses import replace

import vllm_toy


def prepare(question):
    vllm_toy.note("import")


def examine(question, trial):
    vllm_toy.start(question, trial)


def control(question):
    words = [*question.plain_words[:2], "small"]
    return replace(question, words=words, model="small", model_files={}, env={})
