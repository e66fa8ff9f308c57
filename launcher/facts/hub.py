"""Config files of a hub id: from the local caches, else from the hub within a deadline."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread
from urllib.parse import quote

from launcher.errors import UsageError
from launcher.facts.fields import Config
from launcher.facts.folders import MAX_JSON_BYTES, local_path, parse_config

DEADLINE_SECONDS = 2.0
HUB_ID = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
CONFIG_FILES = ("config.json", "transformer/config.json")
SWITCHED_ON = ("1", "on", "yes", "true")

# A hub that let one deadline pass is not asked again, or a sweep would wait once for each model.
_silent_hubs: set[str] = set()


def is_hub_id(path: str) -> bool:
    return bool(HUB_ID.fullmatch(path))


def _home(env: dict[str, str]) -> Path:
    caches = env.get("XDG_CACHE_HOME") or "~/.cache"
    return local_path(env.get("HF_HOME") or f"{caches}/huggingface")


def cached_folder(hub_id: str, revision: str, env: dict[str, str]) -> Path | None:
    """The snapshot in Hugging Face's cache. Its layout is documented, and its library is slow to import."""
    root = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or _home(env) / "hub"
    with suppress(OSError, ValueError, RuntimeError):
        repository = Path(root).expanduser() / f"models--{hub_id.replace('/', '--')}"
        reference = repository / "refs" / revision
        commit = reference.read_text(encoding="utf-8").strip() if reference.is_file() else revision
        snapshot = repository / "snapshots" / commit
        if any((snapshot / name).is_file() for name in CONFIG_FILES):
            return snapshot
    return None


def fetch_config(hub_id: str, revision: str) -> Config | str:
    """The model's config, or why there is none.

    The address and token come from our own environment: a script that is only being checked must not
    be able to send the user's token elsewhere.
    """
    if any(
        os.environ.get(name, "").lower() in SWITCHED_ON for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
    ):
        return "the hub is switched off by HF_HUB_OFFLINE"
    return _fetch(os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/"), hub_id, revision)


@cache
def _fetch(endpoint: str, hub_id: str, revision: str) -> Config | str:
    answers: list[Config | str] = []
    if endpoint not in _silent_hubs:
        url = f"{endpoint}/{hub_id}/resolve/{quote(revision, safe='')}"
        # A thread, because no socket time-out covers a name look-up or a slow drip of bytes.
        thread = Thread(target=lambda: answers.append(_download(url)), daemon=True)
        thread.start()
        thread.join(DEADLINE_SECONDS)
    if not answers:
        _silent_hubs.add(endpoint)
    return answers[0] if answers else f"the hub gave no answer in {DEADLINE_SECONDS:g} s"


def _download(url: str) -> Config | str:
    import httpx

    headers = {"Authorization": f"Bearer {token}"} if (token := _token()) else {}
    try:
        with httpx.Client(headers=headers, follow_redirects=True, timeout=DEADLINE_SECONDS * 2) as client:
            for name in CONFIG_FILES:
                with client.stream("GET", f"{url}/{name}") as response:
                    if response.is_success:
                        data = bytearray()
                        for chunk in response.iter_bytes():
                            data += chunk
                            if len(data) > MAX_JSON_BYTES:
                                break
                        return parse_config(bytes(data), f"the hub's {name}")
                if response.status_code != 404:
                    break
    except UsageError as problem:
        return str(problem)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError):
        return "the hub cannot be reached"
    if response.status_code in (401, 403):
        return "the hub refuses it: it is gated, private or misspelt"
    return f"the hub answers {response.status_code}"


def _token() -> str | None:
    if token := os.environ.get("HF_TOKEN"):
        return token.strip()
    with suppress(OSError, ValueError):
        return (_home(dict(os.environ)) / "token").read_text(encoding="utf-8-sig").strip()
    return None
