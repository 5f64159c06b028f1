"""Assignment with NumPy's casts and broadcasting, of a tensor, host data or a number."""

from __future__ import annotations

import math
from typing import Any

from . import _checks, _host
from ._convert import numpy, refuse_masks
from ._copy import is_foreign
from ._dlpack import import_to_copy
from ._dtype import BOOL, INT, STRUCT_LETTERS, UINT, DType, fill_pattern
from ._errors import InvalidArgument
from ._kept import allocating
from ._library import c, create, wait
from ._stream import BaseStream, chosen, stream_handle
from ._tensor import BaseTensor, is_capturing

# What the library converts among.
_USUAL = {*STRUCT_LETTERS, "bfloat16"}


class OutOfRange(InvalidArgument, OverflowError):
    """Python's number does not fit an integer type, which NumPy too refuses."""


def _pattern(number: float, dtype: DType) -> bytes:
    try:
        if dtype.code in (INT, UINT, BOOL):
            return fill_pattern(bool(number) if dtype.code == BOOL else int(number), dtype)
        number = float(number)
    except (ValueError, OverflowError):
        raise OutOfRange(f"{_checks.describe(number)} does not fit {dtype}") from None
    try:
        return fill_pattern(number, dtype)
    except InvalidArgument:
        return fill_pattern(math.copysign(math.inf, number), dtype)


def _cast(data: Any, dtype: DType, shape: tuple[int, ...]) -> Any:
    """An array of `dtype`, or of a type that the device is to convert."""
    np = numpy()
    refuse_masks(data)
    array = np.asarray(data)
    is_number = array.dtype.kind in "biufc" or array.dtype.type.__module__ == "ml_dtypes"
    strangers = [] if is_number else [x for x in array.flat if not hasattr(x, "__abs__")]
    if strangers or not (is_number or array.dtype == object):
        raise TypeError("it holds something other than numbers")
    is_typed = not isinstance(data, list | tuple | range | int | float | complex)
    # NumPy's result for a float that is out of range depends on the processor.
    truncates = is_typed and "float" in array.dtype.name and dtype.code in (INT, UINT)
    if array.dtype.name in _USUAL and dtype in _USUAL and (truncates or dtype.name == "bfloat16"):
        return array
    array = np.asarray(array if is_typed else data, _host.numpy_dtype(dtype))
    # The device cannot repeat what is less than a byte.
    return np.broadcast_to(array, shape) if dtype.bits < 8 else array


def _readable(data: object, dtype: DType, shape: tuple[int, ...]) -> _host.HostMemory:
    try:
        return _host.readable(_cast(data, dtype, shape))
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        kind = OutOfRange if isinstance(error, OverflowError) else InvalidArgument
        raise kind(f"cannot assign {_checks.describe(data)} to {dtype}: {error}") from None


def assign(destination: BaseTensor, value: object, stream: BaseStream | None) -> int:
    """Gives the handle of its node in a capture, and otherwise 0."""
    stream = chosen(stream, destination)
    target, queue, dtype = destination._live(), stream_handle(stream), destination.dtype
    if foreign := not isinstance(value, BaseTensor) and is_foreign(value):
        value = import_to_copy(BaseTensor, value)
        # The host's data is kept as it is now, whichever library has it.
        if isinstance(value, BaseTensor) and value.device.backend == "cpu" and is_capturing(stream):
            value = value._clone(destination.device)
    if isinstance(value, BaseTensor):
        node = allocating(create, c.assign, target, value._live(), queue)
        if foreign and not node:
            wait(value._live())
        return node
    if isinstance(value, int | float) and not _host.is_array(value) and dtype in _USUAL:
        pattern = _pattern(value, dtype)
        return allocating(create, c.fill, target, pattern, len(pattern), queue)
    memory = _readable(value, dtype, destination.shape)
    if memory.dtype is dtype and not memory.shape and dtype.bits >= 8:
        return allocating(create, c.fill, target, memory.pointer, memory.nbytes, queue)
    is_recorded = is_capturing(stream)
    if memory.dtype is dtype and memory.shape == destination.shape and not is_recorded:
        allocating(c.copy_from_host, target, memory.pointer, memory.nbytes, queue)
        return 0
    source = BaseTensor._create(destination.device, memory.shape, memory.dtype)
    if is_recorded:
        allocating(c.tensor_write, source._live(), memory.pointer, memory.nbytes)
    else:
        allocating(c.copy_from_host, source._live(), memory.pointer, memory.nbytes, queue)
    return allocating(create, c.assign, target, source._live(), queue)
