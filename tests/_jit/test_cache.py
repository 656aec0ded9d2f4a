"""The disk cache, on a copy of the package that the tests may edit."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import q3bsp

PROBE = """
from q3bsp._jit.decorators import kernel
from q3bsp.geometry.vectors import dot

@kernel
def probe(x):
    return dot((x, x, x), (1.0, 2.0, 3.0))
"""
SCRIPT = "import logging; logging.basicConfig(level='INFO'); from q3bsp.probe import probe; print(probe(1.0))"


@pytest.fixture
def run(tmp_path):
    shutil.copytree(Path(q3bsp.__file__).parent, tmp_path / "q3bsp")
    (tmp_path / "q3bsp/probe.py").write_text(PROBE)

    def run(cache="cache"):
        env = {**os.environ, "Q3BSP_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-c", SCRIPT]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        return float(done.stdout), done.stderr

    return run


def test_a_kernel_is_built_once_and_again_when_a_module_that_it_calls_changes(run, tmp_path):
    assert "Building kernels" in run()[1]
    assert run() == (6, "")
    vectors = tmp_path / "q3bsp/geometry/vectors.py"
    vectors.write_text(vectors.read_text().replace("a[1] * b[1] + a[2] * b[2]", "a[1] * b[1] - a[2] * b[2]"))
    assert run()[0] == 0


@pytest.mark.parametrize(
    ("imports", "name"),
    [
        ("from q3bsp.geometry import vectors, constants", "constants.GAIN"),
        ("from .geometry.constants import GAIN", "GAIN"),
        ("from . import geometry; from .geometry import constants as c", "geometry.constants.GAIN"),
        ("from q3bsp.geometry.constants import *", "TABLE[1500]"),
        ("import q3bsp.geometry.constants", "q3bsp.geometry.constants.Kind.GAIN.value"),
        ("import importlib; PAIR = 0, importlib.import_module('q3bsp.geometry.constants').GAIN", "PAIR[1]"),
    ],
)
def test_an_edited_constant_takes_effect_however_it_is_imported(run, tmp_path, imports, name):
    probe = f"{PROBE}\n{imports}\n".replace("dot((x, x, x), (1.0, 2.0, 3.0))", f"x * {name}")
    (tmp_path / "q3bsp/probe.py").write_text(probe)
    for gain in 2, 30:
        (tmp_path / "q3bsp/geometry/constants.py").write_text(
            f"import enum, numpy\nGAIN = {gain}\nTABLE = numpy.zeros(3000)\nTABLE[1500] = GAIN\n"
            "Kind = enum.Enum('Kind', {'GAIN': GAIN})"
        )
        assert run()[0] == gain
    assert run() == (30, "")


def test_swapped_fields_of_an_argument_take_effect(run, tmp_path):
    for fields, low in ("low high", 1), ("high  low", 2):
        (tmp_path / "q3bsp/probe.py").write_text(
            "from collections import namedtuple\nfrom q3bsp._jit.decorators import kernel\n"
            f"Span = namedtuple('Span', '{fields}')\n"
            "@kernel\ndef low(spans): return spans[0].low\nprobe = lambda x: low((Span(x, 2 * x),))"
        )
        assert run()[0] == low


def test_an_intrinsic_that_is_edited_during_a_run_takes_effect_in_the_next(run, tmp_path):
    probe = PROBE.replace("dot((x, x, x), (1.0, 2.0, 3.0))", "highest(tile((x, x, x, x)) * 3)")
    probe += "from q3bsp._jit.simd import highest, tile, Path\nsimd = Path('q3bsp/_jit/simd.py')\n"
    (tmp_path / "q3bsp/probe.py").write_text(
        probe + "simd.write_text(simd.read_text().replace('fmul', 'fadd'))"
    )
    assert [run()[0], run()[0]] == [3, 4]


def test_an_edited_comment_builds_nothing(run, tmp_path):
    run()
    (tmp_path / "q3bsp/probe.py").write_text(f"# A comment.\n{PROBE}")
    assert run() == (6, "")


def test_old_entries_go_and_the_users_own_files_stay(run, tmp_path):
    (tmp_path / "cache").mkdir()
    unused, own = (tmp_path / "cache" / name for name in (f"q3bsp.gone.kernel-{'a' * 24}", "q3bsp.notes"))
    for file in unused, own:
        file.touch()
        os.utime(file, (time.time() - 40 * 24 * 3600,) * 2)
    for zeros in range(1, 6):
        (tmp_path / "q3bsp/probe.py").write_text(PROBE.replace("3.0", f"3{'0' * zeros}.0"))
        assert run()[0] == 3 + 3 * 10**zeros
    assert own.exists()
    assert not unused.exists()
    assert len(list((tmp_path / "cache").glob("q3bsp.probe.*"))) == 3
    assert run()[1] == ""


def test_kernels_run_when_they_cannot_be_kept(run, tmp_path):
    (tmp_path / "file").touch()
    result, said = run("file/cache")
    assert result == 6
    assert "set Q3BSP_CACHE_DIR" in said


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"probe", b"prone")]
)
def test_a_damaged_file_is_built_again(run, tmp_path, damage):
    run()
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert "Building kernels" in run()[1]
    assert run() == (6, "")


def test_runs_at_once_leave_one_good_file(run, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert [result for result, _ in pool.map(run, ["cache"] * 3)] == [6, 6, 6]
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert run() == (6, "")


def test_nothing_is_written_into_the_install(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    before = set((tmp_path / "q3bsp").rglob("*"))
    run()
    assert set((tmp_path / "q3bsp").rglob("*")) == before


def test_a_kernel_cannot_be_called_as_a_helper_since_the_cache_keeps_only_its_machine_code(run, tmp_path):
    inner = "@kernel\ndef inner(x):\n    return x\n"
    (tmp_path / "q3bsp/probe.py").write_text(PROBE.replace("(x, x, x)", "(inner(x), x, x)") + inner)
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run()
    assert "cannot call the kernel inner" in failure.value.stderr
