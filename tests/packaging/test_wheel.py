import json
import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = {"q3bsp": "q3bsp", "shaders": "q3bsp/shaders"}  # In the checkout, and in the wheel.


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, built from a copy of the sources and unpacked."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(target)
    return target


def test_the_wheel_holds_every_module_shader_and_data_file(installed):
    expected = [
        installed / inside / file.relative_to(ROOT / folder)
        for folder, inside in FOLDERS.items()
        for file in (ROOT / folder).rglob("[!.]*")
        if file.is_file() and "__pycache__" not in file.parts
    ]
    assert {".py", ".frag", ".json", ".typed"} <= {file.suffix for file in expected}
    assert [file for file in expected if not file.is_file()] == []
    (entry_points,) = installed.glob("*.dist-info/entry_points.txt")
    assert "q3bsp = q3bsp.cli.main:main" in entry_points.read_text()


def test_the_wheel_compiles_and_draws_away_from_the_checkout(installed, tmp_path):
    shutil.copy(ROOT / "maps/brushes.json", tmp_path)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(installed), *site.getsitepackages()])}

    def python(*arguments):  # -S leaves out the hook that leads to the checkout.
        return subprocess.check_output(
            [sys.executable, "-S", *arguments], cwd=tmp_path, env=environment, text=True
        )

    assert python("-c", "import q3bsp; print(q3bsp.__file__)").startswith(str(installed))
    python("-m", "q3bsp", "compile", "brushes.json")
    report = python("-m", "q3bsp", "render", "brushes.bsp", "-o", "a.png", "--size", "64x48", "--json")
    assert json.loads(report)["triangles_drawn"] > 0
