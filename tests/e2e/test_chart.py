"""The Helm chart under Helm, a real API server and the real hooklag. test_kubelet.py runs it."""
import json
import shutil

import pytest
import yaml

from backends import Mailbox, fetch
from databases import peek
from harness import HOOKLAG, Rig, Tracer, post, wait_for
from harness.cluster import CHART, Cluster, Helm, merged

EVERYTHING = {
    "image": {"repository": "registry.example:5000/ops/hooklag", "digest": "sha256:" + "a" * 64,
              "pullPolicy": "Always", "pullSecrets": ["registry"]},
    "trace": {"ports": [443, 8080], "containers": ["shop/pay", "*/ingress-*"],
              "paths": ["/webhooks", "/pay"], "roles": {"varnishd": "proxy", "caddy": "app"},
              "callbacksOnly": False, "eventIdOnly": True, "ntp": "127.0.0.1:123",
              "maxOffset": "1s", "entry": "usdt:/bin/shop:shop:entry",
              "done": "usdt:/bin/shop:shop:done,id=arg0",
              "visible": "usdt:/bin/shop:shop:visible,id=arg0",
              "routes": {"default": {"path": "/webhooks/bank", "provider": "bank",
                                     "id": "json:notice.id", "type": "header:Kind",
                                     "payment-id": "json:p", "order-id": "json:o",
                                     "paid-at": "json:t", "sent-at": "json:s",
                                     "event-id-only": False, "zone": "+08:00"},
                         "stripe": {"path": "/webhooks/stripe"}}},
    "database": {"hostPath": "/mnt/data/hooklag", "retain": "1d12h"},
    "metrics": {"port": 9100, "annotations": False,
                "podMonitor": {"enabled": True, "labels": {"release": "1"}, "interval": "1m"}},
    "export": {"otlp": {"url": "http://127.0.0.1:4318", "headersSecret": "traces",
                        "caSecret": "authority", "service": "shop: eu"},
               "clickhouse": {"url": "https://127.0.0.1:8443/?database=pay", "table": "pay.calls",
                              "headersSecret": "house", "caSecret": "authority"},
               "resources": {"limits": {"memory": "128Mi"}}},
    "resources": {"limits": {"cpu": 4}},
    "tolerations": [{"key": "edge", "operator": "Exists", "effect": "NoSchedule"}],
    "nodeSelector": {"payments": "true"},
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}}},
    "priorityClassName": "system-node-critical", "maxUnavailable": "25%", "seLinuxType": "super_t",
    "podAnnotations": {"team": "true"}, "podLabels": {"app.kubernetes.io/name": "x", "tier": "1"},
}
SETS = {"least": {}, "everything": EVERYTHING,
        "one_exporter": {"export": {"clickhouse": {"url": "http://clickhouse:8123"}}},
        "nothing_optional": {"resources": None, "nodeSelector": None, "podLabels": None,
                             "podAnnotations": None, "tolerations": None, "seLinuxType": "",
                             "export": {"resources": None, "otlp": {"url": "http://tempo:4318"}}}}
MISTAKES = [
    ("image.repository", {"image": {"repository": ""}}),
    ("/image/repository", {"image": {"repository": "localhost/hooklag:0.1.0"}}),
    ("/image/tag", {"image": {"tag": 1.1}}),
    ("trace.ports", {"trace": {"ports": []}}),
    ("/trace/ports", {"trace": {"ports": 443}}),
    ("/trace/ports/0", {"trace": {"ports": ["https"]}}),
    ("/trace/ports/1", {"trace": {"ports": [443, 70000]}}),
    ("/trace/ports", {"trace": {"ports": list(range(1, 18))}}),
    ("'container'", {"trace": {"container": "pay"}}),
    ("'ports'", {"ports": [443]}),
    # An empty pattern would set nothing, and so trace every pod.
    ("/trace/containers/0", {"trace": {"containers": [""]}}),
    ("/trace/containers/0", {"trace": {"containers": ["#pay"]}}),
    ("/trace/containers/0", {"trace": {"containers": ["pay\nport = 22"]}}),
    ("/trace/paths/0", {"trace": {"paths": ["/webhooks/*"]}}),
    ("/trace/roles/envoy", {"trace": {"roles": {"envoy": "sidecar"}}}),
    ("/trace/eventIdOnly", {"trace": {"eventIdOnly": "false"}}),
    ("/trace/routes/bank", {"trace": {"routes": {"bank": {"id": "json:id"}}}}),
    ("/trace/routes/bank/id", {"trace": {"routes": {"bank": {"path": "/b", "id": "notice.id"}}}}),
    ("/database/retain", {"database": {"retain": 14}}),
    ("/database/retain", {"database": {"retain": "0d"}}),
    ("/database/hostPath", {"database": {"hostPath": "/"}}),
    ("/export/otlp/url", {"export": {"otlp": {"url": "tempo:4318"}}}),
    ("/export/clickhouse/url", {"export": {"clickhouse": {"url": "http://me:secret@house:8123"}}}),
    ("/export/clickhouse/url", {"export": {"clickhouse": {"url": "http://house/?password=x"}}}),
    ("/maxUnavailable", {"maxUnavailable": 0}),
    ("/nodeSelector/payments", {"nodeSelector": {"payments": True}}),
]
POD_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "PodMonitor", "plural": "podmonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object",
                                     "x-kubernetes-preserve-unknown-fields": True}}}]},
}


@pytest.fixture
def helm(rig):
    return Helm(rig)


def pod_of(objects):
    template = objects["DaemonSet"]["spec"]["template"]
    return {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": template["metadata"] | {"name": "hooklag"}}


def paths_in(values):
    """Each setting's path. What lies under a setting that is empty by default is the user's own."""
    for key, value in values.items():
        yield from ((key, *rest) for rest in paths_in(value)) if isinstance(value, dict) else ()
        yield (key,)


def test_the_chart_names_the_image_of_this_version(rig):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert rig.hooklag("--version").stdout == f"hooklag {chart['appVersion']}\n"


def test_every_setting_is_tried():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    untried = {path for path in set(paths_in(defaults)) - set(paths_in(EVERYTHING))
               if not {"resources", "nodeSelector"} & set(path)}
    assert untried == {("image", "tag")}  # which a digest replaces


@pytest.mark.long
@pytest.mark.parametrize("name", SETS)
def test_lint(helm, name):
    helm.helm("lint", "--strict", values=SETS[name])


@pytest.mark.long
@pytest.mark.parametrize("named, values", MISTAKES)
def test_a_mistake_is_refused_by_name(helm, named, values):
    done = helm.helm("template", values=values, check=False)
    assert done.returncode and named in done.stderr, done


@pytest.mark.long
def test_the_pod_has_no_more_than_it_needs(helm):
    assert set(helm.render({})) == {"ConfigMap", "DaemonSet"}
    pod = pod_of(helm.render(EVERYTHING))["spec"]
    assert pod["automountServiceAccountToken"] is False
    assert [key for key in pod if key.startswith("host")] == ["hostPID"]
    assert [each["hostPath"]["path"] for each in pod["volumes"] if "hostPath" in each] == [
        "/mnt/data/hooklag"]
    tracer, *exporters = pod["containers"]
    assert "privileged" not in tracer["securityContext"]
    assert {each["name"] for each in tracer["volumeMounts"]} == {"config", "database", "tmp"}
    assert [each["securityContext"] for each in exporters] == 2 * [{
        "readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]}}]


@pytest.mark.long
def test_only_a_changed_config_rolls_the_pods(helm):
    assert pod_of(helm.render({})) == pod_of(helm.render({"maxUnavailable": 2}))
    assert pod_of(helm.render({})) != pod_of(helm.render({"trace": {"paths": ["/pay"]}}))


@pytest.mark.long
def test_prometheus_finds_each_pod_in_one_way(helm):
    annotations = pod_of(helm.render({"metrics": {"port": 9100}}))["metadata"]["annotations"]
    assert (annotations["prometheus.io/scrape"], annotations["prometheus.io/port"]) == (
        "true", "9100")
    objects = helm.render({"metrics": {"podMonitor": {"enabled": True}}})
    pod, monitor = pod_of(objects), objects["PodMonitor"]["spec"]
    assert "prometheus.io/scrape" not in pod["metadata"]["annotations"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    [endpoint] = monitor["podMetricsEndpoints"]
    assert [port["name"] for port in pod["spec"]["containers"][0]["ports"]] == [endpoint["port"]]


@pytest.mark.long
def test_the_pod_monitor_labels_a_target_by_its_node_alone(rig, helm):
    monitor = helm.render({"metrics": {"podMonitor": {"enabled": True}}})["PodMonitor"]
    names = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
    rules = [{names.get(key, key): value for key, value in rule.items()}
             for rule in monitor["spec"]["podMetricsEndpoints"][0]["relabelings"]]
    labels = {"pod": "hooklag-x2k4q", "__meta_kubernetes_pod_node_name": "node-a"}
    job = {"job_name": "operator", "relabel_configs": rules,
           "static_configs": [{"targets": ["127.0.0.1:9464"], "labels": labels}]}
    path = rig.write("prometheus.yml", yaml.dump({"scrape_configs": [job]}))
    [target] = json.loads(rig.run("promtool", "check", "service-discovery", "--timeout=2s", path,
                                  "operator").stdout)
    assert {name: value for name, value in target["labels"].items() if name[:2] != "__"} == {
        "job": "hooklag", "instance": "node-a", "node": "node-a"}


@pytest.mark.long
class TestApiServer:
    @pytest.fixture(scope="class")
    def cluster(self, files):
        with Rig(files) as rig:
            cluster = Cluster(rig)
            cluster.create(POD_MONITORS)
            cluster.kubectl("wait", "--for=condition=established", "crd", "--all")
            cluster.add_namespace("open")
            yield cluster

    @pytest.mark.parametrize("version", ["1.25", "1.34"])
    @pytest.mark.parametrize("name", SETS)
    def test_it_accepts_the_chart_and_its_pod(self, cluster, name, version):
        objects = cluster.render(SETS[name], "-n", "open", "--kube-version", version)
        done = cluster.create(*objects.values(), pod_of(objects),
                              flags=["-n", "open", "--dry-run=server"])
        assert done.stdout.count("created") == len(objects) + 1
        assert version == "1.25" or not done.stderr

    @pytest.mark.parametrize("named, values", [
        ('unknown field "spec.template.spec.affinity.node"', {"affinity": {"node": {}}}),
        ("must be less than or equal to memory", {"resources": {"requests": {"memory": "9Gi"}}}),
    ])
    def test_it_refuses_a_broken_chart(self, cluster, named, values):
        done = cluster.create(*cluster.render(values, "-n", "open").values(),
                              flags=["--dry-run=server"], check=False)
        assert done.returncode and named in done.stderr, done

    def test_pod_security_must_allow_the_pod(self, cluster):
        cluster.add_namespace("closed", "baseline")
        done = cluster.create(pod_of(cluster.render({})), flags=["-n", "closed"], check=False)
        assert "violates PodSecurity" in done.stderr and "hostPID=true" in done.stderr

    @pytest.mark.parametrize("release", ["hooklag", "1", "a" * 53])
    def test_install_upgrade_and_uninstall(self, cluster, release):
        notes = cluster.helm("install", release, "-n", "open", values={}).stdout
        assert "port 8443 in every pod" in notes and f"hooklag-pods/open_{release}," in notes
        notes = cluster.helm("upgrade", release, "-n", "open", values=EVERYTHING).stdout
        assert "containers that match shop/pay, */ingress-*" in notes
        assert len(cluster.get("daemonsets,configmaps,podmonitors", "-n", "open")) == 3
        cluster.tool("helm", "uninstall", release, "-n", "open")
        assert not cluster.get("daemonsets,configmaps,podmonitors", "-n", "open")


@pytest.mark.long
@pytest.mark.parametrize("pod_ip", ["127.0.0.1", "::1"])
def test_hooklag_takes_the_rendered_arguments_and_config(rig, node, helm, pod_ip):
    objects = helm.render(merged(EVERYTHING, {"trace": {"ports": [node.port]}}))

    def as_the_kubelet_gives(text):
        for old, new in {"/etc/hooklag": rig.dir, "/var/lib/hooklag": rig.dir,
                         "$(NODE_NAME)": "node-a", "$(POD_IP)": pod_ip}.items():
            text = text.replace(old, str(new))
        return text
    rig.write("hooklag.conf", as_the_kubelet_gives(objects["ConfigMap"]["data"]["hooklag.conf"]))
    rig.write("headers", "Authorization: Bearer from-the-secret\n")
    shutil.copy(rig.files.cert, rig.dir / "ca.crt")
    trace, *exports = ([*map(as_the_kubelet_gives, each["args"])]
                       for each in pod_of(objects)["spec"]["containers"])

    with Mailbox(4318) as mailbox:
        _, clickhouse = (rig.spawn(HOOKLAG, *each) for each in exports)
        rig.spawn(*node.prefix, HOOKLAG, *trace, kind=Tracer).wait_tracing()
        assert fetch(f"http://{'[::1]' if ':' in pod_ip else pod_ip}:9100/readyz") == "ok\n"
        for pod in "payroll-7d9f8b6c5-x2k4q", "pay-7d9f8b6c5-x2k4q":
            app = node.pod(pod)
            rig.shop(listen=f"0.0.0.0:{node.port}", prefix=app.prefix)
            post("/webhooks/bank", json.dumps({"notice": {"id": pod}, "o": "A-1"}), host=app.ip,
                 port=node.port)
        wait_for(lambda: mailbox.accepted, "the export")
    # A forced deletion lets the next pod start while this one runs.
    second = rig.run("unshare", "--net", HOOKLAG, *trace, check=False)
    assert second.returncode == 2 and "another trace" in second.stderr
    assert peek(rig.dir / "callbacks.db", "SELECT host, pod, provider, event_id, order_id "
                                          "FROM callbacks") == [("node-a", pod, "bank", pod, None)]
    assert mailbox.posts[0][1]["Authorization"] == "Bearer from-the-secret"
    assert "shop: eu" in json.dumps(mailbox.accepted)
    clickhouse.wait_until(lambda: "127.0.0.1:8443" in clickhouse.stderr, "a try at ClickHouse")
