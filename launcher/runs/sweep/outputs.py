"""A point's outputs, each with the prompt and the seed that made it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from launcher.runs.batches import index
from launcher.runs.run import Record

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_READ = 400  # of one point, however large its batch
KINDS = {".png": "picture", ".jpg": "picture", ".webp": "picture", ".mp4": "video", ".txt": "answer"}


@dataclass(frozen=True)
class Output:
    path: Path
    number: int  # of its prompt
    prompt: str
    seed: int
    variation: int = 0
    frame: int | None = None  # of a video that was saved as pictures

    @property
    def kind(self) -> str | None:
        return KINDS.get(self.path.suffix)

    def pictures(self) -> Iterator["Image"]:
        """Itself, or a video's frames. An OSError if it cannot be read, an ImportError without PyAV."""
        if self.kind == "video":
            import av

            try:
                with av.open(self.path) as video:
                    yield from (frame.to_image() for frame in video.decode(video=0))
            except av.FFmpegError as error:
                raise OSError(error) from error
        else:
            from PIL import Image

            with Image.open(self.path) as picture:
                yield picture.convert("RGB")


def outputs_of(entry: Record) -> list[Output]:
    """The first ones, in the order of the prompts."""
    indexed = list(islice(_indexed(Path(entry["dir"])), MOST_READ)) if entry["dir"] else []
    found = indexed or islice(_numbered(entry), MOST_READ)
    return [output for output in found if output.kind and output.path.is_file()]


def _indexed(folder: Path) -> Iterator[Output]:
    for line in index.entries(folder):
        place = (
            line["prompt_number"],
            line["prompt"],
            line.get("seed", 0),
            line.get("variation", 0),
            line.get("frame"),
        )
        yield Output(folder / line["file"], *place)


def _numbered(entry: Record) -> Iterator[Output]:
    """A server's answers and earlier releases' pictures have no index, and are named by their prompt."""
    spec = entry["spec"]
    prompts = {f"{number:04d}": prompt for number, prompt in enumerate(spec["prompts"])}
    for path in map(Path, entry["outputs"]):
        if path.stem in prompts:
            yield Output(path, int(path.stem), prompts[path.stem], spec["image"]["seed"])
