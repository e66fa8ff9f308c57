"""What vLLM's rule tables can ask about a launch, beyond its own fields."""

from launcher.backends.vllm import settings
from launcher.backends.vllm.ascend import settings as ascend
from launcher.backends.vllm.terms import features, model
from launcher.core.backend import terms_in

TERMS = terms_in(settings, ascend, features, model)
