"""Providers' time-outs and their notices' ids, through nginx to a real app."""
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Connection, post, request

WECHAT = {"Wechatpay-Signature": "c2lnbg=="}
XENDIT = {"X-Callback-Token": "made-up"}


def send(headers, event_id, handler_s, patience_s):
    """A sender that hangs up if it has no answer within `patience_s`."""
    body = json.dumps({"id": event_id, "event_type": "TRANSACTION.SUCCESS", "status": "PAID"})
    with Connection() as sender:
        sender.send(request(f"/notify?sleep={1000 * handler_s:.0f}", body, headers))
        if handler_s > patience_s:
            time.sleep(patience_s)
        else:
            sender.socket.settimeout(patience_s + 10)
            assert sender.response().status == 200


@pytest.mark.long
@pytest.mark.parametrize("headers, provider, timeout_s, figure", [
    (WECHAT, "wechat-v3", 5, "5.00s"),
    pytest.param(XENDIT, "xendit", 30, "30.0s", marks=pytest.mark.long)])
def test_a_sender_that_leaves_at_its_time_out_and_an_answer_close_to_it(rig, headers, provider,
                                                                        timeout_s, figure):
    rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, "--db", rig.dir / "a.db")
    with ThreadPoolExecutor(2) as pool:
        for sent in [pool.submit(send, headers, "left", timeout_s + 0.5, timeout_s),
                     pool.submit(send, headers, "close", 0.81 * timeout_s, timeout_s)]:
            sent.result()
    tracer.finish(2)
    verdict = json.loads(rig.hooklag("diagnose", "--json", rig.dir / "a.db").stdout)
    evidence = " ".join(each["evidence"] for each in verdict["findings"])
    for what in "the sender had reached", "the answer came close to":
        assert f"1 from {provider}, {what} the provider's time-out of {figure}" in evidence
    assert ("does not retry" in evidence) == (provider == "xendit")
    shown = rig.hooklag("show", "left", rig.dir / "a.db").stdout
    assert f"{provider}'s time-out of {figure}" in shown


def test_attempts_are_counted_for_each_provider_and_type(rig):
    tracer = rig.trace_shop(server="client_max_body_size 1k;")
    svix = {"Svix-Id": "x", "Svix-Signature": "v1,c2lnbg==", "Svix-Timestamp": int(time.time())}
    stripe = {"Stripe-Signature": f"t={int(time.time())},v1=00"}

    def refuse_unread(path):
        with Connection() as sender:
            sender.send(request(path, "x" * 5000, svix)[:-5000])
            assert sender.response().status == 413

    def notify(path, headers, kind):
        assert post(path, json.dumps({"id": "x", "type": kind}), headers).status == 200

    notify("/stripe", stripe, "paid")
    refuse_unread("/unread")
    tracer.one("/unread")
    notify("/svix", svix, "paid")
    refuse_unread("/unread-again")
    tracer.one("/unread-again")
    notify("/svix-again", svix, "paid")
    notify("/refund", stripe, "refunded")
    notify("/stripe-again", stripe, "paid")
    expected = {"/stripe": 1, "/unread": 1, "/svix": 2, "/unread-again": 3, "/svix-again": 4,
                "/refund": 1, "/stripe-again": 2}
    assert {path: tracer.one(path)["attempt"] for path in expected} == expected
