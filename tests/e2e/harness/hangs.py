"""Callbacks that hang on a real PostgreSQL row lock until they are released.

    with hangs.shop(rig) as lock:           # PostgreSQL, gunicorn on 8080, nginx with TLS on 443
        tracer = rig.trace("--port", 443)
        lock.pay()                          # a healthy callback, if the test wants one
        lock.hang(5)                        # returns once all five wait for the row
        ...
        assert lock.release() == [200] * 5

For another app, use `with hangs.row_lock(rig, "do=query:0") as lock` and start the servers inside.
"""
import contextlib
import itertools
import json
import time

from . import stacks
from .process import TIMEOUT_S, wait_for
from .sender import Connection, request

PATH = "/webhooks/stripe"
DATABASE = "host=127.0.0.1 user=shop dbname=postgres"
# The sample receivers' only query is `SELECT pg_sleep(SECONDS)`. This one hides the built-in one.
SCHEMA = """
    CREATE TABLE orders AS SELECT 1 AS id, false AS paid;
    CREATE FUNCTION public.pg_sleep(seconds float) RETURNS void LANGUAGE sql AS
        'UPDATE orders SET paid = true WHERE id = 1; SELECT pg_catalog.pg_sleep(seconds)';
    ALTER ROLE shop SET search_path = public, pg_catalog;
"""
WAITING = "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted"
_serials = itertools.count(1)


def stripe(target=PATH):
    """The bytes of a Stripe callback that was sent just now, for an event of its own."""
    now_s = int(time.time())
    body = {"id": f"evt_hang{next(_serials)}", "object": "event", "created": now_s,
            "type": "charge.succeeded"}
    return request(target, json.dumps(body), {"Stripe-Signature": f"t={now_s},v1={'5e' * 32}"})


class RowLock:
    """`orders` is the query string that makes the app ask PostgreSQL."""

    def __init__(self, database, orders):
        self.database, self.orders = database, orders
        self.senders = []  # the Connection of each callback that has not been released

    def send(self, path=PATH, port=443):
        """Sends a callback, and returns its connection without waiting for the answer."""
        sender = Connection(port)
        sender.send(stripe(f"{path}?{self.orders}"))
        return sender

    def pay(self, path=PATH, port=443):
        """Sends a callback and returns its status. The row must not be locked."""
        with self.send(path, port) as sender:
            return sender.response().status

    def waiting(self):
        """How many of PostgreSQL's clients wait for the row."""
        cursor = self.database.cursor()
        cursor.execute(WAITING)
        return cursor.fetchone()[0]

    def hang(self, count, path=PATH, port=443, queued=0):
        """Locks the row and sends `count` callbacks. Returns once they wait for it.

        `queued` of them are not expected to get that far, for lack of workers or connections.
        """
        self.database.cursor().execute("SELECT * FROM orders FOR UPDATE")
        expected = self.waiting() + count - queued
        self.senders += [self.send(path, port) for _ in range(count)]
        wait_for(lambda: self.waiting() >= expected, f"{expected} handlers to wait for the row")

    def release(self):
        """Unlocks the row, and returns the statuses with which the callbacks were answered."""
        self.database.commit()
        senders, self.senders = self.senders, []
        with contextlib.ExitStack() as stack:
            return [stack.enter_context(sender).response().status for sender in senders]


@contextlib.contextmanager
def row_lock(rig, orders):
    """PostgreSQL on port 5432, in which each query of a sample receiver updates one row."""
    import psycopg2  # here, since the arm64 guest lacks it
    with stacks.postgresql(rig), contextlib.closing(psycopg2.connect(DATABASE)) as database:
        database.cursor().execute(SCHEMA)
        database.commit()
        lock = RowLock(database, orders)
        try:
            yield lock
        finally:
            for sender in lock.senders:
                sender.close()


@contextlib.contextmanager
def shop(rig, workers=8, directives=""):
    """A row_lock(), gunicorn with that many threads, and nginx with these further directives."""
    with row_lock(rig, "query=0") as lock:
        stacks.gunicorn_sync(rig, 8080, 1, flags=[
            "--worker-class", "gthread", "--threads", workers, "--timeout", 10 * TIMEOUT_S])
        rig.nginx(directives + "proxy_pass http://127.0.0.1:8080;")
        assert lock.pay() == 200
        yield lock
