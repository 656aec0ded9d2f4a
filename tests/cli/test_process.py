"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from tiny_level import tiny_level

from q3bsp import World

Q3BSP = [sys.executable, "-m", "q3bsp"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    World(tiny_level()).save("tiny.bsp")


def run(*arguments, stdout=subprocess.PIPE):
    return subprocess.run([*Q3BSP, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)


def test_version():
    assert run("--version").stdout == f"q3bsp {version('q3bsp')}\n"


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [("--help", {"numpy"}), ("info tiny.bsp", set()), ("pvs tiny.bsp -60,0,5 3", set())],
)
def test_quick_commands_load_no_heavy_library(line, unwanted, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = run(*line.split())
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "click" in modules
    assert not modules & {"numba", "scipy", "rich", "PIL", "moderngl", "pyglet", *unwanted}


def test_a_reader_that_stops_early_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        result = run("info", "tiny.bsp", stdout=pipe)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_report_that_cannot_be_written_is_an_error():
    with Path("tiny.bsp").open() as read_only:
        result = run("info", "tiny.bsp", "--json", stdout=read_only)
    assert (result.returncode, result.stderr) == (1, "error: standard output: Bad file descriptor\n")


def test_a_terminal_that_knows_only_ascii(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("tiny.bsp").rename("café.bsp")
    assert run("info", "café.bsp").stdout.startswith(r"caf\xe9.bsp")


def test_ctrl_c_ends_quietly():
    os.mkfifo("slow.json")
    with subprocess.Popen(
        [*Q3BSP, "compile", "slow.json"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        # Opens once the compile is about to read. Closing it ends a read that began just after the signal.
        with Path("slow.json").open("w"):
            process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")
    assert not Path("slow.bsp").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 finds its display through DISPLAY")
def test_view_with_no_display_says_what_to_do(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    result = run("view", "tiny.bsp")
    assert result.returncode == 1
    assert "q3bsp render" in result.stderr and "Traceback" not in result.stderr
