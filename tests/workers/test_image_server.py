"""The routes, the queue and the replicas, over HTTP, with ranks that are threads and make no picture."""

import io
import socket
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest
from command_line import until
from image_server import replica
from image_server.backlog import ApiError, Order
from image_server.conductor import Conductor
from image_server.links import LocalLink
from image_server.orders import Menu
from image_server.settings import ServerSettings
from job_file import Degrees, Job, Request, RowError, WorkerError
from PIL import Image

GENERATIONS, EDITS, KEY = "/v1/images/generations", "/v1/images/edits", "the-key"
SETTINGS = ServerSettings(
    names=["org/m", "m"], queue=2, most_pixels=512**2, fixed_seed=False, hang_seconds=600, drain_seconds=60
)
DEFAULTS = Request(output="", prompts=[], height=64, width=32, steps=4, seed=5, guidance=3.5)


def arguments(row):
    assert all(Path(path).is_file() for path in row.media)
    if row.height % 16:
        raise RowError("the height is no multiple of 16")
    return {"height": row.height, "mask_image": row.media[1] if row.prompt == "inpaint" else None}


class MortalLink(LocalLink):
    def receive(self):
        if isinstance(message := super().receive(), Exception):
            raise message
        return message


class Server:
    """Each replica has two ranks. The prompt "hold" keeps them at work until `release` is set."""

    def __init__(self, threads, dp=1, frames=None, **settings):
        job = Job("flux", "org/m", "cpu", "float32", Degrees(dp=dp, ulysses=2), [DEFAULTS])
        menu = Menu(job, replace(SETTINGS, **settings), arguments, most_frames=frames)
        self.links = [{rank: MortalLink() for rank in (2 * n, 2 * n + 1)} for n in range(dp)]
        self.conductor = Conductor(menu, self.links, [KEY.encode()])
        self.threads, self.orders, self.release, self.leaving = (
            threads,
            [],
            threading.Event(),
            threading.Event(),
        )
        for own in self.links:
            for rank, link in own.items():
                make = self.make_last if rank % 2 else self.make
                threading.Thread(
                    target=replica.follow, args=(link.other_end, make, self.leaving), daemon=True
                ).start()
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.ended = threads.submit(self.conductor.run, listener)
        url, headers = "http://{}:{}".format(*self.address), {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)

    def make(self, order, on_step):
        self.orders.append(order)
        if order.row.prompt == "hold":
            self.release.wait()
        if order.row.prompt.startswith("fail"):
            raise ApiError(500, "it broke")
        on_step()

    def make_last(self, order, on_step):
        if order.row.prompt in ("hold", "fail alone"):
            self.release.wait()
        return f"{order.row.prompt} {order.row.seed}".encode()

    def ask(self, prompt="a fox", **fields):
        return self.http.post(GENERATIONS, json={"prompt": prompt} | fields)

    def ask_later(self, prompt):
        before = self.conductor.routes.admitted
        answer = self.threads.submit(self.ask, prompt)
        until(lambda: len(self.orders) + len(self.conductor.backlog.waiting) > before)
        return answer


@pytest.fixture
def start():
    servers = []
    with ThreadPoolExecutor(16) as threads:
        yield lambda **options: servers.append(Server(threads, **options)) or servers[-1]
        for server in servers:
            server.release.set()
            server.conductor.drain()


def png(size=(8, 8), mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, size).save(file, "PNG")
    return file.getvalue()


def test_a_request_lays_its_fields_over_the_launchs(start):
    server = start()
    fields = {"size": "48x16", "num_inference_steps": 2, "guidance_scale": 1, "negative_prompt": "blur"}
    reply = server.ask(
        seed=7, n=3, model="m", quality="hd", style=None, output_format="jpeg", **fields
    ).json()
    assert [b64decode(one["b64_json"]) for one in reply["data"]] == [b"a fox 7", b"a fox 8", b"a fox 9"]
    wanted = DEFAULTS.row("a fox", seed=7, width=48, height=16, steps=2, guidance=1, negative_prompt="blur")
    assert (server.orders[0].row, server.orders[0].format, reply["output_format"]) == (wanted, "jpg", "jpeg")

    seeds = {server.ask(size="auto").json()["data"][0]["seed"] for _ in range(3)}
    assert len(seeds) > 1
    assert replace(server.orders[-1].row, seed=5) == DEFAULTS.row("a fox")
    assert start(fixed_seed=True).ask().json()["data"][0]["seed"] == 5


def test_a_video_is_an_mp4_unless_it_has_one_frame(start):
    server = start(frames=9)
    assert server.ask().json()["output_format"] == "mp4"
    assert server.ask(num_frames=1).json()["output_format"] == "png"
    assert server.ask(output_format="png").status_code == 400
    assert server.ask(num_frames=9999).status_code == 400


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_no_rank_hears_of_a_bad_request(start):
    server = start()
    bodies = [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b"{}", b'{"prompt": "\\ud800"}']
    bodies += [b'{"prompt": "a", "guidance_scale": %b}' % one for one in (b"NaN", b"1e999", b"-1")]
    answers = {body[:50]: server.http.post(GENERATIONS, content=body) for body in bodies}
    bad = {
        "prompt": ["", 3, None, "a" * 40_000],
        "size": ["64", "0x0", "-16x16", "64x65", "1024x1024", "99999x16", "16x16\n", "٦٤x٦٤", 64],
        "n": [0, 11, 10**30, "2", 1.5, True],
        "seed": [-1, 2**64, "1"],
        "steps": [0, 1001],
        "height": [0, 16384],
        "num_frames": [5],
        "true_cfg_scale": [9],
        "output_format": ["gif", "mp4"],
        "response_format": ["url"],
        "stream": [True],
        "sead": [1],
    }
    answers |= {f"{name} {one!r:.20}": server.ask(**{name: one}) for name in bad for one in bad[name]}
    answers["two sizes"] = server.ask(size="32x32", height=64)
    for name, content in {
        "text": b"hello",
        "cut": png((300, 300))[:150],
        "vast": png((12_000, 12_000), "1"),
    }.items():
        answers[name] = server.http.post(EDITS, data={"prompt": "a"}, files={"image": content})
    answers["no file"] = server.http.post(EDITS, data={"prompt": "a", "image": "fox.png"})
    answers["mask"] = server.http.post(EDITS, data={"prompt": "a"}, files={"image": png(), "mask": png()})
    two = [("image[]", png()), ("image[]", png())]
    answers["a picture for a mask"] = server.http.post(EDITS, data={"prompt": "inpaint"}, files=two)
    answers["no form"] = server.http.post(
        EDITS, content=b"--x", headers={"Content-Type": "multipart/form-data; boundary=y"}
    )
    assert {name: one.status_code for name, one in answers.items() if one.status_code != 400} == {}
    assert all(one.json()["error"]["type"] == "invalid_request_error" for one in answers.values())

    assert server.ask(model="dall-e-3").json()["error"]["code"] == "model_not_found"
    assert server.http.post(GENERATIONS, content=iter([b" " * 2**19] * 3)).status_code == 413
    assert server.http.get("/docs").json()["error"]["message"] == "Not Found"
    assert server.orders == []
    assert server.ask().is_success


def test_an_edit_takes_its_pictures_to_the_ranks(start):
    server, files = start(), [("image[]", png()), ("image[]", png((4, 4)))]
    assert server.http.post(EDITS, data={"prompt": "é", "seed": "3", "n": "1"}, files=files).is_success
    (order,) = server.orders
    assert (order.row.prompt, order.row.seed) == ("é", 3)
    assert order.uploads == [content for _, content in files]

    assert server.http.post(
        EDITS, data={"prompt": "inpaint"}, files={"image": png(), "mask": png(mode="RGBA")}
    ).is_success
    assert Image.open(io.BytesIO(server.orders[1].uploads[1])).getextrema() == (255, 255)


def test_only_health_needs_no_key(start):
    http = start().http
    for wrong in (b"", KEY.encode(), b"Bearer the-ke", b"Bearer \xff"):
        assert http.get("/v1/models", headers={b"Authorization": wrong}).status_code == 401
        assert http.post(GENERATIONS, headers={b"Authorization": wrong}).status_code == 401
        assert http.get("/health", headers={b"Authorization": wrong}).is_success
    assert [one["id"] for one in http.get("/v1/models").json()["data"]] == ["org/m"]
    assert http.get("/v1/models/org/m").json()["id"] == "org/m"


def test_replicas_work_at_once_and_a_full_queue_says_when_to_try_again(start):
    server = start(dp=2)
    answers = [server.ask_later("hold") for _ in range(4)]
    until(lambda: len(server.orders) == 2)
    refused = server.ask()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
    assert server.http.get("/health").is_success
    server.release.set()
    assert all(answer.result().is_success for answer in answers)
    assert server.ask().is_success


def test_the_work_of_a_client_that_left_is_dropped(start):
    server, body = start(), b'{"prompt": "hold", "n": 5}'
    head = f"POST {GENERATIONS} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\nAuthorization: Bearer "
    with socket.create_connection(server.address) as client:
        client.sendall(f"{head}{KEY}\r\n\r\n".encode() + body)
        until(lambda: server.orders and len(server.conductor.backlog.waiting) == 4)
    until(lambda: not server.conductor.backlog.waiting)
    server.release.set()
    assert server.ask().is_success
    assert [order.row.prompt for order in server.orders] == ["hold", "a fox"]


def test_a_rank_that_is_told_to_stop_drains_the_server(start):
    server = start()
    answers = [server.ask_later("hold"), server.ask_later("a fox")]
    server.leaving.set()
    server.release.set()
    assert all(answer.result().is_success for answer in answers)
    assert server.ended.result()


def test_a_failure_is_one_clients_unless_it_leaves_a_rank_waiting(start, monkeypatch):
    server = start()
    assert server.ask("fail").status_code == 500
    assert server.ask().is_success
    monkeypatch.setattr(replica, "AFTER_FAILURE_SECONDS", 0.05)
    assert server.ask("fail alone").status_code == 503
    with pytest.raises(WorkerError, match="rank 1 hangs"):
        server.ended.result()


def test_a_hang_fails_health_and_a_dead_rank_ends_the_server(start):
    server = start(hang_seconds=0.01)
    answers = [server.ask_later("hold"), server.ask_later("a fox")]
    until(lambda: server.http.get("/health").status_code == 503)
    server.links[0][1].inbox.put(WorkerError("rank 1 has gone"))
    assert [answer.result().status_code for answer in answers] == [503, 503]
    with pytest.raises(WorkerError, match="rank 1 has gone"):
        server.ended.result()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "status"),
    [
        (RuntimeError("NPU out of memory. Tried"), 400),
        (RowError("a fox"), 400),
        (KeyError("a fox"), 500),
        (None, 500),
    ],
)
def test_a_rank_turns_a_failure_into_an_answer_and_logs_no_prompt(error, status, capsys):
    import numpy as np
    import torch
    from image_server.making import PictureMaker
    from ranks import Ranks

    def make_image(row, on_step):
        if error:
            raise error
        return np.full((8, 8, 3), np.nan)

    pipeline, job = Mock(), Job("flux", "m", "cpu", "float32", Degrees(), [DEFAULTS])
    make = PictureMaker(pipeline, job, Ranks(0, 1, 1, torch.device("cpu")), make_image)
    order = Order(DEFAULTS.row("a fox"))
    with pytest.raises(ApiError) as raised:
        make(order, lambda: None)
    assert raised.value.status == status
    assert pipeline.maybe_free_model_hooks.called
    assert "a fox" not in capsys.readouterr().err
