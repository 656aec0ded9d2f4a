"""What a mode needs before its first frame. That can take seconds, so it is done on other threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from q3bsp.viewer.overlays.figures import Figures
from q3bsp.viewer.overlays.switches import Colouring, Switches
from q3bsp.viewer.prepared import Prepared


class Groundwork:
    """For one level. Each job starts when its mode is first asked for."""

    def __init__(self, prepared: Prepared, figures: Figures) -> None:
        self._prepared, self._figures = prepared, figures
        self._jobs: dict[str, Future[object]] = {}

    def drawable(self, wanted: Switches) -> Switches:
        """`wanted`, less the modes that are not ready. Never waits, and raises what a job has raised."""
        figures, switches = self._figures, replace(wanted)
        if wanted.painter:
            switches.painter = self._has("fragments", lambda: self._prepared.everything)
        if wanted.portals:
            switches.portals = self._has("portals", lambda: figures.portals)
        if (wanted.leaf or wanted.inset) and not self._has("volumes", lambda: figures.volumes):
            switches.leaf = switches.inset = False
        if wanted.colouring is Colouring.COST and not self._has("costs", lambda: figures.costs):
            switches.colouring = Colouring.OFF
        return switches

    def _has(self, name: str, work: Callable[[], object]) -> bool:
        if name not in self._jobs:
            self._jobs[name] = _started(work)
        job = self._jobs[name]
        return job.done() and job.result() is not None


def _started(work: Callable[[], object]) -> Future[object]:
    """Not in an executor, whose threads would keep the program from ending with its window."""
    job: Future[object] = Future()

    def run() -> None:
        try:
            job.set_result(work())
        except Exception as error:
            job.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return job
