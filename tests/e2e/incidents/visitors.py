"""Everything on a shop's port that is no callback: browsers, a health check and a scanner."""
import contextlib
import itertools
import threading
from typing import NamedTuple

from harness import Connection, request

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Visit(NamedTuple):
    target: str
    status: int = 200
    body: str = ""
    headers: dict = {}

    def as_bytes(self):
        """The app is told which status to give. A proxy may give it first."""
        target = f"{self.target}{'&' if '?' in self.target else '?'}status={self.status}"
        return request(target, self.body, {"Content-Type": None, **self.headers},
                       "POST" if self.body else "GET")


SHOPPING = [
    Visit("/"), Visit("/static/shop.css"), Visit("/product/17?sleep=20"), Visit("/static/shop.js"),
    Visit("/cart/add", 302, "product=17&quantity=1", FORM), Visit("/cart?sleep=10"),
    Visit("/?wc-ajax=get_refreshed_fragments", 200, "time=1", FORM), Visit("/favicon.ico", 404),
    Visit("/account/login", 401, "user=a&password=b", FORM),
    Visit("/api/basket", 422, '{"id": 17, "quantity": 0}', {"Content-Type": "application/json"}),
    Visit("/?checkout=1&sleep=30", 303, "payment=card", FORM),
]
SCANNING = [
    Visit("/.env", 404), Visit("/xmlrpc.php", 403, "<methodCall/>", {"Content-Type": "text/xml"}),
    Visit("/wp-login.php", 404, "log=admin&pwd=admin", FORM), Visit("/.git/config", 404),
    Visit("/api/webhook", 404, "{}", {"Content-Type": "application/json"}),
]
# These errors end one visit. A fault may hit visitors too, and they come back.
BROKEN = OSError


class Visitors:
    """They keep coming until stop(). Each kind has an address of its own."""

    def __init__(self, rig, host, port):
        self.rig, self.host, self.port = rig, host, port
        self.leaving = threading.Event()
        self.are_resting = False  # they then start nothing new
        self.threads = []
        self.served = []  # the visits that got the status that they should

    def connect(self, source, **named):
        return Connection(self.port, self.host, **named,
                          source=source if self.host == "127.0.0.1" else None)

    def visit(self, visits, source="127.0.2.1", pause_s=0):
        """Makes these visits in turn, on one connection for as long as the server keeps it."""
        visits = iter(visits)
        for first in visits:
            with contextlib.suppress(BROKEN), self.connect(source) as connection:
                for visit in itertools.chain([first], visits):
                    connection.send(visit.as_bytes())
                    response = connection.response()
                    if response.status == visit.status:
                        self.served.append(visit)
                    if self.leaving.wait(pause_s) or response.headers.get("connection") == "close":
                        break
            if self.leaving.is_set():
                return

    def repeat(self, action, pause_s):
        def loop():
            while not self.leaving.is_set():
                with contextlib.suppress(BROKEN):
                    if not self.are_resting:
                        action()
                self.leaving.wait(0.05 if self.are_resting else pause_s)
        self.threads.append(self.rig.background(loop))

    def keep_visiting(self, visits, source="127.0.2.1", pause_s=0.06):
        self.repeat(lambda: self.visit(visits, source, pause_s), pause_s)

    def watch_events(self, for_s=None):
        """Holds an event stream open, for so long or until stop(), and then opens another."""
        def watch():
            with self.connect("127.0.2.9") as connection:
                visit = Visit("/events?stream=1")
                connection.send(visit.as_bytes())
                if connection.response(head_only=True).status == 200:
                    self.served.append(visit)
                self.leaving.wait(for_s)
        self.repeat(watch, 0.1)

    def start(self):
        self.keep_visiting(SHOPPING)
        self.keep_visiting(SHOPPING[5:] + SHOPPING[:5], "127.0.2.2")
        self.keep_visiting(SCANNING, "127.0.3.1", 0.15)
        self.keep_visiting([Visit("/health")], "127.0.4.1", 0.2)
        self.repeat(lambda: self.connect("127.0.4.2", tls=False).close(), 0.4)  # a port check
        self.watch_events()

    def stop(self):
        self.leaving.set()
        for thread in self.threads:
            thread.result()
