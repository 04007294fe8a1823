"""Compiling a first fit's later kernels on a second core, while the fit compiles its earlier ones.

Numba compiles one function at a time in a process, so this takes another process. The two share
nothing but the disk cache: whatever is not there when the fit wants it, the fit compiles itself.
"""

import contextlib
import functools
import os
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from nboost.kernels.cache import cache_folder


@functools.cache
def compile_ahead(*kernels: Any) -> None:
    """Takes routines, and kernels without array arguments, in the order that they are needed."""
    # In a frozen or embedded program, the executable is the program.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if getattr(sys, "frozen", False) or not is_python:
        return
    with contextlib.suppress(OSError):  # sources that cannot be read, as in a zip, have no cache
        missing = [kernel.function for kernel in kernels if not kernel.is_cached()]
        if len(missing) > 1:
            names = [f"{function.__module__}:{function.__name__}" for function in missing]
            threading.Thread(target=_run_compiler, args=(names,), daemon=True).start()


def _run_compiler(names: list[str]) -> None:
    with contextlib.suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, *names],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )


if __name__ == "__main__":
    parent = os.getppid()
    for name in sys.argv[1:]:
        if os.getppid() != parent:  # the fit has been killed
            break
        pkgutil.resolve_name(name).compile()
