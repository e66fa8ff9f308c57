"""From what `model.lora` or `model.transformer` names, to a path on this machine."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from job_file import WorkerError

HUB_SOURCE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")
FILE_SUFFIXES = (".safetensors", ".gguf")
PEFT_FILE = "adapter_model.safetensors"
USUAL_LORA_FILES = ("pytorch_lora_weights.safetensors", PEFT_FILE)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """The libraries' converters fail in every way on a file that they did not foresee."""
    try:
        yield
    except WorkerError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400]
        raise WorkerError(f"{what}: {type(error).__name__}: {reason}") from error


def is_here(source: str) -> bool:
    return Path(source).expanduser().exists()


def hub_parts(source: str) -> tuple[str, str | None]:
    """The repository, and the file or folder in it."""
    if not (found := HUB_SOURCE.fullmatch(source)):
        raise WorkerError(f"{source} does not exist")
    return found[1], found[2]


def lora_file(source: str) -> Path:
    if is_here(source):
        path = Path(source).expanduser()
        return path / _only_lora(source, (one.name for one in path.iterdir())) if path.is_dir() else path
    repository, name = hub_parts(source)
    with explained(f"{source} is not on this machine, and cannot be fetched"):
        name = name or _only_lora(source, _hub_files(repository))
        if name.endswith(PEFT_FILE):
            with suppress(huggingface_hub.errors.EntryNotFoundError):
                huggingface_hub.hf_hub_download(repository, name.replace(PEFT_FILE, "adapter_config.json"))
        return Path(huggingface_hub.hf_hub_download(repository, name))


def _hub_files(repository: str) -> list[str]:
    try:
        return huggingface_hub.list_repo_files(repository)
    except Exception as error:  # offline, or the hub is down
        try:
            cached = huggingface_hub.snapshot_download(repository, local_files_only=True, ignore_patterns="*")
        except OSError:
            raise error from None
        return [one.name for one in Path(cached).iterdir()]


def _only_lora(source: str, names: Iterable[str]) -> str:
    found = sorted(name for name in names if re.fullmatch(r"[^./][^/]*\.safetensors", name))
    found = [name for name in USUAL_LORA_FILES if name in found][:1] or found
    if len(found) != 1:
        raise WorkerError(f"{source} holds {len(found)} .safetensors files: name the one to use")
    return found[0]


def transformer_path(source: str, component: str) -> Path:
    """A file, or the folder that holds the weights. Of a whole pipeline, that is the component's own."""
    path = Path(source).expanduser()
    if not is_here(source):
        repository, name = hub_parts(source)
        with explained(f"{source} is not on this machine, and cannot be fetched"):
            if name and name.endswith(FILE_SUFFIXES):
                return Path(huggingface_hub.hf_hub_download(repository, name))
            folders = [f"{name}/"] if name else ["", f"{component}/"]
            wanted = [
                folder + file for folder in folders for file in ("config.json", "diffusion_pytorch_model*")
            ]
            path = Path(huggingface_hub.snapshot_download(repository, allow_patterns=wanted), name or "")
    return path / component if (path / component).is_dir() else path
