from informers.tasks import Signal


def test_a_listener_that_raises_stops_neither_the_caller_nor_other_listeners(caplog):
    signal, heard = Signal(), []
    signal.listeners += [lambda: 1 / 0, lambda: heard.append("second")]
    signal.fire()
    assert (heard, "ZeroDivisionError" in caplog.text) == (["second"], True)
