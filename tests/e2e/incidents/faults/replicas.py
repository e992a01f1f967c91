"""An app runs as three containers on one node. One of them has the fault, or none does alone."""
import itertools
import time

from harness import cgroup
from harness.node import Node
from harness.files import RECEIVERS

from .. import sites
from ..catalogue import incident
from ..providers import stripe

PODS = [f"pay-7d9f8c6b5-{end}" for end in ("x2k9z", "q7w8r", "m4n6p")]
NEW_PODS = [f"pay-56c4b77d9-{end}" for end in ("b5t2v", "h8j4c")]
CONTAINERS = [f"shop-app-{number}" for number in (1, 2, 3)]
ROUNDS = 10
ONE = {"required": True, "never": ["that host", "version", "cold start"]}
NONE = {"required": True, "delay_ms": 800, "evidence": ["Seen in"]}


def gunicorn(rig, replica, port):
    server = rig.spawn(*replica.prefix, "/usr/bin/gunicorn", "--bind", f"0.0.0.0:{port}",
                       "--worker-class", "gthread", "--threads", sites.WORKERS, "--preload",
                       "--pythonpath", RECEIVERS, "shop_wsgi")
    server.wait_until(lambda: "Booting worker" in server.stderr, "gunicorn to start")
    return server


def go(rig, replica, port):
    server = rig.spawn(*replica.prefix, rig.files.receiver("shop-go"), "tcp", f"0.0.0.0:{port}")
    server.wait_until(lambda: f":{port:04X} " in rig.run(
        *replica.prefix, "cat", "/proc/net/tcp", "/proc/net/tcp6").stdout, "Go to start")
    return server


class Replicas:
    """nginx spreads requests over them, but sends a callback with to=IP to that one."""

    def __init__(self, scene, names, app=gunicorn, pool="", hooks=""):
        self.scene, self.app = scene, app
        self.node = scene.cleanup.enter_context(Node(scene.rig))
        self.servers = {}
        self.all = [self.start(name) for name in names]
        port = self.node.port
        servers = "".join(f"server {each.ip}:{port} {pool};" for each in self.all)
        sites.nginx(scene.rig, upstream="pool", hooks_upstream="$target", hooks=hooks, http=f"""
            upstream pool {{ {servers} }}
            upstream callbacks {{ {servers} }}
            map $arg_to $target {{ "" callbacks; default $arg_to:{port}; }}""")

    def start(self, name):
        replica = (self.node.docker if name in CONTAINERS else self.node.pod)(name)
        self.servers[replica] = self.app(self.scene.rig, replica, self.node.port)
        return replica

    def trace_proxy(self):
        self.scene.open_shop(then=lambda: self.scene.add_trace(443, prefix=self.node.prefix))
        return self

    def trace_apps(self):
        self.scene.open_shop(then=lambda: self.scene.add_trace(
            self.node.port, "--netns", "any", prefix=self.node.prefix))
        return self

    def deliver(self, orders, among=None, rounds=ROUNDS):
        """Each replica in turn gets a callback, with the orders for it."""
        among = among or self.all
        turns = itertools.cycle(among)

        def deliver_next():
            replica = next(turns)
            wanted = orders(replica)
            status = self.scene.deliver(stripe(to=replica.ip, **wanted))
            assert status == wanted.get("status", 200), status
        self.scene.spread(deliver_next, rounds * len(among), 0.05)

    def deliver_with_fault(self, in_those, **fault):
        self.deliver(lambda replica: fault if self.scene.faulty and replica in in_those else {})


@incident("instance_slow", also=["handler_blocked"], evidence=[f"shop/{PODS[1]}"],
          advice=[f"kubectl -n shop delete pod {PODS[1]}"], delay_ms=800, **ONE)
def one_pod_behind_nginx_is_slow(scene):
    """nginx is traced, and gunicorn takes 800 ms in one pod of three."""
    pods = Replicas(scene, PODS).trace_proxy()
    pods.deliver_with_fault(pods.all[1:2], sleep=800)


@incident("instance_slow", also=["handler_blocked"], evidence=[CONTAINERS[2]],
          advice=[f"docker restart {CONTAINERS[2]}"], delay_ms=800, **ONE)
def one_container_on_the_port_is_slow(scene):
    """The app's port is traced in every namespace, and one container of three takes 800 ms."""
    containers = Replicas(scene, CONTAINERS).trace_apps()
    containers.deliver_with_fault(containers.all[2:], sleep=800)


@incident("instance_slow", also=["not_acked"], evidence=[PODS[0], "not acknowledged"], **ONE)
def one_pod_answers_500(scene):
    """The app's port is traced, and Go answers 500 in one pod of three."""
    pods = Replicas(scene, PODS, go).trace_apps()
    pods.deliver_with_fault(pods.all[:1], status=500)


@incident("instance_slow", also=["upstream_failing"], evidence=[PODS[2], "5xx"], **ONE)
def one_pod_refuses_connections(scene):
    """Go dies in one pod of three, and nginx tries no other."""
    pods = Replicas(scene, PODS, go, "max_fails=0", "proxy_next_upstream off;").trace_proxy()
    scene.deliver_many(stripe, 3, 0.05)
    if scene.faulty:
        pods.servers[pods.all[2]].close()
    statuses = scene.spread(lambda: scene.deliver(stripe()), 3 * ROUNDS, 0.05)
    assert statuses.count(502) == scene.fault(ROUNDS, 0), statuses


@incident("instance_slow", also=["upstream_failing"], evidence=[CONTAINERS[0], "failover"],
          delay_ms=600, **ONE)
def one_container_is_paused(scene):
    """One container of three is frozen, as `docker pause` does, and nginx fails over in 600 ms."""
    containers = Replicas(scene, CONTAINERS, go, "max_fails=0", """
        proxy_read_timeout 600ms; proxy_next_upstream timeout non_idempotent;""").trace_proxy()
    scene.deliver_many(stripe, 3, 0.05)
    freezer = containers.all[0].cgroup / "cgroup.freeze"
    freezer.write_text(scene.fault("1", "0"))
    scene.cleanup.callback(freezer.write_text, "0")
    scene.deliver_many(stripe, 4 * ROUNDS, 0.05)


@incident("instance_slow", also=["app_paused", "app_queue"], evidence=[CONTAINERS[1]],
          delay_ms=2500, **ONE)
def one_container_on_the_port_is_frozen(scene):
    """The app's port is traced, and one container of three is frozen for two seconds."""
    containers = Replicas(scene, CONTAINERS, go).trace_apps()
    scene.deliver_many(stripe, 6, 0.05)
    freezer = containers.all[1].cgroup / "cgroup.freeze"
    freezer.write_text(scene.fault("1", "0"))
    sending = scene.rig.background(scene.deliver_many, stripe, 4 * ROUNDS, 0.05)
    time.sleep(2)
    freezer.write_text("0")
    sending.result()


def sidecar(rig, replica, port):
    """nginx in front of the shop. Where it is told to, it lets three requests a second through."""
    rig.shop(prefix=replica.prefix, threads=sites.WORKERS)
    return rig.nginx(listen=port, prefix=replica.prefix,
                     location="limit_req zone=held burst=100; proxy_pass http://127.0.0.1:8080;",
                     http="limit_req_zone $arg_held zone=held:1m rate=3r/s;")


@incident("instance_slow", also=["proxy_holding"], evidence=[PODS[0], r"\(proxy\)"], delay_ms=3000,
          **ONE)
def one_pods_own_nginx_holds_callbacks(scene):
    """Each pod has an nginx of its own behind the traced one. In one, a rate limit delays."""
    pods = Replicas(scene, PODS, sidecar).trace_proxy()
    pods.deliver_with_fault(pods.all[:1], held=1)


def limit_cpu(replicas, replica, setting):
    group = replica.cgroup
    if cgroup.HAS_ONLY_V2:
        for parent in reversed(group.parents):
            if parent.is_relative_to(replicas.node.cgroup):
                (parent / "cgroup.subtree_control").write_text("+cpu")
    else:
        group = replicas.scene.cleanup.enter_context(
            cgroup.in_cgroup(replicas.servers[replica], *cgroup.FIRST_CLAIM))
    cgroup.configure(group, *setting)


@incident("instance_slow", also=["handler_starved"], evidence=[PODS[1], "throttled"],
          delay_ms=2500, **ONE)
def one_pod_is_throttled(scene):
    """gunicorn needs 60 ms of CPU time, and one pod of three gets a tenth of a core."""
    pods = Replicas(scene, PODS).trace_proxy()
    for pod in pods.all:
        is_limited = scene.faulty and pod is pods.all[1]
        limit_cpu(pods, pod, cgroup.A_TENTH_OF_A_CORE if is_limited else cgroup.FOUR_CORES)
    for _ in range(3 * ROUNDS):
        scene.deliver_many(stripe, 1, 0.02, burn=60)


@incident("handler_blocked", never=["version", "cold start"], **NONE)
def all_pods_are_slow(scene):
    """gunicorn takes 800 ms in all three pods."""
    pods = Replicas(scene, PODS).trace_proxy()
    pods.deliver_with_fault(pods.all, sleep=800)


@incident("handler_blocked", never=["version", "cold start"], **NONE)
def a_pod_comes_and_goes_in_a_bad_spell(scene):
    """Every pod takes 800 ms for a while, and one of them runs only then."""
    pods = Replicas(scene, PODS[:2]).trace_proxy()
    pods.deliver(lambda _: {}, rounds=3 * ROUNDS)
    passer = pods.start(PODS[2])
    pods.deliver(lambda _: {"sleep": scene.fault(800, 0)}, [*pods.all, passer])
    passer.remove()
    pods.deliver(lambda _: {})


@incident("handler_blocked", evidence=["new version", "pay-56c4b77d9"], advice=["deployment/pay`"],
          never=["looks the same"], delay_ms=800, required=True)
def a_new_version_is_slow(scene):
    """Two pods of a new version join two of the old, and take 800 ms."""
    pods = Replicas(scene, PODS[:2]).trace_apps()
    pods.deliver(lambda _: {}, rounds=2 * ROUNDS)
    new = [pods.start(name) for name in NEW_PODS]
    pods.all += new
    pods.deliver_with_fault(new, sleep=800)


@incident("handler_blocked", evidence=["cold start", PODS[2]], advice=["readiness"], delay_ms=800,
          meanwhile=["instance_slow"], required=True)
def a_new_pod_starts_cold(scene):
    """A third pod joins, and takes 800 ms for its first ten callbacks."""
    pods = Replicas(scene, PODS[:2]).trace_apps()
    pods.deliver(lambda _: {}, rounds=2 * ROUNDS)
    pods.all.append(pods.start(PODS[2]))
    pods.deliver_with_fault(pods.all[2:], sleep=800)
    pods.deliver(lambda _: {})
