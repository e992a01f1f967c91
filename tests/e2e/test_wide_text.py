"""The collector measures and escapes a sender's text inside its system-call filter."""
import signal

from harness import post


def test_the_table_shows_chinese_and_escapes_what_is_invisible(rig):
    rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, "--id", "json:id", as_json=False)
    assert post("/pay", '{"id": "支付\u202e1"}'.encode()).status == 200
    tracer.wait_until(lambda: "/pay 支付\\u202e1" in tracer.stdout, "the row")
    assert tracer.stop(signal.SIGTERM) == 0
