import time

import pytest

from sfumato.training.threads import side_by_side


def endless(report):
    while True:
        report(0.5)
        time.sleep(0.001)


def interrupt(fraction):
    raise KeyboardInterrupt


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interruption_stops_every_work(threads):
    with pytest.raises(KeyboardInterrupt):
        side_by_side([endless] * 3, threads, interrupt)


def test_an_error_stops_the_other_works():
    with pytest.raises(ZeroDivisionError):
        side_by_side([endless, lambda report: 1 / 0], 2, lambda fraction: None)
