"""Every metric and label that a release has served is still served."""
import json
import time

import released
from backends import fetch
from harness import HOOKLAG, post, wait_for
from timeservers import Scripted


def page(port):
    return fetch(f"http://127.0.0.1:{port}/metrics")


def test_trace_and_probe_keep_their_metrics(rig):
    rig.shop()
    with Scripted() as clock:
        tracer = rig.trace("--port", 8080, "--metrics", "127.0.0.1:9464", "--ntp", clock.address)
        post("/pay", json.dumps({"event_id": "evt_1", "paid_time": int(time.time())}), port=8080)
        tracer.wait(1)
        wait_for(lambda: "\nhooklag_clock_offset_seconds{" in page(9464), "the clock's offset")
        assert released.offered("trace_metrics") - released.metrics_of(page(9464)) == set()
        tracer.finish(1)

    rig.nginx()
    rig.spawn(HOOKLAG, "probe", "--cacert", rig.files.cert, "--metrics", "127.0.0.1:9465",
              "https://localhost/").wait_listening(9465)
    wait_for(lambda: "\nhooklag_probe_chain_ok{" in page(9465), "the first try")
    assert released.offered("probe_metrics") - released.metrics_of(page(9465)) == set()
