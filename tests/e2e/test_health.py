"""/healthz and /readyz, which fail when the trace does, and not when the shop does."""
import os
import signal
import urllib.error
from pathlib import Path

import pytest

from backends import fetch
from databases import Recording, pay
from harness import wait_for


def check(path):
    try:
        return 200, fetch(f"http://127.0.0.1:9464{path}")
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def test_a_database_that_fails_makes_the_trace_unready_but_not_dead(rig):
    rig.shop()
    recording = Recording(rig, rig.dir / "a.db")
    assert check("/healthz") == check("/readyz?verbose") == (200, "ok\n")
    assert check("/healthzz")[0] == 404
    rig.write("foreign", "another program's file").rename(recording.db)
    pay("lost")
    wait_for(lambda: check("/readyz")[0] == 503, "the trace to be unready")
    assert "cannot be stored" in check("/readyz")[1]
    assert check("/healthz")[0] == 200
    recording.db.unlink()
    wait_for(lambda: check("/readyz")[0] == 200, "the trace to be ready again")


@pytest.mark.long
def test_a_stuck_attacher_fails_the_check_and_a_server_that_has_gone_does_not(rig):
    shop = rig.shop()
    tracer = rig.trace("--port", 8080, "--metrics", "127.0.0.1:9464")
    shop.close()
    with pytest.raises(AssertionError, match="waited 17 s"):
        wait_for(lambda: check("/readyz")[0] != 200, "a failure", 17)
    [attacher] = [pid for pid in tracer.children()
                  if Path(f"/proc/{pid}/comm").read_text() == "hooklag-attach\n"]
    os.kill(attacher, signal.SIGSTOP)
    wait_for(lambda: check("/healthz")[0] == 503, "the check to fail", 30)
    assert "attacher" in check("/readyz")[1]
    os.kill(attacher, signal.SIGCONT)
    wait_for(lambda: check("/healthz")[0] == 200, "the check to pass again")
