"""What a request must pass before any route reads it: the key, and a limit on its size."""

import hmac
from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from image_server.backlog import ApiError

HEALTH, EDITS = "/health", "/v1/images/edits"
MOST_JSON_BYTES, MOST_UPLOAD_BYTES = 2**20, 100 * 2**20
RETRY_SECONDS = 5
TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error", 503: "server_error"}


def error_response(error: ApiError) -> JSONResponse:
    kind = TYPES.get(error.status, "invalid_request_error")
    body = {"message": error.message, "type": kind, "param": error.param, "code": error.code}
    headers = {"Retry-After": str(RETRY_SECONDS)} if error.status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    return JSONResponse({"error": body}, error.status, headers)


class Gate:
    def __init__(self, app: ASGIApp, keys: Sequence[bytes]) -> None:
        self.app, self.keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == HEALTH:
            await self.app(scope, receive, send)
        elif self._admits(dict(scope["headers"]).get(b"authorization", b"")):
            most = MOST_UPLOAD_BYTES if scope["path"] == EDITS else MOST_JSON_BYTES
            await self.app(scope, limited(receive, most), send)
        else:
            message = "The key is missing or wrong. Send it in the header Authorization, after Bearer."
            await error_response(ApiError(401, message, code="invalid_api_key"))(scope, receive, send)

    def _admits(self, authorization: bytes) -> bool:
        scheme, _, given = authorization.partition(b" ")
        matches = [hmac.compare_digest(given.strip(), key) for key in self.keys]
        return not self.keys or (scheme.lower() == b"bearer" and any(matches))


def limited(receive: Receive, most: int) -> Receive:
    """It counts what arrives, since a body need not state its length."""
    left = most

    async def counting() -> Message:
        nonlocal left
        message = await receive()
        left -= len(message.get("body", b""))
        if left < 0:
            raise HTTPException(413, f"The request is larger than {most // 2**20} MiB.")
        return message

    return counting
