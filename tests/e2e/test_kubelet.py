"""`helm install` on a real kubelet with containerd, and the image of `make image`.

The tests share one node and one release. Each sends callbacks with ids of its own.
"""
import contextlib
import json
import os

import pytest

from backends import Mailbox, fetch
from databases import sql
from harness import ROOT, Rig, current, post
from harness.cluster import ADDRESS, Cluster
from harness.files import make
from harness.kubelet import NAME, SLOW_S, Kubelet, image, program

pytestmark = [pytest.mark.long, pytest.mark.alone]

VALUES = {"image": {"pullPolicy": "Never"},
          "trace": {"ports": [8443, 8080], "containers": ["edge/*", "shop/pay"]}}
DATABASE = "/var/lib/hooklag/callbacks.db"
TRACERS = "app.kubernetes.io/name=hooklag"
SHOP = ["/bin/shop", "--listen", "0.0.0.0:8080", "--threads", "4"]
# It passes a request on to the address in X-App, which saves the cluster a Service.
NGINX_CONFIG = b"""
daemon off;
user root;
pid /nginx.pid;
events {}
http {
    access_log off;
    server {
        listen 8443 ssl;
        ssl_certificate /cert.pem;
        ssl_certificate_key /key.pem;
        location / { proxy_pass http://$http_x_app:8080; }
    }
}
"""


class Site:
    """A node with the chart's pod on it."""

    def __init__(self, cluster, node):
        self.cluster, self.node, self.rig = cluster, node, cluster.rig

    def ready_pod(self, namespace, label, other_than=None):
        def find():
            pods = self.cluster.get("pods", "-n", namespace, "-l", label)
            return [pod for pod in pods if pod["metadata"]["name"] != other_than
                    and "deletionTimestamp" not in pod["metadata"]
                    and any((each["type"], each["status"]) == ("Ready", "True")
                            for each in pod["status"].get("conditions", []))]
        [pod] = self.node.wait(find, f"a ready pod with {label}")
        return Pod(pod)

    def install(self, values, replaces=None):
        self.cluster.helm("upgrade", "--install", "hooklag", "-n", "hooklag", values=values)
        self.tracer = self.ready_pod("hooklag", TRACERS, replaces)

    def deploy(self, namespace, name, container, command, port, **more):
        labels = {"app": name}
        self.cluster.create({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"selector": {"matchLabels": labels}, "template": {
                "metadata": {"labels": labels},
                "spec": {"automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1,
                         "containers": [{"name": container, "image": "localhost/servers:test",
                                         "command": command, **more}]}}}})
        return self.serving(namespace, name, port)

    def serving(self, namespace, name, port, other_than=None):
        """No probe connects to the pod, so a test's request is its first."""
        pod = self.ready_pod(namespace, f"app={name}", other_than)
        listeners = f"nsenter --net -t $(head -n 1 {pod.cgroup}/cgroup.procs) ss -Hltn"
        self.node.wait(lambda: f":{port} " in self.node.run(listeners), f"{name} to listen")
        return pod

    def hooklag(self, *arguments, **named):
        return self.cluster.kubectl("-n", "hooklag", "exec", self.tracer.name, "--", "hooklag",
                                    *arguments, **named)

    def record(self, event_id):
        def find():
            lines = self.hooklag("export", "--json", DATABASE).stdout.splitlines()
            return [record for record in map(json.loads, lines) if record["event_id"] == event_id]
        [record] = self.node.wait(find, f"the record of {event_id}")
        return record


class Pod:
    def __init__(self, pod):
        # The exporters' names sort before the trace's.
        container = pod["status"]["containerStatuses"][-1]
        self.name, self.ip = pod["metadata"]["name"], pod["status"]["podIP"]
        self.id = container["containerID"].removeprefix("containerd://")
        self.cgroup = f"/sys/fs/cgroup/kubepods.slice/*/*/cri-containerd-{self.id}.scope"
        self.image = container["image"]
        self.restarts = sum(each["restartCount"] for each in pod["status"]["containerStatuses"])
        self.fields = {"pod": self.name, "pod_namespace": pod["metadata"]["namespace"],
                       "container": container["name"], "container_id": self.id}

    def pay(self, event_id, port=8080, **named):
        body = json.dumps({"event_id": event_id})
        assert post("/pay", body, host=self.ip, port=port, **named).status == 200


def servers_image(cluster):
    files, traefik = cluster.rig.files, cluster.rig.dir / "traefik"
    prefix = current.installed(cluster.rig, "traefik")
    cluster.rig.run("strip", "-o", traefik, prefix / "bin/traefik")
    return image("localhost/servers:test", {
        **program(files.receiver("shop")), **program("/usr/sbin/nginx"), **program(traefik),
        "/etc/passwd": b"root:x:0:0::/:\n", "/etc/group": b"root:x:0:\n", "/var/lib/nginx/_": b"",
        "/nginx.conf": NGINX_CONFIG, "/kubeconfig": cluster.kubeconfig.read_bytes(),
        "/cert.pem": files.cert.read_bytes(), "/key.pem": files.key.read_bytes()})


@pytest.fixture(scope="module")
def site(files):
    hooklag = make(ROOT / "build/image/hooklag.tar").read_bytes()
    with Rig(files) as rig:
        cluster = Cluster(rig)
        cluster.start_controllers()
        for namespace in "hooklag", "edge", "shop":
            cluster.add_namespace(namespace)
        with Kubelet(cluster, "6.1", [servers_image(cluster), hooklag]) as node:
            site = Site(cluster, node)
            # It has to become ready while the node has no pod to trace.
            site.install(VALUES)
            site.app = site.deploy("shop", "pay", "app", SHOP, 8080)
            site.ingress = site.deploy("edge", "ingress", "controller",
                                       ["/bin/nginx", "-e", "stderr", "-c", "/nginx.conf"], 8443)
            yield site


def names_in(record):
    return {name: record[name] for name in ("pod", "pod_namespace", "container", "container_id")}


def test_a_callback_is_followed_from_the_ingress_into_the_app(site):
    site.ingress.pay("through", 8443, headers={"X-App": site.app.ip})
    record = site.record("through")
    assert (record["host"], record["link"], record["answered_by"]) == (NAME, "exact", "app")
    assert record["ms"]["tls"] is not None
    assert [names_in(each) for each in (record, *record["hops"])] == [
        site.ingress.fields, site.ingress.fields, site.app.fields]
    assert f'hooklag_callbacks_total{{host="{NAME}",outcome="answered"}}' in fetch(
        f"http://{site.tracer.ip}:9464/metrics")


def test_traefik_as_an_unprivileged_ingress_controller(site):
    kubectl = site.cluster.kubectl
    kubectl("-n", "shop", "expose", "deployment", "pay", "--port=80", "--target-port=8080")
    kubectl("-n", "shop", "create", "ingress", "pay", "--rule=localhost/*=pay:80")
    traefik = site.deploy(
        "edge", "traefik", "traefik",
        ["/bin/traefik", "--global.checkNewVersion=false", "--providers.kubernetesIngress",
         "--entryPoints.edge.address=:8443", "--entryPoints.edge.http.tls=true"], 8443,
        # With no kube-proxy, the API server's Service leads nowhere.
        env=[{"name": "KUBERNETES_SERVICE_HOST"}, {"name": "KUBECONFIG", "value": "/kubeconfig"}],
        securityContext={"runAsUser": 65532, "readOnlyRootFilesystem": True,
                         "capabilities": {"drop": ["ALL"]}})

    def has_its_route():
        # It closes connections until it has read the cluster's objects.
        with contextlib.suppress(OSError):
            return post("/ready", host=traefik.ip, port=8443).status == 200
    site.node.wait(has_its_route, "Traefik's route")
    traefik.pay("by-traefik", 8443)
    record = site.record("by-traefik")
    assert [*map(names_in, record["hops"])] == [traefik.fields, site.app.fields]
    kubectl("-n", "edge", "delete", "deployment", "traefik")


def test_a_pod_that_no_pattern_selects_is_not_traced(site):
    site.deploy("shop", "payroll", "app", SHOP, 8080).pay("of-the-payroll")
    site.app.pay("after-the-payroll")
    site.record("after-the-payroll")
    assert "of-the-payroll" not in site.hooklag("export", "--json", DATABASE).stdout


def test_a_replaced_pod_is_traced_from_its_first_request(site):
    site.cluster.kubectl("-n", "shop", "delete", "pod", site.app.name)
    site.app = site.serving("shop", "pay", 8080, other_than=site.app.name)
    site.app.pay("replaced")
    assert names_in(site.record("replaced")) == site.app.fields
    assert site.ready_pod("hooklag", TRACERS).restarts == 0


def test_the_database_is_diagnosed_in_the_pod_and_copied_out_of_it(site):
    site.app.pay("copied")
    site.record("copied")
    assert "verdict" in json.loads(site.hooklag("diagnose", "--json", DATABASE, check=False).stdout)
    export = site.cluster.spawn_kubectl("-n", "hooklag", "exec", site.tracer.name, "--",
                                        "hooklag", "export", "--sqlite", DATABASE)
    assert export.wait_exit(SLOW_S) == 0, export.stderr
    copy = export.stdout_path
    assert sql(copy, "PRAGMA integrity_check") == [("ok",)]
    assert sql(copy, "SELECT host FROM callbacks WHERE event_id = 'copied'") == [(NAME,)]


def test_kubectl_debug_traces_once_without_the_chart(site):
    keyboard, terminal = os.openpty()
    debug = site.cluster.spawn_kubectl(
        "-n", "hooklag", "debug", f"node/{NAME}", "-it", "--profile=sysadmin",
        f"--image={site.tracer.image}", "--", "hooklag", "trace", "--container", "edge/ingress",
        "--port", "8443", "--db", "/host/var/tmp/once.db", stdin=terminal)
    debug.wait_until(lambda: "hooklag: tracing" in debug.stdout, "the trace", SLOW_S)
    site.ingress.pay("once", 8443, headers={"X-App": site.app.ip})
    debug.wait_until(lambda: "/pay once" in debug.stdout, "its row", SLOW_S)
    os.write(keyboard, b"\x03")
    assert debug.wait_exit(SLOW_S) == 0 and "Verdict" in debug.stdout
    pods = site.node.run("sqlite3 /var/tmp/once.db 'SELECT pod FROM hops ORDER BY position'")
    assert pods.split() == [site.ingress.name, site.app.name]
    os.close(keyboard)
    os.close(terminal)


def test_traffic_is_parsed_without_the_pods_privileges(site):
    status = site.node.run(f"cat /proc/$(head -n 1 {site.tracer.cgroup}/cgroup.procs)/status")
    assert {"Name:\thooklag", "Uid:" + 4 * "\t65534", "CapPrm:\t" + 16 * "0",
            "NoNewPrivs:\t1"} <= set(status.splitlines())


def test_the_kubelet_restarts_a_stuck_trace(site):
    site.node.run(f"for pid in $(cat {site.tracer.cgroup}/cgroup.procs); do "
                  "grep -qx hooklag-attach /proc/$pid/comm && kill -STOP $pid; done")
    site.node.wait(lambda: site.ready_pod("hooklag", TRACERS).restarts, "a restart")
    site.tracer = site.ready_pod("hooklag", TRACERS)
    site.app.pay("restarted")
    assert names_in(site.record("restarted")) == site.app.fields


def test_an_upgrade_keeps_the_database_and_can_add_an_exporter(site):
    site.app.pay("before")
    site.record("before")
    site.cluster.kubectl("-n", "hooklag", "create", "secret", "generic", "traces",
                         "--from-literal=headers=Authorization: Bearer from-the-secret")
    with Mailbox(4318, host=ADDRESS) as mailbox:
        site.install(VALUES | {"database": {"retain": "7d"}, "export": {"otlp": {
            "url": f"http://{ADDRESS}:4318", "headersSecret": "traces"}}}, site.tracer.name)
        site.app.pay("after")
        site.node.wait(lambda: '"after"' in json.dumps(mailbox.accepted), "the export")
    assert '"before"' in json.dumps(mailbox.accepted)
    assert mailbox.posts[0][1]["Authorization"] == "Bearer from-the-secret"
    assert site.tracer.restarts == 0
    assert site.node.run("sqlite3 -readonly /var/lib/hooklag-pods/hooklag_hooklag/callbacks.db "
                         "\"SELECT event_id FROM callbacks WHERE event_id IN ('before', 'after')"
                         " ORDER BY seq\"") == "before\nafter\n"
