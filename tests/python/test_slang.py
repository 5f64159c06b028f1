"""The kernels of slang/ against NumPy, on every device that takes Slang."""

import functools
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import anydev
from compilers import is_simulated, slang_library

KERNELS = Path(__file__).parent / "slang"
RANDOM = np.random.default_rng(0)


@functools.cache
def module(dev: anydev.Device, name: str) -> anydev.Module:
    slang_library()
    if dev.backend not in ("cpu", "cuda", "hip", "metal", "vulkan", "webgpu"):
        pytest.skip("Slang has no target for it")
    if is_simulated(dev) and dev.backend != "metal":
        pytest.skip("its compiler takes only plain C++")
    return dev.load(KERNELS / f"{name}.slang", ["-D", "TURNS=3"])


def basic(dev: anydev.Device, name: str) -> anydev.Kernel:
    return module(dev, "basics").kernel(name)


def ramp(count: int) -> np.ndarray:
    return np.arange(count, dtype="float32")


def test_reflection_gives_the_signature_and_the_block(dev: anydev.Device) -> None:
    axpy = basic(dev, "axpy")
    assert axpy.signature == "inout f32* y, in f32* x, f32 a, i32 n"
    assert axpy.required_block == (64, 1, 1)
    y, x = dev.array(ramp(100)), dev.array(ramp(100))
    axpy.launch(2, 64, y, x, 2.0, 99)
    assert_array_equal(y.numpy(), [*ramp(99) * 3, 99])
    with pytest.raises(anydev.InvalidArgument, match=r"compiled for \(64, 1, 1\)"):
        axpy.launch(4, 32, y, x, 2.0, 99)


def test_a_given_signature_must_agree(dev: anydev.Device) -> None:
    basics = module(dev, "basics")
    y = dev.array(ramp(4))
    basics.kernel("axpy", "void* y, f32*, f32 scale, u32").launch(
        1, 64, y, dev.array(ramp(4)), 1, 4
    )
    assert_array_equal(y.numpy(), ramp(4) * 2)
    for wrong in ("f32*, f32*, f32", "f32*, i32*, f32, i32", "f32* x, f32* y, f32, i32"):
        with pytest.raises(anydev.InvalidArgument):
            basics.kernel("axpy", wrong)
    with pytest.raises(anydev.InvalidArgument, match="declared 'in', but its buffer is writable"):
        basics.kernel("axpy", "in f32* y, in f32* x, f32 a, i32 n")


def test_imports_generics_macros_and_unused_parameters(dev: anydev.Device) -> None:
    y = dev.zeros(16, "float32")
    basic(dev, "norm").launch(2, (4, 2), 5, dev.zeros(0, "int32"), y)
    assert_array_equal(y.numpy(), ramp(16) * 8)


def test_remainders_and_rounding(dev: anydev.Device) -> None:
    y = dev.zeros(8, "int32")
    basic(dev, "arithmetic").launch(1, None, y=y, b=-0.5, a=-7)
    assert_array_equal(y.numpy(), [*np.fmod(-7 - ramp(4), 3), *np.rint(ramp(4) - 0.5)])


def test_shared_memory_barriers_and_atomics(dev: anydev.Device) -> None:
    x = RANDOM.integers(-99, 99, (5, 64), "int32")
    each, total = dev.zeros(5, "int32"), dev.zeros(1, "int32")
    basic(dev, "sums").launch(5, 64, dev.array(x), each, total)
    assert_array_equal(each.numpy(), x.sum(1))
    assert total.numpy() == x.sum()


def test_interlocked_functions(dev: anydev.Device) -> None:
    x = RANDOM.integers(0, 1000, 320, "uint32")
    counts, others = dev.zeros(4, "uint32"), dev.array(np.int32([0, 0, 0, 0, 0, 8]))
    words = dev.zeros(2, "uint32")
    module(dev, "atomics").kernel("histogram").launch(5, 64, dev.array(x), counts, others, words)
    assert_array_equal(words.numpy(), [0, 10])
    assert_array_equal(counts.numpy(), np.bincount(x % 4))
    assert_array_equal(others.numpy(), [x.max(), 5, 31, 7, 9, 8])


def test_a_buffer_has_its_arguments_length(dev: anydev.Device) -> None:
    lengths, y = basic(dev, "lengths"), dev.zeros(3, "uint32")
    floats = dev.zeros(100, "float32")
    lengths.launch(1, 1, floats[:7], floats[:6], floats[:5], y)
    assert_array_equal(y.numpy(), [7, 3, 20])
    lengths.launch(1, 1, floats[:0], floats, dev.zeros(0, "uint8"), y)
    assert_array_equal(y.numpy(), [0, 50, 0])

    graph = dev.graph()
    node = graph.add_launch(lengths, 1, 1, floats, floats, floats, y)
    graph.launch()
    node.set_arg(0, floats[:9])
    graph.launch()
    assert_array_equal(y.numpy(), [9, 50, 400])


def test_buffers_of_structs_and_vectors_have_cs_layout(dev: anydev.Device) -> None:
    layout = np.dtype([("place", "3f4"), ("mass", "f4"), ("spin", "2f4"), ("tags", "2i4")])
    words = RANDOM.integers(1, 9, (8, 8)).astype("float32")
    steps = ramp(32).reshape(8, 4)
    particles = dev.array(words)
    basic(dev, "particles").launch(1, 8, particles, dev.array(steps))
    expected = words.view(layout)[:, 0]
    expected["place"] += steps[:, :3] * expected["mass"][:, None]
    expected["spin"] = expected["spin"][:, ::-1]
    expected["tags"][:, 1] += expected["tags"][:, 0]
    assert particles.numpy().tobytes() == expected.tobytes()
    with pytest.raises(anydev.InvalidArgument, match="aligned"):
        basic(dev, "particles").launch(1, 8, particles, dev.array(ramp(40))[1:])


def test_values_have_cs_layout(dev: anydev.Device) -> None:
    mixed = struct.pack("4f?3f4i12f", *range(1, 5), True, *range(5, 24))
    y = dev.zeros(10, "float32")
    for flag in (True, False):
        basic(dev, "values").launch(1, 1, y, flag, mixed, 2, ramp(2).tobytes(), ramp(16).tobytes())
        assert_array_equal(y.numpy(), [1, 4, 1, 7.5, 10, 15, 19, flag, 1, 14])


def test_globals_come_first_and_belong_to_the_launch(dev: anydev.Device) -> None:
    main = module(dev, "globals").kernel("main")
    assert main.signature == (
        "inout f32* y, f32 a, i32 n, i32 unused, in f32* far, in f32* pair_x, f32 pair_scale, "
        "bytes[4] pushed, in f32* own_x, f32 own_scale, bytes[4] shift"
    )
    far, x, own = (dev.array(ramp(16) * scale) for scale in (1, 10, 100))
    pushed, shift = struct.pack("f", 0.5), struct.pack("f", 0.25)
    results = [dev.zeros(16, "float32") for _ in range(3)]
    for a, y in enumerate(results):
        main.launch(1, 16, y, a, 15, 0, far, x, 3, pushed, own, 4, shift)
    for a, y in enumerate(results):
        assert_array_equal(y.numpy(), [*(ramp(15) * (430 + a) + 0.75), 0])


def test_half(dev: anydev.Device) -> None:
    if "f16" not in dev.features:
        with pytest.raises(anydev.Unsupported, match="16"):
            module(dev, "halves")
        return
    x = RANDOM.integers(-9, 9, (7, 2)).astype("float16")
    y = dev.zeros(7, "float16")
    module(dev, "halves").kernel("halves").launch(1, 8, y, dev.array(x), 1.5)
    assert_array_equal(y.numpy(), np.maximum(x[:, 0], abs(x[:, 1])) * 1.5 + 7)


def test_waves_have_the_devices_width(dev: anydev.Device) -> None:
    if "subgroups" not in dev.features:
        with pytest.raises(anydev.Unsupported):
            module(dev, "waves")
        return
    x = RANDOM.integers(0, 10, 128, "int32")
    result = dev.zeros((128, 20), "int32")
    module(dev, "waves").kernel("waves").launch(1, 128, dev.array(x), result)
    y = result.numpy()
    width = y[0, 0]
    assert width == dev.limits.subgroup_size or dev.backend == "webgpu"
    for i, row in enumerate(y):
        lane, wave = i % width, np.arange(i - i % width, i - i % width + width)
        v = x[wave]
        expected = [width, lane, v.sum(), -v.min(), v[lane ^ 1], np.prod(v[:lane] % 2)]
        if i % 3 != 0:
            active = wave[wave % 3 != 0]
            v, before = x[active], x[active[active < i]]
            ballot = sum(1 << int(k % width) for k in active[v > 4])
            expected += [*np.uint64([ballot]).view("int32"), v.sum(), before.sum(), v.min()]
            expected += [np.bitwise_or.reduce(v), v[0], i == active[0], (v > 4).sum()]
            expected += [(before > 4).sum(), 9 in v, 0 not in v, len(set(v // 9)) == 1]
        assert_array_equal(row[: len(expected)], expected, f"thread {i}")
