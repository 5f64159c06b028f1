"""What was written for a release of anydev still runs, and what it stored still opens."""

import json
import platform
import shlex
import shutil
from pathlib import Path
from typing import Any

import pytest

import anydev
from command import Command
from outside import BUILD, setting
from support import ROOT, run_python, simulated_driver

RELEASED = ROOT / "tests/released"
ADD = """import sys, anydev
dev = anydev.device(sys.argv[1])
y = dev.array([1, 2, 3, 4], "uint32")
dev.load(sys.argv[2]).kernel("add", "inout u32* y, u32 amount").launch(1, 4, y, 10)
print(y.numpy().tolist())"""
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the module is for x86-64")


def need(backend: str) -> None:
    if not any(each.name == backend and each.available for each in anydev.backends()):
        pytest.skip(f"there is no {backend} device")


def check_module(backend: str, folder: str = ".", **variables: str) -> None:
    path = str(RELEASED / folder / f"add.{backend}")
    variables["ANYDEV_BACKENDS"] = f"cpu,{backend}"
    result = run_python("-c", ADD, backend, path, **variables)
    assert result.stdout.strip() == "[11, 12, 13, 14]", result.stderr


def test_python_program() -> None:
    result = run_python(str(RELEASED / "program.py"), ANYDEV_BACKENDS="cpu")
    assert (result.stdout.strip(), result.stderr) == ("all is as it was", "")


@on_x86_64
def test_cpu_module() -> None:
    check_module("cpu")


def test_wgsl_module() -> None:
    need("webgpu")
    check_module("webgpu")


def test_slang_package() -> None:
    need("vulkan")
    check_module("vulkan", "0.2.0")


def test_msl_module() -> None:
    check_module("metal", "0.2.0", **simulated_driver("metal"))


@pytest.mark.parametrize("folder", [".", "0.2.0"])
def test_opencl_container(folder: str) -> None:
    need("opencl")
    if not (BUILD / "CMakeCache.txt").exists() or not shutil.which("oclgrind"):
        pytest.skip("it needs a build that has found Oclgrind")
    check_module("opencl", folder, ANYDEV_OPENCL_LIBRARY=setting("ANYDEV_OCLGRIND_LIBRARY"))


def test_remote_agent_and_module() -> None:
    if not shutil.which("qemu-system-arm"):
        pytest.skip("qemu-system-arm is not installed")
    if any(each.name == "micro" and "not built" in each.reason for each in anydev.backends()):
        pytest.skip("the remote backend is not built")
    board = (
        "exec qemu-system-arm -M mps2-an386 -nodefaults -display none -chardev stdio,id=uart,mux=on"
        f" -echr 256 -serial chardev:uart -kernel {shlex.quote(str(RELEASED / 'agent.mps2-an386'))}"
    )
    check_module("micro", ANYDEV_MICRO_DEVICES=board, ANYDEV_REMOTE_TIMEOUT="60")


def lost_keys(old: Any, new: Any, place: str = "") -> list[str]:
    """The places in `old` that `new` lacks, or fills with another type."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            lost
            for key, value in old.items()
            for lost in lost_keys(value, new.get(key, ...), f"{place}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and old:
        return lost_keys(old[0], new[0] if new else ..., f"{place}[0]")
    return [] if type(old) is type(new) else [place]


@on_x86_64
def test_command_line_json(
    capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANYDEV_CACHE_DIR", str(tmp_path))
    shutil.copy(RELEASED / "add.cpu", tmp_path)
    for record in json.loads((RELEASED / "cli.json").read_text()):
        words = shlex.split(record["arguments"])
        if words == ["devices"]:  # Some backends are then unavailable on any machine.
            output = run_python("-m", "anydev", *words, "--json", ANYDEV_BACKENDS="cpu").stdout
            now = json.loads(output)
        else:
            now = Command(capsys).json(*words)
        assert now["format"] == 1
        assert lost_keys(record["output"], now) == [], words
