"""The real window on an X server of its own, driven with real key and mouse events."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab
from viewer_levels import GREEN, RED, entity, floor, hallway, wall

from q3bsp.viewer.flight import DEGREES_PER_PIXEL

PATIENCE = 120  # Seconds. Only a failure waits this long.
CUTS = (-100_000, 100, 50_000, 100_000)


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp", "-noreset"]
    with running(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{int(server.stdout.readline())}"


@pytest.fixture
def user(display, tmp_path):
    """Leaves 0 and 1 see only themselves. A red wall ends leaf 0, and a green one leaf 1."""
    faces = [wall(100, RED, half=3000), wall(50_000, GREEN), floor(-500, 100)]
    spawn = entity("info_player_start", origin="0 0 -35")
    hallway(faces, cuts=CUTS, sees=np.eye(3, dtype=bool), entities=[spawn]).save(tmp_path / "level.bsp")
    script, state_file = Path(__file__).with_name("watched_viewer.py"), tmp_path / "state.json"
    command = [sys.executable, script, tmp_path / "level.bsp", state_file]
    with running(command, env=os.environ | {"DISPLAY": display}) as viewer:
        yield User(display, viewer, state_file)


class User:
    def __init__(self, display, viewer, state_file):
        self.display, self.viewer, self.state_file = display, viewer, state_file
        self.until(state_file.exists)
        self.window = self.do("search", "--sync", "--onlyvisible", "--name", "watched viewer").strip()
        self.do("windowfocus", "--sync", self.window)
        self.resize(640, 400)  # Small frames are quick.

    def __getitem__(self, name):
        return json.loads(self.state_file.read_text())[name]

    def do(self, *words):
        command = ["xdotool", *map(str, words)]
        environment = os.environ | {"DISPLAY": self.display}
        return subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.viewer.poll() is None, "the viewer has ended"
            assert time.monotonic() < deadline, self.state_file.read_text()
            time.sleep(0.01)

    def settle(self):
        """Wait until the viewer has handled, and drawn, all that was sent to it."""
        frames = self["frames"]
        self.until(lambda: self["frames"] >= frames + 3)

    def resize(self, width, height):
        self.do("windowmove", self.window, 0, 0, "windowsize", "--sync", self.window, width, height)
        self.settle()

    def hold(self, keys, condition=None):
        """Keep keys down until `condition`, or else until the camera moves. Returns the move."""
        before = self["position"]
        self.do("keydown", keys)
        self.until(condition or (lambda: self["position"] != before))
        self.do("keyup", keys)
        self.settle()
        return np.subtract(self["position"], before)

    def reads(self, pattern):
        self.until(lambda: re.search(pattern, self["status"]))

    def screen(self):
        return np.array(ImageGrab.grab(xdisplay=self.display), int)


def test_keys_fly_and_the_mouse_looks(user):
    assert user["position"] == [0, 0, 0]
    ways = {
        "s": (-1, 0, 0),
        "w": (1, 0, 0),
        "a": (0, 1, 0),
        "d": (0, -1, 0),
        "space": (0, 0, 1),
        "c": (0, 0, -1),
    }
    for key, way in ways.items():
        move = user.hold(key)
        np.testing.assert_allclose(move / np.linalg.norm(move), way, atol=1e-9, err_msg=key)

    # The camera never outruns the clock, so only Shift can take it past the plain speed.
    started, start = time.monotonic(), user["position"][0]
    user.hold("shift+s", lambda: start - user["position"][0] > 1.5 * 320 * (time.monotonic() - started))

    user.do("mousemove", 1000, 600)
    user.settle()
    assert user.do("getmouselocation").startswith("x:320 y:200 ")
    pitch, yaw = user["pitch"], user["yaw"]
    user.do("mousemove_relative", "--", -100, 40)
    user.until(lambda: user["yaw"] != yaw)
    assert (user["yaw"] - yaw) % 360 == pytest.approx(100 * DEGREES_PER_PIXEL)
    assert user["pitch"] - pitch == pytest.approx(40 * DEGREES_PER_PIXEL)
    assert np.sign(user.hold("w")[2]) == -np.sign(user["pitch"])

    user.do("key", "Escape")
    user.until(lambda: not user["has_mouse"])
    yaw = user["yaw"]
    user.do("mousemove", 1000, 600)
    user.settle()
    assert user.do("getmouselocation").startswith("x:1000 y:600 ")
    user.do("mousemove", 50, 50, "mousemove", 90, 70)
    user.settle()
    user.do("click", 1)
    user.until(lambda: user["has_mouse"])
    user.settle()
    assert user["yaw"] == yaw
    user.until(lambda: user.do("mousemove_relative", 30, 0) or user["yaw"] != yaw)

    user.do("key", "Escape", "Escape")
    assert user.viewer.wait(PATIENCE) == 0


def test_keys_switch_off_and_freeze_the_pvs(user):
    user.reads(r"^PVS on leaf 0 .* leaves 1 of 3 .* triangles 4 of 6 .* \d+\.\d ms$")
    user.do("key", "p")
    user.reads(r"^PVS off leaf 0 .* leaves 3 of 3 .* triangles 6 of 6")
    user.do("key", "p", "f")
    user.reads(r"^PVS frozen at leaf 0 leaf 0 .* triangles 4 of 6")
    user.hold("w", lambda: user["position"][0] > 110)
    user.reads(r"^PVS frozen at leaf 0 leaf 1 .* leaves 0 of 3 .* triangles 0 of 6")
    user.do("key", "f")
    user.reads(r"^PVS on leaf 1 .* leaves 1 of 3 .* triangles 2 of 6")


def test_the_screen_shows_the_level_and_the_text_at_any_size(user):
    def is_wall(pixels):
        return (pixels[..., 0] > 100) & (pixels[..., 1] < 60)

    def has_text(pixels):
        return (pixels.min(axis=2) > 220).any()

    key_list, status_line = np.s_[10:200, 10:250], np.s_[365:393, 10:400]
    user.until(lambda: has_text(user.screen()[key_list]) and has_text(user.screen()[status_line]))
    assert is_wall(user.screen()[:200, 270:640]).all()
    user.do("key", "h")
    user.until(lambda: is_wall(user.screen()[:200, :640]).all())
    assert not is_wall(user.screen()[:, 640:]).any()
    user.resize(1000, 600)
    user.until(lambda: is_wall(user.screen()[:300, :1000]).all() and has_text(user.screen()[565:593, 10:400]))
    user.do("key", "h")
    user.until(lambda: has_text(user.screen()[key_list]))
