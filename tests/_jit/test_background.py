import threading

import pytest

from q3bsp._jit.workers import Background


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_work_is_done_once_and_an_error_comes_when_its_result_is_asked_for(threads):
    calls = []
    with Background(threads) as background:
        fails, works = background.start(divmod, 1, 0), background.start(lambda: calls.append(1) or "done")
        assert (works(), works(), calls) == ("done", "done", [1])
        with pytest.raises(ZeroDivisionError):
            fails()


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_all_work_runs_on_one_thread_which_is_another_only_if_that_is_allowed(threads):
    with Background(threads) as background:
        results = [background.start(threading.get_ident) for _ in range(20)]
        (used,) = {result() for result in results}
    assert (used == threading.get_ident()) == (threads == 1)


def test_an_interrupt_drops_the_work_that_has_not_begun():
    before, calls = set(threading.enumerate()), []
    with pytest.raises(KeyboardInterrupt), Background(2) as background:
        for _ in range(100):
            background.start(lambda: calls.append(threading.Event().wait(0.1)))
        raise KeyboardInterrupt
    assert len(calls) < 100 and set(threading.enumerate()) <= before
