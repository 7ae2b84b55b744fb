import threading

import pytest

from brimstone.core.workers import Workers


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = threading.Event()

    def work(item):
        second_done.wait() if item == 0 else second_done.set()
        return item

    assert list(Workers(2).map(work, range(20))) == list(range(20))


def test_items_are_drawn_only_as_needed():
    items = iter(range(1000))
    next(Workers(2).map(abs, items))
    assert next(items) < 10


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(Workers(2).map(lambda item: 1 / item, [1, 0, 2]))
