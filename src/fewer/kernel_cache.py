"""Keeps compiled kernels on disk, and loads one only if it is whole and up to date.

Numba's own cache looks at the kernel's file alone, so it misses a change to what the kernel
inlines from other files. It also ignores a folder that it can't write to, and trusts damaged
machine code.
"""

import hashlib
import inspect
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType

import llvmlite
import numba
import numpy as np
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

Signature = tuple[numba.types.Type, ...]
_DIGEST_BYTES = 32


class KernelCache(NullCache):
    """A file per kernel and signature: a digest of the sources and the code, then the code."""

    def __init__(self, function: Callable[..., object], options: str) -> None:
        self._function = function
        self._compiler = f"{numba.__version__} {llvmlite.__version__} {np.__version__} {options}"
        self._folders = _folders(Path(inspect.getfile(function)).parent, numba.config.CACHE_DIR)
        self._sources(())  # reads the files as they were imported: they may change before a call

    @property
    def writable_folder(self) -> Path | None:
        for folder in self._folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        for folder in self._folders:
            with suppress(OSError):
                stored = (folder / self._name(signature, context)).read_bytes()
                digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if digest == self._digest(signature, code):
                    # Numba would load its whole compiler here, in a quarter of a second.
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Signature, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals or not (folder := self.writable_folder):
            return
        code = dumps(compiled._reduce())
        # A torn file fails its digest, so neither a full disk nor a second writer does harm.
        with suppress(OSError):
            path = folder / self._name(signature, compiled.target_context)
            path.unlink(missing_ok=True)  # it may be another user's
            path.write_bytes(self._digest(signature, code) + code)

    def _name(self, signature: Signature, context: BaseContext) -> str:
        variant = repr((signature, context.codegen().magic_tuple(), sys.implementation.cache_tag))
        name = f"{self._function.__module__}.{self._function.__name__}"
        return f"{name}.{_hash(variant.encode()).hex()[:16]}.nbc"

    def _digest(self, signature: Signature, code: bytes) -> bytes:
        return _hash(b"".join([self._compiler.encode(), *self._sources(signature), code]))

    def _sources(self, signature: Signature) -> list[bytes]:
        """Digests of all that goes into the kernel's code, its arguments' own classes included."""
        classes = [getattr(argument, "instance_class", type(argument)) for argument in signature]
        package = self._function.__module__.partition(".")[0]
        seen: set[int] = set()
        return [
            digest
            for root in (self._function, *classes)
            for digest in _reachable(root, package, seen)
        ]


@cache
def _folders(source: Path, chosen: str) -> list[Path]:
    """The user's choice, then beside the source, then the user's cache. All of them are read."""
    own = f"{source.name}-{_hash(bytes(source)).hex()[:16]}"  # installations stay apart
    usual = [source / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, own)]
    return [Path(chosen, own), *usual] if chosen else usual


def _reachable(value: object, package: str, seen: set[int]) -> Iterator[bytes]:
    """Digests of a constant, or of the file of `package` that defines `value` and all it names."""
    value = getattr(value, "py_func", value)  # a kernel's Python function
    if isinstance(value, int | float | str | np.generic | np.ndarray):
        yield _hash(np.asarray(value).tobytes())  # Numba freezes globals into the code
    elif isinstance(value, tuple):
        for item in value:
            yield from _reachable(item, package, seen)
    elif id(value) not in seen and (home := _home(value, package)):
        seen.add(id(value))
        yield _hash_file(inspect.getfile(home))
        if inspect.isfunction(value):
            for named in _named_by(value.__code__, value.__globals__, package):
                yield from _reachable(named, package, seen)


def _home(value: object, package: str) -> ModuleType | None:
    module = inspect.getmodule(value)
    return module if module and module.__name__.partition(".")[0] == package else None


def _named_by(code: CodeType, scope: dict[str, object], package: str) -> Iterator[object]:
    """The globals that `code` may use, also those that it reaches as `module.name`."""
    found = [scope[name] for name in code.co_names if name in scope]
    for value in found:  # the list grows, so `module.inner.name` is reached too
        if inspect.ismodule(value) and _home(value, package):
            members = (vars(value)[name] for name in code.co_names if name in vars(value))
            found += [m for m in members if not any(m is known for known in found)]
    yield from found
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _named_by(inner, scope, package)


def _hash(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@cache
def _hash_file(path: str) -> bytes:
    return _hash(Path(path).read_bytes())
