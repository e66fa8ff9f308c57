"""OpenAI's image routes."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from image_server.backlog import ApiError, Backlog, Order
from image_server.fields import Fields, read_fields
from image_server.gate import EDITS, HEALTH, Gate, error_response
from image_server.orders import Menu
from image_server.uploads import MOST_UPLOADS

IMAGE_FIELDS = ("image", "image[]")
CLIENT_LEFT = 499  # nobody hears it


@dataclass
class Routes:
    menu: Menu
    backlog: Backlog
    trouble: Callable[[], str | None]
    admitted: int = 0  # requests that wait or are being worked on

    def __post_init__(self) -> None:
        self.created = int(time.time())

    async def health(self) -> Response:
        if trouble := self.trouble():
            raise ApiError(503, trouble)
        return JSONResponse({"status": "ok"})

    async def models(self) -> Response:
        return JSONResponse({"object": "list", "data": [self._card()]})

    async def model(self, name: str) -> Response:
        self.menu.require_name(name)
        return JSONResponse(self._card())

    async def generations(self, request: Request) -> Response:
        return await self._answer(request, read_fields(await request.body()), [], None)

    async def edits(self, request: Request) -> Response:
        async with request.form(max_files=MOST_UPLOADS, max_fields=100) as form:
            images = [await file_in(one, name) for name, one in form.multi_items() if name in IMAGE_FIELDS]
            mask = await file_in(form["mask"], "mask") if "mask" in form else None
            others = {name: one for name, one in form.items() if name not in (*IMAGE_FIELDS, "mask")}
        if not images:
            raise ApiError(400, "Send a multipart form with a file in the field image.", "image")
        return await self._answer(request, read_fields(others), images, mask)

    def _card(self) -> dict[str, object]:
        name = self.menu.settings.names[0]
        return {"id": name, "object": "model", "created": self.created, "owned_by": "launch"}

    async def _answer(
        self, request: Request, fields: Fields, images: list[bytes], mask: bytes | None
    ) -> Response:
        if self.admitted >= self.menu.settings.queue + self.menu.job.parallel.dp:
            raise ApiError(429, "The queue is full (serve.queue). Try again.", code="queue_full")
        self.admitted += 1
        try:
            orders = await run_in_threadpool(self.menu.orders, fields, images, mask)
            contents = await self._made(orders, request)
        finally:
            self.admitted -= 1
        return await run_in_threadpool(pictures_response, orders, contents)

    async def _made(self, orders: list[Order], request: Request) -> list[bytes]:
        """Once the client has left or one picture has failed, those that have not begun are dropped."""
        tickets = [asyncio.wrap_future(self.backlog.add(order)) for order in orders]
        made = asyncio.gather(*tickets)
        left: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([made, left], return_when=asyncio.FIRST_COMPLETED)
            if not made.done():
                raise ClientDisconnect
            return made.result()
        finally:
            made.add_done_callback(lambda done: done.cancelled() or done.exception())  # else asyncio logs it
            for waiting in (left, *tickets):
                waiting.cancel()


async def file_in(value: UploadFile | str, name: str) -> bytes:
    if isinstance(value, str):
        raise ApiError(400, f"{name}: Send a file, not text.", name)
    return await value.read()


def pictures_response(orders: list[Order], contents: list[bytes]) -> Response:
    data = [
        {"b64_json": b64encode(content).decode(), "seed": order.row.seed}
        for order, content in zip(orders, contents, strict=True)
    ]
    format = orders[0].format.replace("jpg", "jpeg")
    return JSONResponse({"created": int(time.time()), "data": data, "output_format": format})


async def on_error(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = ApiError(error.status_code, error.detail)
    elif isinstance(error, ClientDisconnect):
        error = ApiError(CLIENT_LEFT, "The client has left.")
    return error_response(error if isinstance(error, ApiError) else ApiError(500, "See the server's log."))


def build_app(routes: Routes, keys: Sequence[bytes]) -> FastAPI:
    kinds = (ApiError, HTTPException, ClientDisconnect, Exception)
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(kinds, on_error))
    app.get(HEALTH)(routes.health)
    app.get("/v1/models")(routes.models)
    app.get("/v1/models/{name:path}")(routes.model)
    app.post("/v1/images/generations")(routes.generations)
    app.post(EDITS)(routes.edits)
    app.add_middleware(Gate, keys=keys)
    return app
