import _thread
import math
import signal
import threading

import pytest

import tench


@pytest.fixture
def count_to(root):
    model = tench.load(root / "crates/tench/tests/fixtures/endless.pbtxt")
    return lambda limit, **options: model.run("compiled", {"x": 0, "limit": limit}, **options)


def test_a_timeout_ends_an_endless_loop(count_to):
    with pytest.raises(tench.Error, match="DEADLINE_EXCEEDED"):
        count_to(math.inf, timeout=0.02)
    assert count_to(3, timeout=60) == 3


def test_a_signature_keeps_its_timeout(read_digit, seven):
    assert read_digit.with_timeout(60)(seven)["digit"] == [7]
    with pytest.raises(tench.Error, match="DEADLINE_EXCEEDED"):
        read_digit.with_timeout(0)(seven)
    with pytest.raises(tench.Error, match="not negative"):
        read_digit.with_timeout(-1)


@pytest.fixture
def ctrl_c_raises():
    # A process that a shell started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_an_endless_loop_each_time(count_to, ctrl_c_raises):
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main).start()
            count_to(math.inf, timeout=60)
        assert count_to(3) == 3
