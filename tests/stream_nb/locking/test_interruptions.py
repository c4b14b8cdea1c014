import faulthandler
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from stream_nb import StreamNB
from stream_nb.inputs import tokenising
from stream_nb.locking import ReadWriteLock


def run_trial(*arguments):
    command = [sys.executable, Path(__file__).with_name("trials.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGALRM"])
def test_an_interrupted_call_can_be_repeated_from_any_thread(name):
    run_trial("ctrl_c", name)


def test_a_process_survives_ctrl_c_while_it_loads_its_kernels():
    run_trial("ctrl_c_while_loading")


def test_a_fork_while_another_thread_learns_gets_a_whole_model():
    run_trial("fork")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_call_that_ran_out_of_memory_can_be_repeated():
    run_trial("out_of_memory")


def test_handlers_run_once_each_after_the_change():
    order, numbers = [], (signal.SIGUSR1, signal.SIGUSR2)

    def handler(number, frame):
        order.append(number)
        raise TimeoutError

    before = [signal.signal(number, handler) for number in numbers]
    try:
        with pytest.raises(TimeoutError), ReadWriteLock():
            order.append([signal.raise_signal(number) for number in numbers] and "changed")
        assert [signal.getsignal(number) for number in numbers] == [handler] * 2
    finally:
        for number, old in zip(numbers, before, strict=True):
            signal.signal(number, old)
    assert (order[0], sorted(order[1:])) == ("changed", sorted(numbers))


def test_a_handler_that_a_library_installed_natively_stays(tmp_path):
    before = signal.signal(signal.SIGUSR1, lambda *_: None)
    with (tmp_path / "dump").open("w") as dump:
        faulthandler.register(signal.SIGUSR1, dump, chain=True)
        try:
            StreamNB().learn_one("hello", "ham")
            signal.raise_signal(signal.SIGUSR1)
        finally:
            faulthandler.unregister(signal.SIGUSR1)
            signal.signal(signal.SIGUSR1, before)
    assert "most recent call first" in (tmp_path / "dump").read_text()


def test_a_handler_that_interrupts_a_read_may_read_but_not_write():
    lock = ReadWriteLock()

    def write():
        with lock:
            pass

    def as_a_handler():
        writer.start()
        writer.join(0.1)
        with pytest.raises(RuntimeError, match="a signal handler cannot change"):
            write()
        return lock.read(writer.is_alive)

    writer = threading.Thread(target=write)
    assert lock.read(as_a_handler)
    writer.join()


def test_an_interrupted_call_says_how_far_it_came(monkeypatch):
    def interrupted(pieces, grouped=tokenising._grouped):
        yield next(grouped(pieces))
        raise KeyboardInterrupt

    monkeypatch.setattr(tokenising, "PORTION_KEYS", 1)
    monkeypatch.setattr(tokenising, "_grouped", interrupted)
    model = StreamNB()
    with pytest.raises(KeyboardInterrupt) as raised:
        model.partial_fit(["some words " * 100] * 10_000, ["a"] * 10_000)
    assert 0 < (learned := int(model.class_count_[0])) < 10_000
    assert raised.value.__notes__ == [f"partial_fit had learned the first {learned} of its 10000 messages"]
