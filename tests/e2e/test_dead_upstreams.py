"""A refused connect has no bytes to be matched by, and in a crowd there are many at once."""
import pytest
from harness import Connection, assert_fields, current, stacks

SENDERS = 16
DEAD = "127.0.0.1:8080"
pytestmark = [pytest.mark.alone, pytest.mark.long]


def post_together(rig, status):
    """The handshakes come first, so that the requests reach the proxy at one moment."""
    connections = [Connection() for _ in range(SENDERS)]
    for sent in [rig.background(each.post, "/pay") for each in connections]:
        assert sent.result().status == status
    for each in connections:
        each.close()


def tries(record):
    return [(hop["address"], hop["result"]) for hop in record["hops"][1:]]


@pytest.mark.parametrize("proxy", [stacks.nginx, stacks.caddy, current.traefik])
def test_each_of_a_crowd_has_its_refused_try(rig, proxy):
    proxy(rig)
    tracer = rig.trace("--port", 443)
    post_together(rig, 502)
    for record in tracer.finish(SENDERS):
        assert_fields(record, answered_by="edge")
        assert tries(record) == [(DEAD, "refused")], record


def test_a_crowd_that_haproxy_tries_again_was_not_held(rig):
    stacks.haproxy(rig)
    tracer = rig.trace("--port", 443)
    post_together(rig, 503)
    for record in tracer.finish(SENDERS):
        assert set(tries(record)) == {(DEAD, "refused")}, record
        assert record["ms"]["failover"] > 2900, record
