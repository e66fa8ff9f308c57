"""Stand-ins for the engine's compiled kernels, which cannot load without a driver or run without a device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.abc import Loader
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from deep.guesses import Unknown

# What a kernel returns, by its whole name: the shapes that the engine registers for torch.compile, and
# the answers of kernels that only say what the device supports.
results: dict[str, Callable[..., Any]] = {}


class Kernel:
    def __init__(self, name: str) -> None:
        self.name = self.__name__ = name
        self.default = self.out = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.name in results:
            return results[self.name](*args, **kwargs)
        return Unknown(f"the result of the kernel {self.name}")  # most write into their arguments


class _Compiled(Loader):
    """Finds the engine's compiled modules that hold kernels, and loads an empty module for each."""

    def __init__(self, packages: tuple[str, ...]) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> Any:
        if name.partition(".")[0] not in self.packages or path is None:
            return None
        spec = PathFinder.find_spec(name, path)
        is_compiled = spec and isinstance(spec.loader, ExtensionFileLoader)
        return ModuleSpec(name, self, origin=spec.origin) if spec and is_compiled else None

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Kernel:
            if name.startswith("__"):
                raise AttributeError(name)
            return Kernel(f"{module.__name__}.{name}")

        vars(module)["__getattr__"] = attribute


def pretend(*packages: str) -> None:
    """The kernels of these packages are in namespaces of torch.ops such as _C and _moe_C."""
    sys.meta_path.insert(0, _Compiled(packages))
    look_up, register_fake = torch._ops._OpNamespace.__getattr__, torch.library.register_fake
    load_library, bundled = torch.ops.load_library, set[str]()

    def load_unless_bundled(path: str) -> None:
        if set(packages) & set(Path(path).parent.parts[-3:]):
            bundled.add(Path(path).parent.name)  # its namespace has the name of its folder
        else:
            load_library(path)

    def kernel(namespace: Any, name: str) -> Any:
        if name.startswith("__") or not ("C" in namespace.name.split("_") or namespace.name in bundled):
            return look_up(namespace, name)
        with suppress(AttributeError):
            return look_up(namespace, name)
        setattr(namespace, name, found := Kernel(f"{namespace.name}::{name}"))
        return found

    def register(op: Any, function: Any = None, **options: Any) -> Any:
        namespace, _, name = str(getattr(op, "name", op)).partition("::")
        if not (
            name and isinstance(getattr(getattr(torch.ops, namespace), name.split(".")[0], None), Kernel)
        ):
            return register_fake(op, function, **options)

        def keep(shapes: Callable[..., Any]) -> Callable[..., Any]:
            return results.setdefault(f"{namespace}::{name}", shapes)

        return keep(function) if function else keep

    torch._ops._OpNamespace.__getattr__ = kernel
    torch.library.register_fake, torch.ops.load_library = register, load_unless_bundled
    with suppress(ImportError):
        from triton.runtime.jit import KernelInterface

        KernelInterface.__getitem__ = lambda self, grid: Kernel("written in Triton")
