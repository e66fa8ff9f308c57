"""The smallest real request for each kind of model. vLLM serves only the routes of its model's kind."""

import io
import wave
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from launcher.runs.serving.client import EDITS, Client

HELLO = [{"role": "user", "content": "Hello"}]


def _silence() -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(16000))
    return sound.getvalue()


def _grey_square() -> bytes:
    from PIL import Image

    picture = io.BytesIO()
    Image.new("RGB", (256, 256), "grey").save(picture, "PNG")
    return picture.getvalue()


@dataclass(frozen=True)
class Upload:
    field: str
    name: str
    content: Callable[[], bytes]


@dataclass(frozen=True)
class Probe:
    kind: str
    route: str
    body: dict[str, Any]  # also the example that the user is shown
    limits: dict[str, Any] = field(default_factory=dict)  # what keeps it small
    upload: Upload | None = None
    cheap: bool = True  # enough to repeat for as long as the server is up

    def files(self) -> dict[str, tuple[str, bytes]] | None:
        return {self.upload.field: (self.upload.name, self.upload.content())} if self.upload else None

    def send(self, client: Client, timeout: float | None = None) -> None:
        client.post(self.route, self.body | self.limits, timeout, self.files())


COMPLETION = Probe("a completion", "/v1/completions", {"prompt": "Hello"}, {"max_tokens": 1})
CHAT = Probe("a chat", "/v1/chat/completions", {"messages": HELLO}, {"max_tokens": 1})
STAGED_CHAT = Probe("a chat", CHAT.route, CHAT.body, CHAT.limits | {"modalities": ["text"]})
RERANK = {"query": "Hello", "documents": ["Hello there"]}
WITHOUT_TEXT = (
    Probe("an embedding", "/v1/embeddings", {"input": "Hello"}),
    Probe("a rerank", "/v1/rerank", RERANK),
    Probe("a classification", "/classify", {"input": "Hello"}),
    Probe("a pooling", "/pooling", {"input": "Hello"}),
    Probe(
        "a transcription",
        "/v1/audio/transcriptions",
        {"language": "en"},
        {"max_completion_tokens": 1},
        Upload("file", "speech.wav", _silence),
    ),
)
SPEECH = Probe("a speech", "/v1/audio/speech", {"input": "Hello"}, cheap=False)
PICTURE_EDIT = Probe(
    "a picture edit",
    EDITS,
    {"prompt": "make it red"},
    {"size": "256x256", "num_inference_steps": 2},
    Upload("image", "picture.png", _grey_square),
    cheap=False,
)
