"""A host with containers on it, laid out as Docker or a kubelet leaves them.

    def test_replica(rig, node):
        app = node.docker("shop-app-1")           # or node.pod("pay-7d9f-x2k")
        rig.shop(listen=f"0.0.0.0:{node.port}", prefix=app.prefix)
        tracer = node.trace("--netns", "any", "--port", node.port)
        post(host=app.ip, port=node.port, tls=False)
        app.remove()

No engine runs, so these are real namespaces and cgroups with made-up state files. Only a command
that runs under `node.prefix` sees those files.

`--netns any` sees the whole machine, other tests included. So a test that uses it must listen on
`node.port`, which is its own.
"""
import contextlib
import fcntl
import json
import os
import random
import signal
import tempfile
import uuid
from pathlib import Path

from . import cgroup
from .container import Container
from .process import IN_GUEST, wait_for

WITH_FILES = 'mount --bind "$0/var/lib" /var/lib && mount --bind "$0/var/log" /var/log && exec "$@"'
IN_CGROUP = 'echo $$ >"$0/cgroup.procs" && exec "$@"'


class Replica(Container):
    """A container with an `id`, in a cgroup whose path is `scope` with that id filled in."""

    def __init__(self, node, scope):
        first = len(node.rig.processes)
        super().__init__(node.rig, node.take_number())
        self.node, self.holder = node, node.rig.processes[first]
        self.id = os.urandom(32).hex()
        self.cgroup = node.cgroup / scope.format(id=self.id)
        self.cgroup.mkdir(parents=True)
        self.prefix = ["sh", "-c", IN_CGROUP, self.cgroup, *self.prefix]
        self.state_files = []

    def add_state(self, path, text=""):
        path = self.node.dir / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.state_files.append(path)

    def remove(self):
        """Kills its processes, which ends its namespaces, and deletes its cgroup and files."""
        self.holder.close()
        # nsenter stops itself when its child is stopped, and may stay so.
        for pid in (self.cgroup / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGCONT)
        wait_for(lambda: cgroup.remove(self.cgroup), "the container's cgroup to empty")
        for path in self.state_files:
            path.unlink()
        self.node.replicas.remove(self)


class Node:
    def __init__(self, rig):
        self.rig, self.replicas, self.numbers = rig, [], iter(range(256))
        self.dir = rig.dir / "node"
        self.prefix = ["unshare", "--mount", "sh", "-c", WITH_FILES, self.dir]

    def __enter__(self):
        for folder in "var/lib", "var/log":
            (self.dir / folder).mkdir(parents=True)
        if IN_GUEST and not cgroup.ROOT.exists():
            cgroup.mount_in_guest()
        self.cgroup = cgroup.FREEZERS["v2"][0] / f"hooklag-test-node-{os.getpid()}"
        self.cgroup.mkdir()
        self.port, self.claim = claim_port()
        return self

    def __exit__(self, *_):
        for replica in list(self.replicas):
            replica.remove()
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)
        self.claim.close()

    def take_number(self):
        return next(self.numbers)

    def start(self, scope):
        self.replicas.append(Replica(self, scope))
        return self.replicas[-1]

    def docker(self, name):
        replica = self.start("system.slice/docker-{id}.scope")
        replica.fields = {"container": name, "container_id": replica.id, "pod": None,
                          "pod_namespace": None}
        replica.add_state(f"var/lib/docker/containers/{replica.id}/config.v2.json", json.dumps(
            {"ID": replica.id, "Config": {"Env": ["KEY=never-shown"], "Labels": {}},
             "Name": f"/{name}"}))
        return replica

    def pod(self, pod, namespace="shop", name="app"):
        uid = str(uuid.uuid4()).replace("-", "_")
        replica = self.start(f"kubepods.slice/kubepods-pod{uid}.slice/cri-containerd-{{id}}.scope")
        replica.fields = {"container": name, "container_id": replica.id, "pod": pod,
                          "pod_namespace": namespace}
        replica.add_state(f"var/log/containers/{pod}_{namespace}_{name}-{replica.id}.log")
        return replica

    def trace(self, *flags, **named):
        return self.rig.trace(*flags, prefix=self.prefix, **named)


def claim_port():
    """A port that no other Node on this machine has, for as long as the file stays open."""
    locks = open(Path(tempfile.gettempdir()) / "hooklag-test-ports", "w")
    while True:
        port = random.SystemRandom().randrange(20000, 30000)
        with contextlib.suppress(BlockingIOError):
            fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            return port, locks
