"""A real Kubernetes control plane in the test's network namespace, and Helm with the chart.

The programs come from conda-forge, so a test that uses them is marked `long`.
"""
import base64
import json
import secrets

import yaml

from . import current
from .files import ROOT

CHART = ROOT / "packaging/chart/hooklag"
# An API server may not advertise a loopback address, so the loopback device gets this one too.
ADDRESS = "192.0.2.1"
START_S = 180
LEAST = {"image": {"repository": "localhost/hooklag"}, "trace": {"ports": [8443]}}


def merged(base, changes):
    both = {key: merged(base[key], value) for key, value in changes.items()
            if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | changes | both


class Helm:
    """`values` are laid over the least that the chart needs."""

    def __init__(self, rig):
        self.rig, self.bin = rig, current.installed(rig, "kubernetes") / "bin"
        self.kubeconfig = rig.dir / "kubeconfig"
        self.environment = {"HOME": rig.dir, "KUBECONFIG": self.kubeconfig}

    def tool(self, name, *arguments, **named):
        return self.rig.run(self.bin / name, *arguments, env=self.environment, timeout=900, **named)

    def helm(self, *arguments, values, **named):
        return self.tool("helm", *arguments, CHART, "--values", "-",
                         input=json.dumps(merged(LEAST, values)), **named)

    def render(self, values, *flags):
        """The chart's objects, by kind."""
        text = self.helm("template", "hooklag", *flags, values=values).stdout
        return {each["kind"]: each for each in yaml.safe_load_all(text)}


class Cluster(Helm):
    """etcd and an API server. Every client is an administrator."""

    def __init__(self, rig):
        super().__init__(rig)
        token, key = secrets.token_hex(16), rig.dir / "accounts.key"
        authority = rig.dir / "certificates/apiserver.crt"
        rig.run("ip", "address", "add", ADDRESS, "dev", "lo")
        rig.run("openssl", "genrsa", "-out", key)
        rig.spawn(self.bin / "etcd", "--data-dir", "etcd").wait_listening(2379)
        server = rig.spawn(
            self.bin / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
            f"--bind-address={ADDRESS}", f"--cert-dir={authority.parent}",
            f"--token-auth-file={rig.write('tokens', f'{token},admin,admin,system:masters')}",
            "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/24",
            "--kubelet-preferred-address-types=InternalIP", "--allow-privileged",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test")
        server.wait_until(lambda: "Serving securely" in server.stderr, "the API server", START_S)
        self.kubeconfig.write_text(json.dumps({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://{ADDRESS}:6443",
                "certificate-authority-data": base64.b64encode(authority.read_bytes()).decode()}}],
        }))
        server.wait_until(lambda: not self.kubectl("get", "--raw=/readyz", check=False).returncode,
                          "the API server to be ready", START_S)

    def start_controllers(self):
        """Adds what turns a DaemonSet or a Deployment into pods on nodes."""
        common = f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"
        self.rig.spawn(self.bin / "kube-scheduler", *common)
        self.rig.spawn(
            self.bin / "kube-controller-manager", *common, "--node-monitor-grace-period=10m",
            f"--flex-volume-plugin-dir={self.rig.dir}",
            "--controllers=daemonset,deployment,replicaset,endpointslice,garbagecollector,"
            "nodelifecycle,root-ca-cert-publisher")

    def kubectl(self, *arguments, **named):
        return self.tool("kubectl", *arguments, **named)

    def spawn_kubectl(self, *arguments, **popen):
        return self.rig.spawn(self.bin / "kubectl", *arguments, env=self.environment, **popen)

    def create(self, *objects, flags=(), **named):
        return self.kubectl("create", "--validate=strict", "-f", "-", *flags,
                            input=yaml.safe_dump_all(objects), **named)

    def add_namespace(self, name, security="privileged"):
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, f"pod-security.kubernetes.io/enforce={security}")
        self.kubectl("-n", name, "create", "serviceaccount", "default")

    def get(self, kind, *arguments):
        return json.loads(self.kubectl("get", kind, "-o=json", *arguments).stdout)["items"]
