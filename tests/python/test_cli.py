"""The anydev command, but for `run`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import anydev
from command import Command
from support import run_python, source


@pytest.fixture
def command(capsys: pytest.CaptureFixture[str]) -> Command:
    return Command(capsys)


def test_version(command: Command) -> None:
    assert run_python("-m", "anydev", "--version").stdout == f"anydev {anydev.__version__}\n"
    assert command.json("--version") == {"format": 1, "version": anydev.__version__}


@pytest.mark.parametrize("words", [[], ["devices"], ["run"], ["bench"], ["cache"]])
def test_help_needs_no_library(words: list[str]) -> None:
    result = run_python("-m", "anydev", *words, "--help", ANYDEV_LIBRARY="/absent.so")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(" ".join(["usage: anydev", *words]))


def test_a_missing_library_is_one_message() -> None:
    result = run_python("-m", "anydev", "devices", ANYDEV_LIBRARY="/absent.so")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "/absent.so" in result.stderr


def test_only_run_needs_numpy() -> None:
    script = """import sys; sys.modules["numpy"] = None
from anydev.cli import main
assert main(["devices"]) == main(["bench", "cpu", "--size=1K", "--seconds=0"]) == 0
sys.exit(main(["run", "k.c", "-s", "", "-g", "1"]))"""
    result = run_python("-c", script, ANYDEV_BACKENDS="cpu")
    assert (result.returncode, result.stderr) == (
        2,
        "anydev: this needs NumPy: pip install numpy\n",
    )
    assert "not measured" not in result.stdout


def test_a_closed_pipe_is_quiet() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONPATH": str(Path(anydev.__file__).parents[1])}
    words = [sys.executable, "-m", "anydev", "--version"]
    result = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a command: devices, run"),
        (["device"], "'device' is not a command"),
        (["devices", "--all"], "--all"),
        (["devices", "abacus"], "abacus"),
        (["devices", "cpu:7"], "no device 'cpu:7'"),
        (["bench", "--size", "big"], "'big' is not a size"),
        (["bench", "--size", "0"], "at least 1"),
        (["bench", "--seconds", "nan"], "'nan' is not a number"),
        (["cache", "empty"], "invalid choice"),
    ],
)
def test_a_mistake_is_one_line(command: Command, words: list[str], message: str) -> None:
    assert message in command.mistake(*words)


def test_devices_lists_each_device_and_each_reason(command: Command) -> None:
    text, data = command.text("devices"), command.json("devices")
    assert [entry["device"] for entry in data["devices"]] == list(map(str, anydev.devices()))
    for dev, entry, line in zip(
        anydev.devices(), data["devices"], text.splitlines()[1:], strict=False
    ):
        assert line.startswith(f"{dev} ")
        assert line.endswith(dev.name.rstrip())
        assert set(entry["features"]) == dev.features
        assert entry["limits"]["memory_bytes"] == dev.limits.memory_bytes


def test_devices_says_why_a_backend_is_unavailable() -> None:
    settings = {"ANYDEV_BACKENDS": "cpu,opencl", "ANYDEV_OPENCL_LIBRARY": "/absent.so"}
    data = json.loads(run_python("-m", "anydev", "--json", "devices", **settings).stdout)
    text = run_python("-m", "anydev", "devices", **settings).stdout
    reasons = {entry["backend"]: entry["reason"] for entry in data["unavailable"]}
    assert "/absent.so" in reasons["opencl"] or "not built; install" in reasons["opencl"]
    for backend, reason in reasons.items():
        assert any(line.startswith(backend) and reason in line for line in text.splitlines())


def test_names_work_as_people_type_them(command: Command) -> None:
    listed = command.json("Devices", "CPU:0", " cpu ")["devices"]
    assert [entry["device"] for entry in listed] == ["cpu:0", "cpu:0"]


def test_bench_gives_every_figure(command: Command, dev: anydev.Device) -> None:
    [found] = command.json("bench", dev, "--size", "4 KiB", "--seconds", "0")["devices"]
    assert (found["device"], found["copy_bytes"], found["not_measured"]) == (str(dev), 4096, {})
    assert [*found["seconds"]] == ["launch", "launch_and_wait", "allocate_and_free"]
    assert len(found["bytes_per_second"]) == 5
    assert all(value > 0 for value in (found["seconds"] | found["bytes_per_second"]).values())


def test_bench_says_what_it_cannot_measure(
    command: Command, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ANYDEV_CC", "/absent/cc")
    monkeypatch.setenv("ANYDEV_CACHE_BYTES", "0")
    lines = command.text("bench", "cpu", "--size=1M", "--seconds=0").splitlines()
    assert lines[0].endswith("with copies of 1 MiB")
    assert "not measured" in lines[1]
    assert "/absent/cc" in lines[1]
    assert lines[-1].endswith("B/s")


@pytest.mark.parametrize("limit", ["1GB", "512MiB", "1 G", "-1", "99999999999G"])
def test_cache_refuses_the_limits_that_the_library_does(command, cpu, monkeypatch, limit):
    monkeypatch.setenv("ANYDEV_CACHE_BYTES", limit)
    with pytest.raises(anydev.InvalidArgument) as refusal:
        cpu.compile(source("cpu", "axpy"))
    assert str(refusal.value) in command.mistake("cache")


@pytest.mark.parametrize(
    ("variable", "below"),
    [("ANYDEV_CACHE_DIR", ""), ("XDG_CACHE_HOME", "anydev"), ("HOME", ".cache/anydev")],
)
def test_cache_shows_and_clears_what_the_library_stored(
    command: Command,
    cpu: anydev.Device,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    variable: str,
    below: str,
) -> None:
    for name in ("ANYDEV_CACHE_DIR", "ANYDEV_CACHE_BYTES", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "ma mémoire"))
    folder = tmp_path / "ma mémoire" / below
    empty = {"format": 1, "folder": str(folder), "entries": 0, "bytes": 0, "limit_bytes": 512 << 20}
    assert command.json("cache") == empty

    cpu.compile(source("cpu", "axpy"))
    [entry] = folder.iterdir()
    (folder / "notes.entry").write_text("the user's own")
    on_disk = max(entry.stat().st_size, entry.stat().st_blocks * 512)
    assert command.json("cache", "show") == empty | {"entries": 1, "bytes": on_disk}
    assert command.text("cache", "clear").startswith("Removed 1 entry")
    assert [path.name for path in folder.iterdir()] == ["notes.entry"]
    assert not cpu.compile(source("cpu", "axpy")).from_cache


def test_cache_finds_and_counts_as_the_library_does(
    command: Command, cpu: anydev.Device, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The library's count shows only in what it evicts. Both pass over a relative XDG folder."""
    for name in ("ANYDEV_CACHE_DIR", "ANYDEV_CACHE_BYTES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    cpu.compile(source("cpu", "axpy"))
    shown = command.json("cache")
    assert shown["entries"] == 1
    folder = Path(shown["folder"])
    for limit, kept in ((shown["bytes"], 1), (shown["bytes"] - 1, 0)):
        next(folder.iterdir()).unlink()
        monkeypatch.setenv("ANYDEV_CACHE_BYTES", str(limit))
        cpu.compile(source("cpu", "axpy"))
        assert len(list(folder.iterdir())) == kept
