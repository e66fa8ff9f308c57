"""Start vllm-router so that it asks its clients for VLLM_API_KEY, and gives it to the engines.

The router's own flag would put the key on a command line.
"""

import os
import sys

from vllm_router.launch_router import launch_router, parse_router_args


def main() -> None:
    settings = parse_router_args(sys.argv[1:])
    key = os.environ.get("VLLM_API_KEY", "")
    os.environ["OPENAI_API_KEY"] = key  # what it sends to prefill and decode engines
    if key:
        settings.api_key = key
        # It accepts a client's key if one of these does.
        settings.api_key_validation_urls = [
            f"{url}/v1/models" for url in (*settings.worker_urls, *settings.decode_urls)
        ]
    launch_router(settings)


if __name__ == "__main__":
    main()
