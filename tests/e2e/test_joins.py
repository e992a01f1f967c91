"""Requests in flight together are joined to their own handlers, or said to be ambiguous."""
import time

import pytest
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields,
                     assert_joined, post, request)
from harness.crowd import SENDERS, assert_crowd, send_crowd

# The first waits in the proxy until the second has passed it.
OVERTAKING = {
    "http": f"limit_req_zone $http_x_held zone=held:1m rate={60000 // HOLD_MS}r/m;",
    "server": "limit_req zone=held burst=5;",
}


@pytest.mark.alone
def test_1000_callbacks_from_16_senders(rig):
    shop = rig.shop(workers=4, threads=4)
    tracer = rig.trace_shop(shop=shop, workers=2)
    records = assert_crowd(tracer, send_crowd(rig, 1000), link="exact", entry="usdt")
    tracer.finish()
    assert_fields(tracer.summary, callbacks=1000, ambiguous=0, lost_events=0)
    errors_ms = []
    for own in shop.served():
        record = records[own["path"]]
        assert record["hops"][-1]["pid"] == own["pid"], record
        errors_ms.append(abs(record["ms"]["handler"] - own["handler_ms"]))
    print(f"handler against the app's own measurement, p95: {sorted(errors_ms)[949]:.3f} ms")
    assert sorted(errors_ms)[949] < 1


@pytest.mark.vm
def test_concurrent_callbacks(rig):
    tracer = rig.trace_shop(shop=rig.shop(workers=2, threads=4), workers=2)
    assert_crowd(tracer, send_crowd(rig, 48), link="exact", entry="usdt")


@pytest.mark.parametrize("body", ['{"same": true}', ""], ids=["identical", "empty"])
@pytest.mark.parametrize("signed", [False, True], ids=["unsigned", "signed"])
def test_equal_bodies_that_overtake_each_other(rig, body, signed):
    tracer = rig.trace_shop(**OVERTAKING)

    def headers(name, **more):
        return {"Stripe-Signature": f"t=1,v1={name}" if signed else None, **more}

    with Connection() as held:
        held.post("/primer", headers={"X-Held": 1})
        held.send(request("/held?status=201", body, headers("a", **{"X-Held": 1})))
        time.sleep(DELAY_S / 6)
        post(f"/passing?status=202&sleep={2 * DELAY_MS}", body, headers("b"))
        assert held.response().status == 201

    for path, status, segment, delay_ms in [("/held", 201, "proxy", DELAY_MS),
                                            ("/passing", 202, "handler", 2 * DELAY_MS)]:
        record = tracer.one(path)
        if record["link"] == "ambiguous" and not signed:
            assert_fields(record, status=status, received_at=None, entry=None)
            assert_delay(record, "remote", delay_ms)
        else:
            assert_joined(record, status)
            assert_delay(record, segment, delay_ms)
    tracer.finish(3)
    assert tracer.summary["ambiguous"] == len(tracer.records(link="ambiguous"))


def test_a_crowd_of_identical_requests_is_never_swapped(rig):
    tracer = rig.trace_shop(shop=rig.shop(threads=SENDERS), workers=2,
                            server="rewrite ^ /same break;")

    def send(sender):
        with Connection() as connection:
            for turn in range(10):
                status = 210 + sender
                connection.post(f"/{status}?status={status}&sleep={(sender + turn) % 7}", "{}")

    for sent in [rig.background(send, sender) for sender in range(SENDERS)]:
        sent.result()
    records = tracer.finish(10 * SENDERS)
    assert len(records) == 10 * SENDERS
    for record in records:
        if record["link"] == "ambiguous":
            assert_fields(record, status=int(record["path"][1:]), received_at=None)
        else:
            assert_joined(record, int(record["path"][1:]))


def test_identical_requests_one_after_another_are_exact(rig):
    tracer = rig.trace_shop()
    with Connection() as connection:
        for status in range(210, 220):
            connection.post(f"/retry?status={status}", "{}")
    for status, record in enumerate(tracer.finish(10), 210):
        assert_joined(record, status)
