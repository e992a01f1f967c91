"""Concurrent senders. Requests differ in answer and handler time, so that a wrong join shows."""
import random
from typing import NamedTuple

from .sender import Connection
from .tracer import assert_fields

SENDERS = 16


class Sent(NamedTuple):
    path: str
    sleep_ms: int
    status: int
    peer: str


def send_crowd(rig, count, orders="", longest_ms=40, connect=Connection):
    """Sends to port 443, and returns a Sent for each. Half the senders keep their connection."""
    def send(sender):
        chance, connection, sent = random.Random(sender), None, []
        for serial in range(sender, count, SENDERS):
            connection = connection or connect()
            each = Sent(f"/crowd/{serial}", chance.randrange(longest_ms),
                        chance.randrange(210, 300), connection.peer)
            response = connection.post(
                f"{each.path}?sleep={each.sleep_ms}&status={each.status}{orders}")
            assert response.status == each.status
            sent.append(each)
            if sender % 2 or response.headers.get("connection") == "close":
                connection = connection.close()
        if connection:
            connection.close()
        return sent
    senders = [rig.background(send, sender) for sender in range(SENDERS)]
    return [each for sender in senders for each in sender.result()]


def assert_crowd(tracer, crowd, **expected):
    """Each request has one record, with its own peer, answer and handler. Returns them by path."""
    def records():
        return [each for each in tracer.records() if (each["path"] or "").startswith("/crowd/")]
    tracer.wait_until(lambda: len(records()) >= len(crowd), f"{len(crowd)} records of the crowd")
    by_path = {record["path"]: record for record in records()}
    assert len(by_path) == len(records()) == len(crowd)
    for sent in crowd:
        record = by_path[sent.path]
        assert_fields(record, status=sent.status, peer=sent.peer, outcome="answered",
                      answered_by="app", **expected)
        assert_fields(record["hops"][-1], role="app", status=sent.status)
        # Node's timers count whole milliseconds, and may fire up to one early.
        assert record["ms"]["handler"] >= sent.sleep_ms - 1, record
    return by_path
