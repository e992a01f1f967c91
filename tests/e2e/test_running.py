"""The running verdict of a real trace, from health through a hang and back."""
import pytest

from harness import hangs, wait_for
from incidents import verdicts


@pytest.mark.long
def test_a_hang_is_named_and_its_end_is_told(rig):
    def told():
        return [finding.cause for finding in verdicts.running(tracer)]

    with hangs.shop(rig) as lock:
        tracer = rig.trace("--port", 443)
        for _ in range(200):
            assert lock.pay() == 200
        lock.hang(5)
        wait_for(lambda: "handler_downstream" in told(), "the hang to be named")
        assert "PostgreSQL" in verdicts.running(tracer)[-1].evidence
        assert lock.release() == [200] * 5
        wait_for(lambda: lock.pay() == 200 and told()[-1] == "healthy", "the recovery", 90)
        assert told()[-2:] == ["handler_downstream", "healthy"]


@pytest.mark.long
def test_a_hang_that_lasts_to_the_end_is_the_final_verdict(rig):
    with hangs.shop(rig) as lock:
        tracer = rig.trace("--port", 443, "--db", rig.dir / "trace.db")
        for _ in range(200):
            assert lock.pay() == 200
        lock.hang(5)
        wait_for(lambda: tracer.stderr.count(" open ") >= 5 and verdicts.running(tracer),
                 "all five to be overdue")
        tracer.finish(200)
    for verdict in verdicts.final(tracer), verdicts.stored(rig, rig.dir / "trace.db"):
        assert verdict.cause == "handler_downstream", verdict.text
        assert "PostgreSQL" in verdict.findings[0].evidence
