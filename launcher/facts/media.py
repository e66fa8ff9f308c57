"""What an input file holds: a picture, a sound or a video. Its content decides, not its name."""

from pathlib import Path

from launcher.core.errors import UsageError

MOST_BYTES = 512 * 2**20
MOST_FILES = 64  # for one prompt
KINDS = {"image": "picture", "audio": "sound", "video": "video"}


def media_type(path: str) -> str:
    """Such as image/png. Raises a UsageError that says why the file is of no use."""
    import filetype

    file = Path(path)
    try:
        if not file.is_file():
            raise UsageError(f"{path} {'is not a file' if file.exists() else 'does not exist'}")
        if file.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MiB")
        found = _picture_type(path) or filetype.guess_mime(path) or ""
    except (OSError, ValueError) as problem:
        raise UsageError(f"{path} cannot be read: {getattr(problem, 'strerror', None) or problem}") from None
    if found.partition("/")[0] not in KINDS:
        raise UsageError(f"{path} is no picture, sound or video")
    return found


def media_kind(path: str) -> str:
    """One of KINDS."""
    return media_type(path).partition("/")[0]


def _picture_type(path: str) -> str | None:
    import filetype
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path) as picture:
            picture.draft(None, (1, 1))  # a JPEG is still read to its end, at an eighth of the size
            picture.load()
            return f"image/{str(picture.format).lower()}"
    except Image.DecompressionBombError as problem:
        raise ValueError(problem) from None
    except UnidentifiedImageError:
        if other := filetype.image_match(path):
            raise ValueError(
                f"it is damaged, or .{other.extension} is not supported. Save it as PNG"
            ) from None
        return None
