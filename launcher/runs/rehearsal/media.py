"""Pictures and sounds of many sizes. Each is new, so that no cache spares the encoder."""

import io
import wave
from base64 import b64encode
from random import Random
from typing import Any


def picture(random: Random) -> dict[str, Any]:
    from PIL import Image

    size, file = (random.randrange(64, 768), random.randrange(64, 768)), io.BytesIO()
    Image.frombytes("RGB", (8, 8), random.randbytes(192)).resize(size).save(file, "JPEG")
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{_text(file)}"}}


def sound(random: Random) -> dict[str, Any]:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes(random.randbytes(2 * random.randrange(16000, 80000)))
    return {"type": "input_audio", "input_audio": {"data": _text(file), "format": "wav"}}


def _text(file: io.BytesIO) -> str:
    return b64encode(file.getvalue()).decode()


MEDIA = {"image": ("pictures", picture), "audio": ("sounds", sound)}
