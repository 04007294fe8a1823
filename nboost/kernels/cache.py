"""The disk cache of compiled kernels.

Numba's own cache looks at a kernel's file alone, so it runs old code after a callee in another
file is edited. This one is keyed by every source that the kernel's module imports.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import compiler, config, serialize
from numba.core.caching import NullCache

_PACKAGE_PARENT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (nboost\.[\w.]+) import", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size
_IMPORTED_AT = time.time()


def cache_folder() -> Path:
    """Per user, because the entries are pickles."""
    return Path(os.environ.get("NBOOST_CACHE_DIR") or platformdirs.user_cache_dir("nboost"))


@functools.cache
def _read_module(name: str) -> str:
    path = _PACKAGE_PARENT.joinpath(*name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    text = path.read_text(encoding="utf-8")
    # A file edited since the import may not be the code that runs, so it must match no other run.
    edited = _IMPORTED_AT <= path.stat().st_mtime <= time.time()
    return f"{text}\n# {os.getpid()} {_IMPORTED_AT}" if edited else text


@functools.cache
def source_digest(source: str) -> str:
    """A hash of `source` and of all that it reaches by `from nboost.<module> import`."""
    reached: dict[str, str] = {}
    waiting = _IMPORT.findall(source)
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached[name] = _read_module(name)
            waiting += _IMPORT.findall(reached[name])
    return hashlib.sha256("\0".join([source, *reached.values()]).encode()).hexdigest()


@functools.cache
def _announce_compile() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("nboost: compiling for this machine; later runs reuse the result", file=sys.stderr)


class KernelCache(NullCache):
    """One file for each compiled function. A missing, damaged or unwritable one is a miss."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        # Generated modules have no file; they carry their text in `__source__`.
        source = function.__globals__.get("__source__") or _read_module(function.__module__)
        machine = codegen.magic_tuple(), sys.version, numba.__version__, config.BOUNDSCHECK
        key = repr((source_digest(source), function.__module__, str(signature), machine))
        digest = hashlib.sha256(key.encode()).hexdigest()[:32]
        return cache_folder() / f"{function.__name__}-{digest}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError):
            entry = self.path(sig, target_context.codegen()).read_bytes()
            checksum, payload = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compile()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with contextlib.suppress(OSError):
            path, payload = self.path(sig, cres.codegen), serialize.dumps(cres._reduce())
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(hashlib.sha256(payload).digest() + payload)
            os.replace(draft.name, path)
