"""Callbacks that are still open: their stage, and what they wait on."""
from harness import assert_fields, hangs


def test_callbacks_hang_on_a_row_lock(rig):
    with hangs.shop(rig) as lock:
        tracer = rig.trace("--port", 443)
        lock.hang(5)
        assert not tracer.records()
        assert lock.release() == [200] * 5
        for record in tracer.finish(5):
            assert_fields(record, provider="stripe", status=200)
