"""A node of a Cluster: a real kubelet and containerd in a QEMU guest, run by tests/vm/kubelet.

The control plane and the test stay outside, where they are not emulated. A tap device in the
test's network namespace leads to the node and its pods.
"""
import hashlib
import io
import json
import re
import shutil
import socket
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from .cluster import ADDRESS
from .files import ROOT

NAME, NODE_ADDRESS, POD_ADDRESSES = "node-a", "192.0.2.2", "10.244.0.0/24"
SLOW_S = 900


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def image(name, files, entrypoint=None):
    """An archive as `docker save` writes it. `files` maps its paths to their bytes."""
    layer = tar_of(files)
    config = {"architecture": "amd64", "os": "linux", "config": {"Entrypoint": entrypoint},
              "rootfs": {"type": "layers",
                         "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    return tar_of({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                   "manifest.json": json.dumps(manifest).encode()})


def program(path):
    """An image's files for one program: itself in /bin, and its libraries."""
    listing = subprocess.run(["ldd", path], capture_output=True, text=True).stdout
    libraries = {each: Path(each).read_bytes() for each in re.findall(r"(/\S+) \(0x", listing)}
    return libraries | {f"/bin/{Path(path).name}": Path(path).read_bytes()}


class Kubelet:
    def __init__(self, cluster, kernel, images):
        self.cluster, self.rig, self.kernel = cluster, cluster.rig, kernel
        pause = image("localhost/pause:test", program("/bin/busybox"),
                      ["/bin/busybox", "sleep", "inf"])
        self.images = [pause, *images]

    def __enter__(self):
        subprocess.run([*self.rig.with_network, ROOT / "scripts/vmfetch", f"{self.kernel}-node"],
                       check=True)
        self.rig.run("ip", "-batch", "-", input=f"""
            tuntap add node mode tap
            address add {ADDRESS}/24 dev node
            link set node up
            route add {POD_ADDRESSES} via {NODE_ADDRESS}""")
        # A guest has its own /tmp, but sees the checkout.
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
            shutil.copy(self.cluster.kubeconfig, folder)
            for number, archive in enumerate(self.images):
                Path(folder, f"{number}.tar").write_bytes(archive)
            self.guest = self.rig.spawn(
                ROOT / "scripts/vmtest", "--kernel", self.kernel, "--systemd", "--memory", 3072,
                "--tap", "node", "--run", "tests/vm/kubelet", folder,
                env={"VMTEST_LIMIT_S": 5400, "LD_LIBRARY_PATH": ""})
            self.wait(lambda: self.cluster.get("nodes"), "the node to join")
        return self

    def __exit__(self, *_):
        self.run("touch /run/done")
        assert self.guest.wait_exit(SLOW_S) == 0, self.guest.stdout + self.guest.stderr

    def run(self, command):
        """The output of a shell command on the node."""
        with socket.create_connection((NODE_ADDRESS, 23), SLOW_S) as shell:
            shell.sendall(f"exec 2>&1; {command}\nexit\n".encode())
            return shell.makefile().read()

    def wait(self, condition, what):
        """Asks once a second, since each question starts a kubectl."""
        return self.guest.wait_until(lambda: condition() or time.sleep(1), what, SLOW_S)
