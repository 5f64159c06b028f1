"""anydev.h and python.h in ctypes' terms. A test holds this file against the headers."""

from ctypes import POINTER, Structure, c_char_p, c_int32, c_int64, c_uint32, c_uint64, sizeof
from ctypes import c_void_p as pointer
from typing import Any

KIND_CPU, KIND_DISCRETE_GPU, KIND_INTEGRATED_GPU, KIND_ACCELERATOR, KIND_SOFTWARE = 1, 2, 3, 4, 5
TENSOR_PINNED, TENSOR_ZEROED, TENSOR_READ_ONLY, TENSOR_CONTIGUOUS = 1, 2, 4, 8
EXPORT_NO_WAIT, EXPORT_COPIED = 1, 2
EVENT_TIMING = 1
PRIORITY_LOW, PRIORITY_NORMAL, PRIORITY_HIGH = -1, 0, 1
ARG_TENSOR, ARG_ADDRESS, ARG_INT, ARG_UINT, ARG_FLOAT, ARG_BYTES = 1, 2, 3, 4, 5, 6
PARAMETER_POINTER, PARAMETER_SCALAR, PARAMETER_BYTES, PARAMETER_LOCAL = 1, 2, 3, 4
ACCESS_READ, ACCESS_WRITE = 1, 2
LAUNCH_COOPERATIVE, LAUNCH_PROGRAMMATIC = 1, 2
ORDER_DATA, ORDER_RECORDED, ORDER_EXPLICIT = 0, 1, 2
MAX_DIMENSIONS = 64
MAX_SHARE_BYTES = 2048

# Records that the struct module packs, because it is quicker than ctypes and checks ranges.
ARG_FORMAT = "IIPqd"
CONSTANT_FORMAT = "II32s"
LAUNCH_CONFIG_FORMAT = "II3I3I3IIPPII"
USE_FORMAT = "PII"


class Sized(Structure):
    """A struct that starts with its own size."""

    def __init__(self, *values: object) -> None:
        super().__init__(sizeof(self), *values)


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    named = [(name, ctype) for ctype, names in groups for name in names.split()]
    return [("struct_size", c_uint32), *named]


class DeviceInfo(Sized):
    _fields_ = _fields(
        (c_int32, "kind dlpack_type index"), (c_char_p, "label backend name arch uuid features")
    )


class Limits(Sized):
    _fields_ = _fields(
        (c_uint32 * 3, "max_grid max_block"),
        (c_uint32, "max_block_threads max_cluster_blocks max_shared_bytes"),
        (c_uint32, "subgroup_size compute_units"),
        (c_uint64, "memory_bytes max_allocation_bytes max_binding_bytes binding_alignment"),
    )


class MemoryStats(Sized):
    _fields_ = _fields(
        (c_uint32, "padding"),
        (c_uint64, "in_use reserved cached quarantined peak peak_reserved largest_block limit"),
        (c_uint64, "allocations driver_allocations pinned_in_use pinned_reserved staging free"),
    )


class TensorInfo(Sized):
    _fields_ = _fields(
        (c_uint32, "flags dtype ndim"),
        (POINTER(c_int64), "shape strides"),
        (c_uint64, "nbytes"),
        (pointer, "device"),
    )


class ModuleInfo(Sized):
    _fields_ = _fields(
        (c_uint32, "from_cache"),
        (pointer, "binary"),
        (c_uint64, "binary_size"),
        (POINTER(c_char_p), "kernel_names"),
        (c_uint32, "kernel_count padding"),
    )


class KernelOptions(Sized):
    _fields_ = _fields(
        (c_uint32, "constant_count"), (c_char_p, "constants"), (c_uint32, "subgroup_size padding")
    )


class KernelInfo(Sized):
    _fields_ = _fields(
        (c_uint32, "parameter_count"),
        (c_char_p, "name"),
        (c_uint32, "max_block_threads"),
        (c_uint32 * 3, "required_block"),
        (c_char_p, "signature"),
    )


class ParameterInfo(Sized):
    _fields_ = _fields(
        (c_uint32, "kind"), (c_char_p, "name"), (c_uint32, "dtype access size padding")
    )


class StreamStats(Sized):
    _fields_ = _fields((c_uint32, "padding"), (c_uint64, "launches replayed"))


class NodeInfo(Sized):
    _fields_ = _fields((c_uint32, "index"), (pointer, "graph kernel"))


class GraphInfo(Sized):
    _fields_ = _fields(
        (c_uint32, "node_count command_count edge_count longest_path padding"),
        (c_uint64, "arena_bytes"),
    )


# One letter a type. "e" is an anydev_error*, and "v" is void.
TYPES: dict[str, Any] = {
    "e": pointer,
    "v": None,
    "p": pointer,
    "s": c_char_p,
    "i": c_int32,
    "I": c_uint32,
    "q": c_int64,
    "Q": c_uint64,
}

# Each function without its "anydev_", as "result:parameters".
FUNCTIONS = {
    "version": "s:",
    "error_code": "i:p",
    "error_message": "s:p",
    "retain": "v:p",
    "release": "v:p",
    "poll": "e:pqp",
    "shutdown": "v:",
    "backend_count": "I:",
    "backend_name": "s:I",
    "load_plugin": "e:sp",
    "backend_device_count": "e:sp",
    "device_get": "e:sp",
    "device_of": "e:pp",
    "device_get_info": "e:pp",
    "device_get_limits": "e:pp",
    "device_synchronize": "e:p",
    "memory_get_stats": "e:pp",
    "memory_reset_peak": "e:p",
    "memory_trim": "e:p",
    "memory_set_limit": "e:pQ",
    "tensor_create": "e:pIpIIp",
    "tensor_view": "e:pIppIqIp",
    "tensor_reshape": "e:ppIppp",
    "tensor_to_text": "e:ppQp",
    "tensor_wrap": "e:ppIpIIppp",
    "tensor_clone": "e:ppp",
    "tensor_get_info": "e:pp",
    "tensor_native": "e:ppp",
    "tensor_address": "e:ppp",
    "tensor_map": "e:pp",
    "tensor_read": "e:ppQ",
    "tensor_write": "e:ppQ",
    "tensor_pin": "e:ppIpIIppp",
    "tensor_reserve": "e:pIpIp",
    "tensor_commit": "e:pQp",
    "tensor_share": "e:ppQp",
    "tensor_open_shared": "e:ppQp",
    "tensor_from_dlpack": "e:ppp",
    "tensor_from_dlpack_legacy": "e:ppp",
    "tensor_to_dlpack": "e:ppIp",
    "tensor_to_dlpack_legacy": "e:ppIp",
    "stream_create": "e:pp",
    "stream_create_with_priority": "e:pip",
    "stream_default": "e:pp",
    "stream_wrap": "e:ppp",
    "stream_native": "e:pp",
    "stream_synchronize": "e:p",
    "stream_reset": "e:p",
    "stream_get_stats": "e:pp",
    "stream_begin_batch": "e:p",
    "stream_end_batch": "e:p",
    "stream_is_capturing": "e:pp",
    "stream_record": "e:pIp",
    "stream_wait": "e:pp",
    "stream_callback": "e:ppppp",
    "stream_call_native": "e:pppIppp",
    "event_synchronize": "e:p",
    "event_seconds_since": "e:ppp",
    "copy": "e:pppp",
    "assign": "e:pppp",
    "copy_from_host": "e:ppQp",
    "copy_to_host": "e:ppQp",
    "fill": "e:ppIpp",
    "workspace_acquire": "e:pQp",
    "workspace_release": "v:p",
    "module_compile": "e:pspIp",
    "module_load": "e:ppQpIp",
    "module_load_file": "e:pspIp",
    "compile_file": "e:ssspI",
    "module_get_info": "e:pp",
    "module_export": "e:ppp",
    "module_variable": "e:psp",
    "module_constant_id": "e:psp",
    "kernel_create": "e:psspp",
    "kernel_get_info": "e:pp",
    "kernel_get_parameter": "e:pIp",
    "kernel_parameter_index": "e:psp",
    "kernel_registers": "e:pp",
    "kernel_static_shared_bytes": "e:pp",
    "kernel_occupancy": "e:ppIp",
    "launch": "e:pppIpp",
    "call_create": "e:pppIp",
    "call_launch": "e:ppp",
    "capture_begin": "e:pIp",
    "capture_end": "e:p",
    "capture_abort": "v:p",
    "graph_create": "e:pIp",
    "graph_add_launch": "e:ppppIp",
    "graph_add_copy": "e:pppp",
    "graph_add_fill": "e:pppIp",
    "graph_add_callback": "e:ppppp",
    "graph_add_native": "e:pppIppp",
    "graph_add_while": "e:pppp",
    "graph_add_if": "e:pppp",
    "graph_add_child": "e:ppp",
    "graph_add_edge": "e:ppp",
    "graph_launch": "e:ppp",
    "graph_rebind": "e:ppp",
    "graph_node": "e:pIp",
    "graph_get_info": "e:pp",
    "graph_to_dot": "e:ppQp",
    "trace_begin": "e:s",
    "trace_end": "e:",
    "trace_summary": "e:pQp",
    "node_get_info": "e:pp",
    "node_set_arg": "e:pIp",
    "node_set_grid": "e:pp",
    "node_child": "e:pp",
    "python_destroy_capsule": "v:p",
    "python_call": "v:p",
    "python_call_native": "i:pp",
    "python_launcher": "p:p",
    "python_work_stream": "p:pp",
    "python_produced_on": "e:pp",
    "python_call_on": "e:ppipIp",
    "python_method": "p:psp",
    "python_watch_signals": "v:Q",
    "python_call_until": "p:pp",
    "python_kept_base": "p:",
    "python_watch": "e:pp",
    "python_let_go": "v:p",
    "python_keeping_device": "p:",
    "python_torch_hook": "p:s",
}
