"""The package's functions, which give a program its first objects."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable

from . import _checks, _foreign
from ._device import backend_names
from ._device_records import Backend
from ._dlpack import import_tensor, import_to_copy
from ._errors import DLPackError
from ._interruptible import interruptible
from ._library import c
from ._module import _compiler_options
from ._objects import Device, Tensor


def device(name: str | None = None) -> Device:
    """The device "cuda:1", a backend's first usable one ("cuda"), or with no name the best one.

    anydev_device_get() says which is the best.
    """
    return Device._named(name)


def devices() -> list[Device]:
    """The usable devices of every backend."""
    return Device._usable()


def backends() -> list[Backend]:
    """Every backend and plug-in, and whether it has a usable device. It starts their drivers."""
    probes = ((name, *Device._probe(name)) for name in backend_names())
    return [
        Backend._of(name=name, available=bool(found), reason="" if found else reason)
        for name, found, reason in probes
    ]


def load_plugin(path: str | os.PathLike[str]) -> str:
    """Adds the backend of a plug-in, and returns its name for `device`.

    anydev_load_plugin() says what is refused.
    """
    backend = ctypes.c_char_p()
    c.load_plugin(_path(path), ctypes.byref(backend))
    return (backend.value or b"").decode()


def compile_file(
    target: str,
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    options: Iterable[str] = (),
) -> None:
    """Compiles a .slang file to a binary for `Device.load`, with no need of the device.

    `target` is such as "cuda:sm_90", "hip:gfx942", "metal", "vulkan", "webgpu" or "cpu".
    """
    name = _checks.text(target, "the target")
    arguments = (name, _path(path), _path(output), *_compiler_options(options))
    interruptible(lambda: c.compile_file(*arguments))


def _path(path: object) -> bytes:
    return _checks.text(os.fspath(path) if isinstance(path, os.PathLike) else path, "the path")


def from_dlpack(
    source: object, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor that shares the memory of another library's tensor, or of a DLPack capsule.

    Its first use comes after the work that the other library has queued on its current stream.
    Later work of the two is not ordered. What is read-only stays so, as JAX's arrays are.

    It is a copy if `copy` is true, or if that is None and only a copy can be on `device`. With
    `copy=False`, that raises DLPackError instead.
    """
    target = None if device is None else Device._from(device)
    if isinstance(source, Tensor):
        tensor = source.view()
    elif not copy and (copy is not None or target is None):
        tensor = import_tensor(Tensor, source, None)
    elif not isinstance(tensor := import_to_copy(Tensor, source), Tensor):
        return (target or Device._named("cpu")).array(tensor)
    if not copy and target in (None, tensor.device):
        return tensor.view(read_only=True) if _foreign.is_immutable(source) else tensor
    if not copy and copy is not None:
        raise DLPackError(f"a tensor on {tensor.device} cannot reach {target} without a copy")
    return tensor.to(target or tensor.device)
