"""The public classes that name each other: a device makes tensors, and a tensor has a device.

They share a module so that no import goes in a circle. Only such methods are here, and their work
is done below. The rest of each class is its base, which knows only the bases beneath it.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any, ClassVar, Protocol, cast
from weakref import WeakSet

from . import _abi, _checks, _serving
from ._assign import assign
from ._capture import captures, note_workspace
from ._config import Uses, launch_config, tensors_in
from ._copy import check_shapes, copy_into, source_of
from ._device import BaseDevice
from ._dlpack import to_dlpack
from ._dtype import PACKED
from ._errors import Error, InvalidArgument
from ._graph import BaseGraph, Order, order_code
from ._handle import Handle, KeptSet
from ._kept import allocating
from ._launch import BoundLaunch, Code, make_launcher
from ._library import PointerResult, c, create, finishes, unchecked, wait
from ._module import BaseKernel, BaseModule, Constants
from ._node import BaseNode
from ._stream import BaseStream, Priority, chosen, stream_handle
from ._system import after_fork
from ._tensor import BaseTensor, Shape

_new = object.__new__
_tensor_create = unchecked("tensor_create")
_SHAPE_PACKERS = [struct.Struct(f"{ndim}q").pack for ndim in range(9)]
_pack_size = _SHAPE_PACKERS[1]

_default_streams: dict[int, Stream] = {}
after_fork(_default_streams.clear)


class Device(BaseDevice):
    """One device of one backend. It lives as long as the process. `str` gives such as "vulkan:0".

    It can be pickled. If the other process cannot have it, its uses there raise the reason.
    """

    __module__ = "anydev"
    __slots__ = ()
    _known: ClassVar[dict[int, Any]] = {}

    def empty(self, shape: Shape, dtype: object = "float32") -> Tensor:
        """A new tensor whose elements are not set. A shape is an integer or a sequence."""
        try:
            packed = PACKED[dtype]
            if type(shape) is tuple or type(shape) is list:
                ndim = len(shape)
                sizes = _SHAPE_PACKERS[ndim](*shape)
            else:
                ndim = 1
                sizes = _pack_size(shape)
        except (LookupError, TypeError, struct.error):
            pass
        else:
            result = PointerResult()
            if error := _tensor_create(self._parameter, packed, sizes, ndim, 0, result):
                c.release(error)  # the general way collects garbage, or says what is wrong
                return Tensor._create(self, shape, dtype)
            tensor = _new(Tensor)
            tensor._handle = result[0]
            return tensor
        return Tensor._create(self, shape, dtype)

    def zeros(self, shape: Shape, dtype: object = "float32") -> Tensor:
        """A new tensor that reads as zero on every stream."""
        return Tensor._create(self, shape, dtype, _abi.TENSOR_ZEROED)

    def pinned(self, shape: Shape, dtype: object = "float32") -> Tensor:
        """Host memory that this device copies at full speed. numpy.from_dlpack shares it."""
        return Tensor._create(self, shape, dtype, _abi.TENSOR_PINNED)

    def pin(self, data: object) -> Tensor:
        """A pinned tensor over a contiguous array or buffer, such as an mmap, which it keeps.

        It is read-only if `data` is. Leave the memory alone while a copy is queued. If the driver
        does not take it, copies are staged, and kernels and graphs refuse it: see
        anydev_tensor_pin().
        """
        return _serving.pin(Tensor, self, data)

    def reserve(self, shape: Shape, dtype: object = "float32") -> Tensor:
        """A tensor that grows where it is, up to `shape`. No row is usable until `commit`.

        See anydev_tensor_reserve() for what may use it.
        """
        return _serving.reserve(Tensor, self, shape, dtype)

    def open_shared(self, handle: bytes) -> Tensor:
        """The tensor whose `share` gave these bytes. It outlives the process that shared it."""
        return _serving.open_shared(Tensor, self, handle)

    def array(self, data: object, dtype: object = None) -> Tensor:
        """A copy of an array, a buffer, a list or any library's tensor, in any layout.

        Host data is converted to `dtype`. Only a number that becomes a float may change, to the
        nearest of that type. These raise InvalidArgument:

        - masked values, as they do in copies and launches;
        - an imaginary part, for a real type;
        - a number that an integer type lacks, such as 20 as `int4`, 1.5 as `int32` or 2 as `bool`;
        - a number beyond a float type's range, or an infinity or NaN that it lacks;
        - a list with no `dtype` that no one type holds exactly, such as `[-1, 2**63]`.

        Unlike `from_dlpack`, it takes PyTorch's tensors that need a gradient or are lazily
        conjugated, and whatever a library can bring to the host but not export.
        """
        if isinstance(source := source_of(Tensor, data, dtype), Tensor):
            return source._clone(self)
        tensor = self.empty(source.shape, source.dtype or "uint8")
        allocating(c.tensor_write, tensor._handle, source.pointer, source.nbytes)
        return tensor

    def wrap(self, pointer: int, nbytes: int, owner: object, *, read_only: bool = False) -> Tensor:
        """A uint8 tensor over the caller's memory. `owner` is kept for as long as it is used."""
        return Tensor._wrap(self, pointer, nbytes, owner, _abi.TENSOR_READ_ONLY if read_only else 0)

    def stream(self, priority: Priority = "normal") -> Stream:
        """A new stream, which is not ordered with any other.

        `priority` is "low", "normal" or "high": see anydev_stream_create_with_priority().
        """
        return Stream._create(self, priority)

    def wrap_stream(self, handle: int) -> Stream:
        """Borrows the driver's stream, which must outlive the result and its events."""
        return Stream._borrow(self, handle)

    @property
    def default_stream(self) -> Stream:
        """What `stream=None` means, unless a stream is current."""
        known = _default_streams.get(self._handle)
        return known or _default_streams.setdefault(self._handle, Stream._default(self))

    def graph(self, order: Order = "data") -> Graph:
        """An empty graph, to be built node by node. `order` is as for `Stream.capture`."""
        return Graph._of(create(c.graph_create, self._handle, order_code(order)), KeptSet())

    def compile(
        self, source: str, options: Iterable[str] = (), *, language: str | None = None
    ) -> Module:
        """Compiles source in the backend's own language, or with `language="slang"` in Slang.

        Each option is one compiler argument. anydev_module_compile() says what is cached.
        """
        if language is not None:
            if not isinstance(language, str) or language.lower() != "slang":
                raise InvalidArgument(
                    f"language must be 'slang', or None for the backend's own, not {language!r}"
                )
            options = ["--language=slang", *_checks.sequence(options, "options")]
        return Module._compile(self, source, options)

    def load(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        options: Iterable[str] = (),
    ) -> Module:
        """Loads a binary or compiles source, from a file or bytes. Only source takes options."""
        return Module._load(self, path_or_bytes, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._label,)


class _AbsentDevice(Device):
    """Unpickled where it cannot be had. Each use asks for it again, and so raises the reason."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in BaseDevice.__slots__:
            raise AttributeError(f"'Device' object has no attribute {name!r}")
        return getattr(Device._named(self._label), name)

    def __repr__(self) -> str:
        return f"<anydev.Device {self._label}: unavailable>"


def _unpickled(label: str) -> Device:
    """It raises nothing: a pool's worker would die, and leave its caller waiting for ever."""
    try:
        return Device._named(label)
    except Error:
        absent = _new(_AbsentDevice)
        absent._label = label
        return absent


class Tensor(BaseTensor):
    """Memory on a device, with a dtype and a shape. It may be dropped while work still uses it.

    Printing it shows up to 1,000 elements; none in a capture, or if their writers are held up or
    have failed. It has no truth value, `==` with data raises TypeError, and it hashes by identity:
    test `t.numpy()` instead. `copy.copy` copies its memory, and it cannot be pickled.
    """

    __module__ = "anydev"
    __slots__ = ()

    @property
    def device(self) -> Device:
        """The device that it belongs to."""
        return Device._of(self._layout.device)

    def address(self, stream: Stream | None = None) -> int:
        """The address, for other libraries' work on one stream. The memory is not lent out.

        The stream's work so far counts as a use, so call this again after the last such work. In a
        capture, the graph keeps the tensor.
        """
        for capture in tuple(captures):
            capture.kept.take_from([self])
        return create(c.tensor_address, self._live(), stream_handle(chosen(stream, self)))

    def fill(self, value: object, stream: Stream | None = None) -> Node | None:
        """Sets every element to a number, or repeats a pattern of 1, 2, 4, 8 or 16 bytes."""
        pattern, queue = self._pattern(value), stream_handle(chosen(stream, self))
        return Node._recorded(create(c.fill, self._live(), *pattern, queue), self)

    def copy_from(self, source: object, stream: Stream | None = None) -> Node | None:
        """Copies in a tensor or host data of the same dtype and shape, in the stream's order.

        To or from host memory or a pinned tensor, a flat side suits any shape of its size. Host
        data and other libraries' tensors are free on return. Across devices, the current stream is
        the destination's, or else the source's. anydev_copy() and anydev_copy_from_host() say when
        it waits.
        """
        return Node._recorded(copy_into(self, source, stream), self, source)

    def __setitem__(self, key: object, value: object) -> None:
        """Assigns a tensor, host data or a number as NumPy does, on the current stream.

        It broadcasts and converts: see anydev_assign(). A graph keeps host data as it is now, so
        use a pinned tensor for data that changes.
        """
        Node._recorded(assign(self[key], value, None), self, value)

    def astype(self, dtype: object, stream: Stream | None = None, *, copy: bool = True) -> Tensor:
        """A new, contiguous tensor with NumPy's values; without `copy`, this one if it will do.

        A float that an integer type cannot hold saturates, and NaN gives 0. In a capture the result
        is allocated at once and each launch fills it, as with `copy` and `reshape`.
        """
        if not copy and self.dtype == dtype:
            return self
        made = self.device.empty(self.shape, dtype)
        Node._recorded(assign(made, self, stream), self)
        return made

    def copy(self, stream: Stream | None = None) -> Tensor:
        """A new, contiguous tensor, filled in the stream's order."""
        return self.astype(self.dtype, stream)

    def reshape(self, *shape: Shape, stream: Stream | None = None) -> Tensor:
        """A view if any strides give one, and otherwise a copy. One size may be -1."""
        if not shape:
            raise TypeError("reshape() needs a shape")
        made, node = self._reshape(shape[0] if len(shape) == 1 else shape, stream)
        Node._recorded(node, self)
        return made

    def copy_to(self, host: object, stream: Stream | None = None) -> None:
        """Copies into an array or a buffer, after the work that writes this tensor.

        With a stream, the copy takes its place in that stream instead. It blocks either way.
        """
        self._copy_to(host, stream)

    def to(self, device: Device | str) -> Tensor:
        """A contiguous copy on any device, taken after the work that writes this tensor."""
        return self._clone(Device._from(device))

    def commit(self, rows: int) -> None:
        """Makes the first `rows` rows of a reserved tensor usable. It never shrinks.

        New rows are not set. Its address, its views and graphs that use it stay valid.
        """
        _serving.commit(self, rows)

    @property
    def committed(self) -> int:
        """How many rows of a reserved tensor are usable."""
        return _serving.commit(self, 0)

    def share(self) -> bytes:
        """Waits for the work on it, and gives a handle for `Device.open_shared` in any process.

        The handle is good while this process has the tensor. The first call moves its memory, so it
        must come before the address is handed out, and no other thread may be using it.
        anydev_tensor_share() has the limits.
        """
        return _serving.share(self)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares the memory with another library, whose `from_dlpack` calls this.

        On CUDA and HIP the consumer's `stream` waits for the work on the tensor, and elsewhere the
        host does. None is the default stream, and -1 waits for nothing. CUDA also takes 1 (legacy)
        and 2 (per-thread) but not 0; ROCm takes 0 but not 1 or 2.

        It copies only to reach `dl_device`, so `np.from_dlpack(t, device="cpu")` works from any
        device, or to protect a read-only tensor from those who would write it: PyTorch, JAX, TVM
        and any library on a CUDA or HIP device. `copy=True` always copies, and `copy=False` never
        does. A legacy capsule cannot say "read-only", so other consumers are refused one of such a
        tensor.
        """
        return to_dlpack(self, stream, max_version, dl_device, copy)


def _tensor_handle(tensor: object, what: str) -> int:
    return _checks.instance(tensor, Tensor, what)._live()


class Event(Handle):
    """A point in a stream's work."""

    __module__ = "anydev"
    __slots__ = ()

    @property
    def device(self) -> Device:
        """The device that it belongs to."""
        return Device._owning(self._handle)

    def query(self, *, timeout: float = 0) -> bool:
        """Whether the work before the event finishes within `timeout` seconds."""
        return finishes(self._handle, timeout)

    def synchronize(self) -> None:
        """Waits for the work before the event."""
        wait(self._handle)

    def seconds_since(self, start: Event) -> float:
        """Waits for both events, which were recorded with `timing=True` on one device."""
        earlier = _checks.instance(start, Event, "start")._handle
        seconds = ctypes.c_double()
        c.event_seconds_since(self._handle, earlier, ctypes.byref(seconds))
        return seconds.value


class Stream(BaseStream):
    """A queue of work that runs in order. Streams are ordered with each other only by `wait`.

    In `with stream:` it is the current stream of this thread or asyncio task on its device. Blocks
    nest, and entering one orders nothing. Launches, bound calls, `fill`, `copy_from`, assignment,
    `astype`, `copy`, `reshape`, `address` and `Graph.launch` take the current stream if they name
    none. `Device.array`, `Device.zeros`, `numpy`, `copy_to` and `to` run at once.
    """

    __module__ = "anydev"
    __slots__ = ()
    device: Device
    """The device that it belongs to."""

    def record(self, timing: bool = False) -> Event:
        """An event that completes with the work queued so far. `seconds_since` needs `timing`."""
        return Event._adopt(
            create(c.stream_record, self._handle, _abi.EVENT_TIMING if timing else 0)
        )

    def wait(self, event: Event) -> None:
        """Puts later work after `event`. It may block if the event is of another device."""
        c.stream_wait(self._handle, _checks.instance(event, Event, "event")._handle)

    def callback(self, function: Callable[[], object]) -> Node | None:
        """Queues a call of `function` on another thread, which holds up this stream.

        It may drop anydev's objects, but not use them. An exception goes to sys.unraisablehook.
        """
        return Node._callback(c.stream_callback, self._handle, function)

    def call_native(self, function: Callable[[int], object], uses: Uses = ()) -> Node | None:
        """Calls `function(native_stream)`, which queues another library's work on `uses`.

        `uses` is as for `Kernel.launch`. A capture records that work if the device has the feature
        native_capture. Otherwise each launch of the graph calls the function, as it would a
        callback, and an exception then fails the stream. See anydev_stream_call_native().
        """
        return Node._native(c.stream_call_native, self._handle, function, uses)

    @contextmanager
    def workspace(self, nbytes: int) -> Iterator[Tensor]:
        """Scratch memory for work on this stream, as a uint8 tensor in a `with` block.

        The tensor and its views are closed when the block ends. Queued work is not affected.
        anydev_workspace_release() says how a capture plans it.
        """
        size = _checks.integer(nbytes, "nbytes", 0, _checks.U64_MAX)
        scratch = Tensor._adopt(allocating(create, c.workspace_acquire, self._handle, size))
        note_workspace(size)
        scratch._workspace_views = WeakSet()
        try:
            yield scratch
        finally:
            for view in list(scratch._workspace_views):
                c.release(view._close())
            c.workspace_release(scratch._close())

    @contextmanager
    def capture(self, order: Order = "data") -> Iterator[Graph]:
        """Records this stream's commands in a `with` block into a graph, and runs none.

        Meanwhile it is this thread's current stream. An exception discards the graph.
        anydev_capture_begin() says what cannot be recorded.

        Two nodes always run in turn if one declares that it writes bytes that the other uses.
        `order` says what else holds: with "data" a node with an undeclared access keeps its place,
        with "recorded" every node does, and with "explicit" there are only the edges that you add.
        """
        yield from Graph._capture(self, order)


class Module(BaseModule):
    """Compiled code, loaded on one device."""

    __module__ = "anydev"
    __slots__ = ()
    device: Device
    """The device that it belongs to."""

    def kernel(
        self,
        name: str,
        signature: str | None = None,
        *,
        constants: Constants | None = None,
        subgroup_size: int | None = None,
    ) -> Kernel:
        """The kernel `name`, with a signature such as "inout f32* y, in f32* x, f32 a, i32 n".

        With none, it takes the code's: anydev_kernel_create() has the rules of both. `constants`
        sets specialization constants, or WGSL's overrides, by id or by name. With `subgroup_size`,
        every subgroup has that many threads.
        """
        code = self._find(name, signature, constants, subgroup_size)
        kernel = Kernel._of(code)
        extra = Tensor, code.keywords, code.required_block
        kernel.launch = make_launcher(code, MethodType(_launch, code), Node._launched, *extra)
        return kernel

    def variable(self, name: str) -> Tensor:
        """A tensor over a variable of the module, with its type if the code tells, or of uint8.

        Every launch that may use the module's variables counts as a use of it. See
        anydev_module_variable().
        """
        return self._variable(Tensor, name)


class Launcher(Protocol):
    def __call__(
        self,
        grid: Shape | Tensor | None = None,
        block: Shape | None = None,
        /,
        *args: object,
        stream: Stream | None = None,
        shared_bytes: int = 0,
        cluster: Shape | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
        uses: Uses = (),
        **named: object,
    ) -> Node | None: ...


class Call(Protocol):
    """What `Kernel.bind` returns. `call(stream=None)` queues it, and is the cheapest launch.

    It keeps its kernel and tensors alive.
    """

    def __call__(self, stream: Stream | None = None) -> Node | None: ...


def _launch(
    code: Code,
    grid: Shape | Tensor | None = None,
    block: Shape | None = None,
    /,
    *args: object,
    stream: Stream | None = None,
    shared_bytes: int = 0,
    cluster: Shape | None = None,
    cooperative: bool = False,
    programmatic: bool = False,
    uses: Uses = (),
    **named: object,
) -> Node | None:
    grid, block, args = code.arrange(grid, block, args, named)
    config = launch_config(grid, block, shared_bytes, cluster, cooperative, programmatic, uses)
    return Node._recorded(code.launch(config, args, stream), *args, *tensors_in(config))


def _call(bound: BoundLaunch, stream: Stream | None = None) -> Node | None:
    return Node._recorded(bound.call(stream), bound)


class Kernel(BaseKernel):
    """A function of a module, with its signature. `launch` queues it."""

    __module__ = "anydev"
    __slots__ = ("launch",)
    device: Device
    """The device that it belongs to."""
    launch: Launcher
    """Queues the kernel on `grid` blocks of `block` threads.

    Each is an integer, or up to three. With no `block`, it takes `required_block`. `grid` may also
    be a tensor of three uint32, which is read when the launch runs. The arguments are these, and
    anydev_launch() says which it refuses:

    - for a pointer: a tensor, any object with `__dlpack__`, None, or an integer address, which
      anydev does not track;
    - for a scalar: a Python or NumPy number that fits the type. An integer type takes no float;
    - for `bytes[N]`: any buffer of N bytes;
    - for `local T*`: a size in bytes.

    They may go by name, and so may `grid` and `block`. A parameter with the name of an option or of
    a Python keyword gains an underscore: `stream_`, `lambda_`.

    `uses` names the tensors that the kernel reaches by address, as in `[(a, "in"), (b, "out")]`.
    `shared_bytes` is dynamic shared memory, and `cluster` counts blocks. With `cooperative`, all
    blocks are resident together. With `programmatic`, the kernel may start before the one ahead has
    ended, and waits for it itself. Each of these four needs a feature.

    The usual launch runs no Python code: the library itself reads anydev's and PyTorch's GPU
    tensors, numbers, None and most options. Anything else takes a slower path, so `bind` it.
    """

    def bind(
        self,
        grid: Shape | Tensor | None = None,
        block: Shape | None = None,
        /,
        *args: object,
        shared_bytes: int = 0,
        cluster: Shape | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
        uses: Uses = (),
        **named: object,
    ) -> Call:
        """Checks and packs a launch once. Calling the result with a stream queues it."""
        grid, block, args = self._code.arrange(grid, block, args, named)
        config = launch_config(grid, block, shared_bytes, cluster, cooperative, programmatic, uses)
        bound = self._code.bind(config, args)
        call: Call = bound.launcher(MethodType(_call, bound), Node._launched)
        return call


class Node(BaseNode):
    """One command in a graph, which it keeps alive. Updates affect later launches only."""

    __module__ = "anydev"
    __slots__ = ()

    @property
    def child(self) -> Graph:
        """The graph that this node embeds. Updates to it change the outer graph."""
        return Graph._of(create(c.node_child, self._handle), self._graph_kept())


class Graph(BaseGraph):
    """Commands and the order among them. It keeps alive all that they use."""

    __module__ = "anydev"
    __slots__ = ()

    def _node(self, handle: int) -> Node:
        node = Node._adopt(handle)
        node._kept = self._kept
        return node

    @property
    def device(self) -> Device:
        """The device that it belongs to."""
        return Device._owning(self._handle)

    def launch(self, stream: Stream | None = None) -> Node | None:
        """Queues the whole graph. In a capture, it is embedded as a child.

        anydev_graph_launch() has the rules for other libraries' captures.
        """
        node = self._launch(stream_handle(chosen(stream, self)))
        return Node._recorded(node, self) if node else None

    def rebind(self, old: Tensor, new: Tensor) -> None:
        """Moves every use of the bytes of `old`, through any view, to the same place in `new`."""
        self._kept.take_from([new])
        c.graph_rebind(self._handle, _tensor_handle(old, "old"), _tensor_handle(new, "new"))

    def _prepare(self, after: Iterable[Node], *used: object) -> list[Node]:
        """The predecessors of a new node, checked first so that a bad one leaves none behind."""
        items = _checks.sequence(after, "after")
        nodes = [_checks.instance(item, Node, "each item of after") for item in items]
        if any(node._place()[0] != self._handle for node in nodes):
            raise InvalidArgument("after names a node of another graph")
        self._kept.take_from(used)
        return nodes

    def _join(self, before: list[Node], handle: int) -> Node:
        return self._follow(before, self._node(handle))

    def _follow(self, before: list[Node], node: Node) -> Node:
        for predecessor in before:
            c.graph_add_edge(self._handle, predecessor._handle, node._handle)
        return node

    def add_launch(
        self,
        kernel: Kernel | None = None,
        grid: Shape | Tensor | None = None,
        block: Shape | None = None,
        /,
        *args: object,
        after: Iterable[Node] = (),
        shared_bytes: int = 0,
        cluster: Shape | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
        uses: Uses = (),
        **named: object,
    ) -> Node:
        """Adds what `kernel.launch` would queue. It also waits for the nodes in `after`."""
        given = named.pop("kernel", None) if kernel is None else kernel
        code = _checks.instance(given, Kernel, "kernel")._code
        grid, block, args = code.arrange(grid, block, args, named)
        config = launch_config(grid, block, shared_bytes, cluster, cooperative, programmatic, uses)
        before = self._prepare(after, *args, *tensors_in(config))
        keep: list[object] = []
        launch = code.describe_launch(config, args, keep)
        return self._join(before, create(c.graph_add_launch, self._handle, *launch))

    def add_copy(self, destination: Tensor, source: Tensor, *, after: Iterable[Node] = ()) -> Node:
        """Adds a copy between tensors of this graph's device."""
        before = self._prepare(after, destination, source)
        tensors = _tensor_handle(destination, "destination"), _tensor_handle(source, "source")
        check_shapes(destination, source)
        return self._join(before, create(c.graph_add_copy, self._handle, *tensors))

    def add_fill(self, tensor: Tensor, value: object, *, after: Iterable[Node] = ()) -> Node:
        """Adds what `tensor.fill` would queue."""
        before = self._prepare(after, tensor)
        handle = _tensor_handle(tensor, "tensor")
        pattern = tensor._pattern(value)
        return self._join(before, create(c.graph_add_fill, self._handle, handle, *pattern))

    def add_callback(self, function: Callable[[], object], *, after: Iterable[Node] = ()) -> Node:
        """Adds what `Stream.callback` would queue."""
        before = self._prepare(after)
        node = Node._callback(c.graph_add_callback, self._handle, function)
        return self._follow(before, cast(Node, node))

    def add_native(
        self, function: Callable[[int], object], uses: Uses = (), *, after: Iterable[Node] = ()
    ) -> Node:
        """Adds what `Stream.call_native` would record."""
        before = self._prepare(after)
        node = Node._native(c.graph_add_native, self._handle, function, uses)
        return self._follow(before, cast(Node, node))

    def _embed(self, add: Callable[..., Any], child: Graph, *flag: Tensor) -> int:
        handles = [_tensor_handle(tensor, "flag") for tensor in flag]
        handles.append(_checks.instance(child, Graph, "body" if flag else "child")._handle)
        self._kept.take_from([child, *flag])
        self._workspace_bytes += child._workspace_bytes
        return create(add, self._handle, *handles)

    def add_child(self, child: Graph, *, after: Iterable[Node] = ()) -> Node:
        """Embeds a copy of `child` as it is now. `Node.child` gives the copy, for updates."""
        return self._join(self._prepare(after), self._embed(c.graph_add_child, child))

    def add_while(self, flag: Tensor, body: Graph) -> Node:
        """Embeds `body`, to run for as long as `flag`, one uint32 on the device, is not 0.

        The flag is read before each turn. The node comes after all earlier nodes, and before all
        later ones. anydev_graph_add_while() says who reads it.
        """
        return self._node(self._embed(c.graph_add_while, body, flag))

    def add_if(self, flag: Tensor, body: Graph) -> Node:
        """As `add_while`, for one turn at most."""
        return self._node(self._embed(c.graph_add_if, body, flag))

    def add_edge(self, before: Node, after: Node) -> None:
        """Makes `after` wait for `before`, which was added earlier."""
        first = _checks.instance(before, Node, "before")
        second = _checks.instance(after, Node, "after")
        c.graph_add_edge(self._handle, first._handle, second._handle)

    @property
    def nodes(self) -> list[Node]:
        """In the order added. A child graph is one node."""
        indices = range(self.info().node_count)
        return [self._node(create(c.graph_node, self._handle, index)) for index in indices]
