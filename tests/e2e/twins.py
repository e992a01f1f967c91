"""Concurrent requests that differ in nothing but their sender's port."""
from harness import Connection, assert_joined
from harness.crowd import SENDERS

TURNS = 5


def check_twins(rig, tracer):
    """Sends to port 443. The app has a worker for each sender."""
    def send(_):
        with Connection() as connection:
            for _ in range(TURNS):
                assert connection.post("/twin?sleep=20", "{}").status == 200

    list(rig.threads.map(send, range(SENDERS)))
    for record in tracer.wait(TURNS * SENDERS, path="/twin"):
        assert_joined(record)
        assert record["ms"]["handler"] >= 19, record
