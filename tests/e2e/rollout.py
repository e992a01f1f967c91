"""Replicas that are started and then replaced one by one, under a sender that never pauses."""
import contextlib
import itertools
import json
import shutil
import socket
import threading

from harness import DELAY_MS, Connection, wait_for
from incidents.providers import stripe

SENDERS = 2
PAUSE_S = 0.02


class Rollout:
    """Each replica is a pod with nginx, which ends TLS with its image's libssl, and a shop."""

    def __init__(self, rig, node):
        self.rig, self.node = rig, node
        self.ports = itertools.count(1024)
        self.lock = threading.Lock()
        self.ready = []  # in turn, as a balancer takes them
        self.sent = {}   # the replica that answered, and the event id, by the sender's address
        self.pioneers = set()  # the replicas that were the first to run their image

    def image(self, version):
        folder = self.rig.dir / f"image-{version}"
        if not folder.exists():
            folder.mkdir()
            shutil.copy(self.rig.files.libssl, folder)
        return folder

    def start(self, version, number, is_slow=False, is_sent_to=True):
        """With `is_sent_to`, it gets its first callback as soon as it listens."""
        replica = self.node.pod(f"pay-{version}-{number}")
        if not (self.rig.dir / f"image-{version}").exists():
            self.pioneers.add(replica)
        replica.in_use = threading.Semaphore(SENDERS)
        self.rig.shop("--quiet", "--always", f"sleep={DELAY_MS * is_slow}", prefix=replica.prefix)
        self.rig.nginx(listen=f"{self.node.port} ssl", prefix=replica.prefix,
                       env={"LD_LIBRARY_PATH": self.image(version)})
        if is_sent_to:
            self.send(replica)
        with self.lock:
            self.ready.append(replica)
        return replica

    def remove(self, replica):
        with self.lock:
            self.ready.remove(replica)
        for _ in range(SENDERS):
            replica.in_use.acquire()
        replica.remove()

    def send(self, replica):
        callback = stripe()
        prepared = socket.socket()
        prepared.bind((replica.gateway, next(self.ports)))
        with Connection(self.node.port, replica.ip, tls=True, prepared=prepared) as connection:
            connection.send(callback.as_bytes())
            assert connection.response().status == 200
        self.sent[connection.peer] = replica, json.loads(callback.body)["id"]

    def send_to_next(self):
        with self.lock:
            if not self.ready:
                return
            replica = self.ready.pop(0)
            self.ready.append(replica)
            replica.in_use.acquire()
        try:
            self.send(replica)
        finally:
            replica.in_use.release()

    @contextlib.contextmanager
    def traffic(self):
        is_over = threading.Event()

        def send_until_over():
            while not is_over.wait(PAUSE_S):
                self.send_to_next()
        senders = [self.rig.background(send_until_over) for _ in range(SENDERS)]
        try:
            yield
        finally:
            is_over.set()
        for sender in senders:
            sender.result()

    def wait_for_rounds(self, count):
        """Until every replica has had this many more callbacks, if traffic is running."""
        wanted = len(self.sent) + count * len(self.ready)
        wait_for(lambda: len(self.sent) >= wanted, "the senders", 120)
