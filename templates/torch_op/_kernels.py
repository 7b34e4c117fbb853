"""A routine's cubins on the GPU, through launch.so."""

import ctypes
import functools
import struct
from array import array
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int64, c_void_p
from typing import Any

import torch

from ._description import Description, Routine

_NO_BINARY_FOR_GPU = 209
_VERSIONS_A_MAJOR = 1000
_core: Any = torch._C

# Runs the kernels at sizes and strides that are settled. It takes each operand's address, or its value if it is `[]`.
Launch = Callable[..., None]


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1", mode=ctypes.RTLD_GLOBAL)


class Kernels:
    def __init__(self, description: Description, routine: Routine) -> None:
        if not routine.point_count:
            raise ValueError(f"{description.name} was exported with no kernels, so its tensors must be on the CPU")
        _driver()
        # Holding the interpreter's lock is quicker than handing it back for so short a call.
        library = ctypes.PyDLL(str(description.folder / "launch.so"))
        library.fntune_open.restype = c_void_p
        library.fntune_workspace_bytes.restype = c_int64
        library.fntune_workspace_bytes.argtypes = [c_void_p, c_char_p]
        library.fntune_launch.argtypes = [c_void_p, c_char_p, c_char_p]
        cubins = [(description.folder / name).read_bytes() for name in routine.cubins]
        # The library keeps pointers into these.
        self._tables = (
            len(description.dims),
            len(description.dims) + len(description.picked_dims),
            len(routine.operands),
            bytes.fromhex(routine.launcher_operands),
            routine.point_count,
            bytes.fromhex(routine.launcher_points),
            len(description.archs),
            (c_int * len(description.archs))(*description.archs),
            (c_char_p * len(cubins))(*cubins),
        )
        self._handle = library.fntune_open(*self._tables)
        if not self._handle:
            raise MemoryError
        self._description = description
        self._library = library
        self._launch = library.fntune_launch
        self._pack = struct.Struct("qPP" + "".join("d" if each.is_scalar else "P" for each in routine.operands)).pack

    def bind(self, device: int, sizes: Sequence[int], strides: Sequence[int]) -> Launch:
        """`sizes` ends in the picked ones, and `strides` has each operand's in turn."""
        handle, launch, pack = self._handle, self._launch, self._pack
        geometry = array("q", [*sizes, *strides]).tobytes()
        workspace_bytes = self._library.fntune_workspace_bytes(handle, geometry)
        current_stream = _core._cuda_getCurrentRawStream

        def launch_with(*operands: float) -> None:
            # The allocator hands the workspace on only to later work of the same stream.
            workspace = torch.empty(workspace_bytes, dtype=torch.uint8, device=device) if workspace_bytes else None
            call = pack(device, current_stream(device), 0 if workspace is None else workspace.data_ptr(), *operands)
            if status := launch(handle, geometry, call):
                raise RuntimeError(f"{self._description.name}: {self._explain(status, device)}")

        return launch_with

    def _explain(self, status: int, device: int) -> str:
        driver, needed = c_int(), self._description.cuda_version
        _driver().cuDriverGetVersion(ctypes.byref(driver))
        if driver.value < needed:
            return (
                f"its kernels need a driver for CUDA {needed // _VERSIONS_A_MAJOR}, and this one is for CUDA "
                f"{driver.value // _VERSIONS_A_MAJOR}; export it again on this machine"
            )
        if status == _NO_BINARY_FOR_GPU:
            major, minor = torch.cuda.get_device_capability(device)
            return f"it has no code for this GPU; export it with --arch sm_{major}{minor}"
        name = c_char_p()
        _driver().cuGetErrorName(status, ctypes.byref(name))
        return f"the launch failed with {(name.value or b'an unknown CUDA error').decode()}"
