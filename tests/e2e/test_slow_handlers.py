"""What `diagnose` says of a slow handler on each runtime, as docs/support.md lists it."""
import json

import pytest

from harness import Connection, cgroup, current, queueing, stacks, uwsgi

pytestmark = [pytest.mark.long, pytest.mark.alone]

ORDERS = {"sleep": "sleep=500", "burn": "burn=500", "call": "call=9000&call_sleep=500"}
ON_ONE_THREAD = {"sleep": "handler_blocked", "burn": "handler_cpu", "call": "certain"}
HANDED_OVER = {"sleep": "handler_slow", "burn": "handler_slow", "call": "inferred"}


def without_call(verdicts):
    """For a receiver whose calls are in test_calls.py."""
    return {order: verdict for order, verdict in verdicts.items() if order != "call"}


def start_behind_nginx(rig, app):
    started = app(rig, 8080, 4)
    if app is uwsgi.start:
        uwsgi.behind_nginx(rig, 8080)
    else:
        stacks.nginx_for(rig, app, 8080)
    return started


def verdict_on(rig, path):
    """The cause or, for a wait on the peer, the kind of evidence."""
    findings = json.loads(rig.hooklag("diagnose", "--json", "--path", path, rig.dir / "a.db"
                                      ).stdout)["findings"]
    # Puma and virtual threads now and then hand a request over, which makes it only handler_slow.
    [finding] = [each for each in findings if each["cause"] != "handler_slow"] or findings
    if finding["cause"] != "handler_downstream":
        return finding["cause"]
    assert "port 9000" in finding["evidence"]
    return "inferred" if "inferred" in finding["evidence"] else "certain"


@pytest.mark.parametrize("app, expected", [
    (stacks.php_fpm, ON_ONE_THREAD),
    (stacks.gunicorn_sync, ON_ONE_THREAD),
    (stacks.gunicorn_gthread, ON_ONE_THREAD),
    (uwsgi.start, ON_ONE_THREAD),
    (stacks.puma, ON_ONE_THREAD),
    (queueing.waitress, HANDED_OVER),
    (stacks.tomcat, without_call(ON_ONE_THREAD)),
    (current.tomcat_virtual, {"burn": "handler_cpu"}),
    (stacks.node, without_call(ON_ONE_THREAD)),
    (current.node_current, without_call(ON_ONE_THREAD)),
    (stacks.uvicorn, without_call(ON_ONE_THREAD)),
    (stacks.uvicorn_threads, HANDED_OVER),
    (stacks.go, without_call(HANDED_OVER)),
], ids=lambda value: getattr(value, "__name__", ""))
def test_each_kind_of_slow_handler(rig, app, expected):
    rig.shop(listen=9000)
    started = start_behind_nginx(rig, app)
    # With an ordinary weight, a busy machine would starve the handler that computes.
    with cgroup.in_cgroup(started, *cgroup.FIRST_CLAIM), Connection() as sender:
        assert sender.post("/warm" + "?call=9000" * ("call" in expected)).status == 200
        tracer = rig.trace("--port", 443, "--db", rig.dir / "a.db")
        for order in [*expected] * 3:
            assert sender.post(f"/{order}?{ORDERS[order]}").status == 200
        tracer.finish(3 * len(expected))
    assert {order: verdict_on(rig, f"/{order}") for order in expected} == expected
