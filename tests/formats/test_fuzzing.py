"""No damaged file crashes, hangs or exhausts memory. Each kind runs in a child process that caps both."""

import json
import os
import subprocess
import sys

import fuzzing
import pytest


@pytest.mark.parametrize("kind", fuzzing.KINDS)
def test_a_mutated_file_is_refused_or_can_be_used(kind):
    command = [sys.executable, fuzzing.__file__, kind, "0", "30" if kind == "image" else "80"]
    run = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert run.returncode == 0, run.stderr[-4000:]
    # A damaged image never stops a compile.
    assert set(json.loads(run.stdout)) == ({"used"} if kind == "image" else {"used", "refused"})
