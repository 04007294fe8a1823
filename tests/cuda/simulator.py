"""Numba's CUDA simulator, behind the part of the CUDA package's interface that nboost uses."""

import sys
from types import SimpleNamespace

import numpy as np
from numba import njit
from numba.cuda.simulator import kernel as simulated
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

from nboost.kernels.intrinsics import fma

RUBBISH = 0x7B  # what new device memory holds


class Launcher:
    def __init__(self, run):
        self._run = run

    def __getitem__(self, sizes):
        return lambda *args: self._run(*sizes, args)


def _like_a_kernels(arg):
    """Fields are attributes, and dividing by zero raises nothing."""
    if isinstance(arg, tuple):
        return getattr(arg, "_make", tuple)([_like_a_kernels(part) for part in arg])
    assert not isinstance(arg, np.ndarray), "a host array would be copied at every launch"
    if isinstance(arg, FakeCUDAArray):
        return arg._ary.view(np.recarray) if arg.dtype.names else arg._ary
    return np.array(arg)[()]


def _shared_array(shape, dtype):
    """Numba's own has a race, in which two threads of a block get different arrays."""
    caller, launch = sys._getframe(1), vars(simulated._get_kernel_context())
    return launch.setdefault(f"{caller.f_code}:{caller.f_lineno}", np.empty(shape, dtype))


class Simulator:
    shared = SimpleNamespace(array=_shared_array)
    libdevice = SimpleNamespace(
        double_as_longlong=lambda value: np.float64(value).view(np.int64),
        longlong_as_double=lambda bits: np.int64(bits).view(np.float64),
    )

    def __init__(self):
        fused = njit("float64(float64, float64, float64)")(lambda x, y, z: fma(x, y, z))
        self.libdevice.fma = lambda *terms: np.float64(fused(*terms))

    def __getattr__(self, name):
        return getattr(simulated._get_kernel_context(), name)

    def device_array(self, shape, dtype, order):
        array = np.empty(shape, dtype, order)
        array.ravel("K").view(np.uint8)[:] = RUBBISH
        return FakeCUDAArray(array)

    def as_cuda_array(self, array):
        return array.owner

    def jit(self, device, inline):
        return lambda function: function if device else Launcher(self._runner(function))

    def _runner(self, function):
        def thread(args):
            with np.errstate(all="ignore"):
                function(*args)

        def run(grid, threads, args):
            interval = sys.getswitchinterval()
            sys.setswitchinterval(2e-5)  # the simulator polls its barriers, and races show sooner
            try:
                simulated.FakeCUDAKernel(thread, device=False)[grid, threads](_like_a_kernels(args))
            finally:
                sys.setswitchinterval(interval)

        return run
