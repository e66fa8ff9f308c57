"""Keep the engine from real devices, ports, other processes, weight downloads and the user's caches."""

from __future__ import annotations

import multiprocessing.process
import multiprocessing.shared_memory
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Callable, ItemsView
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from deep.guesses import PretenceError, guess

# The drivers see no device, while os.environ keeps what the launch set. To Ascend's, empty means all.
NO_DEVICES = {"CUDA_VISIBLE_DEVICES": "", "ASCEND_RT_VISIBLE_DEVICES": "-1"}
CACHES = ("VLLM_CACHE_ROOT", "VLLM_CONFIG_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE", "TMPDIR")
WEIGHT_FILES = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".onnx", ".ckpt", ".h5", ".msgpack")
READ_BEFORE_PYTHON = ("PYTHON", "LD_")
HOST_BYTES = 2**42
COMPILERS = re.compile(r"(\S*/)?(nvcc|ninja|cmake|ccache|bisheng) (?!--version|-V)")

_ours: dict[str, str] = {}
_first: dict[str, str] = {}  # the launch's variables at the time of the import
_read: set[str] = set()


def seal(scratch: str, env: dict[str, str]) -> None:
    _ours.update(dict.fromkeys(CACHES, scratch), VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
    _ours["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"  # or torch imports torch_npu, which opens the driver
    _ours["OMP_NUM_THREADS"] = "1"  # a pool of threads does not survive a fork
    _first.update(env)
    tempfile.tempdir = scratch
    _hide_devices()
    enter(env)
    _note_variables_read()
    _stay_off_the_network()
    _fetch_no_weights()
    _have_ample_memory()
    _start_no_compiler()
    multiprocessing.process.BaseProcess.start = refusing("another process")  # type: ignore[method-assign]
    multiprocessing.shared_memory.SharedMemory.__init__ = refusing("shared memory")  # type: ignore[method-assign]


def enter(env: dict[str, str]) -> None:
    """Change from the first launch's variables to this one's. Those that the engine set are kept."""
    for name in _first.keys() - env.keys():
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in env.items() if _first.get(name) != value} | _ours)


def import_read_others_than(env: dict[str, str]) -> bool:
    """Whether the engine, as it was imported, may not be what a launch with these variables would get."""
    changed = {name for name, _ in env.items() ^ _first.items()} - _ours.keys() - NO_DEVICES.keys()
    return any(name in _read or name.startswith(READ_BEFORE_PYTHON) for name in changed)


def refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        guess(f"it needs {what}")
        raise PretenceError(f"it needs {what}")

    return refuse


def _hide_devices() -> None:
    put, unset = os.putenv, os.unsetenv
    for name, value in NO_DEVICES.items():
        put(name, value)
    os.putenv = lambda name, value: None if os.fsdecode(name) in NO_DEVICES else put(name, value)
    os.unsetenv = lambda name: None if os.fsdecode(name) in NO_DEVICES else unset(name)


def _note_variables_read() -> None:
    class Watched(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> str:
            _read.add(name)
            return super().__getitem__(name)

        def copy(self) -> dict[str, str]:
            return {name: super(Watched, self).__getitem__(name) for name in self}

        def items(self) -> ItemsView[str, str]:  # to list them all is not to act on each
            return self.copy().items()

    os.environ.__class__ = Watched


def _stay_off_the_network() -> None:
    bind = socket.socket.bind

    def bind_any_free_port(self: socket.socket, address: object) -> None:
        if self.family == socket.AF_INET:
            bind(self, ("127.0.0.1", 0))

    socket.socket.bind = bind_any_free_port  # type: ignore[assignment]
    socket.socket.listen = lambda *args: None  # type: ignore[method-assign]
    with suppress(ImportError):
        import zmq

        zmq.Socket.bind = zmq.Socket.connect = refusing("a connection to another process")


def _have_ample_memory() -> None:
    """The launch's own machine may have far more than this one."""
    with suppress(ImportError):
        import psutil

        ample = psutil.virtual_memory()._replace(total=HOST_BYTES, available=HOST_BYTES)

        def virtual_memory() -> Any:
            guess("it asked how much memory the host has")
            return ample

        psutil.virtual_memory = virtual_memory


def _start_no_compiler() -> None:
    """Some kernels are built on first use, which takes minutes and many GiB."""
    start = subprocess.Popen.__init__

    def start_unless_compiler(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        command = " ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)
        if COMPILERS.match(command):
            refusing("a kernel that is compiled on first use")()
        guess(f"it asked this machine's {command.partition(' ')[0]}")
        start(self, args, *rest, **options)

    subprocess.Popen.__init__ = start_unless_compiler  # type: ignore[method-assign]


def _fetch_no_weights() -> None:
    """What the hub answers is a guess too: the launch's own machine may have what this one lacks."""
    from huggingface_hub import file_download
    from huggingface_hub.utils import _validators

    download, validate = file_download.hf_hub_download, _validators.validate_repo_id

    def download_small(repo_id: str, filename: str, **options: Any) -> Any:
        if filename.endswith(WEIGHT_FILES):
            refusing(f"the weights in {filename}")()
        return download(repo_id, filename, **options)

    def validate_and_note(repo_id: Any) -> None:
        if not Path(str(repo_id)).is_dir():
            guess(f"it looked for {repo_id} on the hub")
        validate(repo_id)

    file_download.hf_hub_download = download_small
    _validators.validate_repo_id = validate_and_note
