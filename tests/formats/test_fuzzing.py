"""No damaged file crashes, hangs or exhausts memory. Each kind runs in a child process that caps both."""

import json
from pathlib import Path

import fuzzing
import pytest
from fuzzing_caps import run_script


@pytest.mark.parametrize("kind", fuzzing.KINDS)
def test_a_mutated_file_is_refused_or_can_be_used(kind):
    outcomes = run_script(fuzzing.__file__, kind, "0", "30" if kind == "image" else "80")
    # A damaged image never stops a compile.
    assert set(json.loads(outcomes)) == ({"used"} if kind == "image" else {"used", "refused"})


def test_the_cap_on_time_ends_a_loop_and_not_a_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(fuzzing.__file__).parent))
    start = "import time, fuzzing_caps\nfuzzing_caps.allow(0.3)\n"
    (script := tmp_path / "script.py").write_text(start + "time.sleep(0.6)")
    run_script(script)
    script.write_text(start + "while True: pass")
    with pytest.raises(AssertionError, match=r'script\.py", line 3'):
        run_script(script)
