"""Find a model's shape."""

from launcher.facts.shape import ModelFacts
from launcher.spec import RunSpec


def find_model(spec: RunSpec) -> ModelFacts:
    return ModelFacts()
