"""`python hub_request.py HUB_ID REVISION SECONDS MAX_BYTES FILE...` prints the first file that the hub has.

huggingface_hub reads its variables once, as it is imported, so each launch asks from a process of its own.
A failure is one line of text, with the status NO_FILE or NO_ANSWER.
"""

import os
import sys
from threading import Timer
from urllib.parse import quote

NO_FILE, NO_ANSWER = 3, 4
LISTING = "list of files"  # in place of a FILE


def download(hub_id: str, revision: str, seconds: float, max_bytes: int, names: list[str]) -> bytes | str:
    import httpx
    from huggingface_hub import constants, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    with httpx.Client(follow_redirects=True, timeout=None) as client:
        listing = f"{constants.ENDPOINT}/api/models/{hub_id}/tree/{quote(revision, safe='')}?recursive=true"
        urls = [listing if name == LISTING else hf_hub_url(hub_id, name, revision=revision) for name in names]
        # No socket time-out covers a name look-up or a slow drip of bytes.
        Timer(seconds, os._exit, [NO_ANSWER]).start()
        for url in urls:
            with client.stream("GET", url, headers=build_hf_headers()) as response:
                if response.is_success:
                    data = bytearray()
                    for chunk in response.iter_bytes():
                        data += chunk
                        if len(data) > max_bytes:
                            break
                    return b'{"files": %b}' % bytes(data) if url == listing else bytes(data)
            if response.status_code != 404:
                break
    if response.status_code in (401, 403):
        return "the hub refuses it: it is gated, private or misspelt"
    return f"the hub answers {response.status_code}"


if __name__ == "__main__":
    hub_id, revision, seconds, max_bytes, *names = sys.argv[1:]
    try:
        found = download(hub_id, revision, float(seconds), int(max_bytes), names)
    except Exception as problem:  # only its kind is told, since its text may quote the token
        found = f"the hub cannot be reached ({type(problem).__name__})"
    sys.stdout.buffer.write(found.encode() if isinstance(found, str) else found)
    sys.stdout.flush()
    os._exit(NO_FILE if isinstance(found, str) else 0)
