"""Start vllm-router so that it asks its clients for VLLM_API_KEY, and gives it to the engines.

The router's own flag would put the key on a command line.
"""

import os
import shutil
import sys
from importlib.util import find_spec


def validation_urls(words: "list[str]") -> "list[str]":
    """The router accepts a client's key if one of these does."""
    urls, flag = [], ""
    for word in words:
        if word.startswith("--"):
            flag = word
        elif flag in ("--worker-urls", "--decode"):
            urls.append(f"{word}/v1/models")
    return urls


def main() -> None:
    words, key = sys.argv[1:], os.environ.get("VLLM_API_KEY", "")
    os.environ["OPENAI_API_KEY"] = key  # what it sends to prefill and decode engines
    urls = validation_urls(words) if key else []
    # The makers' image holds only the compiled program.
    if not find_spec("vllm_router") and (program := shutil.which("vllm-router")):
        os.execv(program, [program, *words, *(["--api-key-validation-urls", *urls] if urls else [])])
    from vllm_router.launch_router import launch_router, parse_router_args

    settings = parse_router_args(words)
    if key:
        settings.api_key, settings.api_key_validation_urls = key, urls
    launch_router(settings)


if __name__ == "__main__":
    main()
