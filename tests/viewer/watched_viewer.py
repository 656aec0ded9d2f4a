"""Run the viewer on LEVEL.bsp, and after each frame write its state to STATE.json, for test_window.py."""

import json
import sys
from pathlib import Path

import pyglet

import q3bsp
from q3bsp.viewer.window import run_viewer

pyglet.options.shadow_window = False
from q3bsp.viewer.viewer import Viewer  # noqa: E402

level, state_file = map(Path, sys.argv[1:])
draw = Viewer.on_draw
frames = 0


def draw_and_report(viewer):
    global frames
    draw(viewer)
    frames += 1
    state = {"frames": frames, "has_mouse": viewer.has_mouse, "status": " ".join(viewer.status)}
    draft = state_file.with_suffix(".draft")
    draft.write_text(json.dumps(state | vars(viewer.camera)))
    draft.replace(state_file)


Viewer.on_draw = draw_and_report
run_viewer(q3bsp.load(level), "watched viewer")
