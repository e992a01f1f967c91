"""Containers that a runtime started by itself, with no engine's long id. Only in a guest:

    scripts/vmtest --systemd --kernel 5.10 -k plain_runtimes
"""
import json
import os
import shutil
import threading

import pytest
from harness import post, wait_for

pytestmark = [pytest.mark.engines, pytest.mark.long]
PORT = 8080


def answers(ip):
    try:
        return post("/", method="GET", body="", host=ip, port=PORT, tls=False).status == 404
    except OSError:
        return False


def run_bundle(rig, runtime, name, root, command):
    """The container shares the test's network, so only its runtime's state can name it."""
    bundle = rig.dir / name
    bundle.mkdir()
    rig.run(runtime[0], "spec", "--bundle", bundle)
    config = json.loads((bundle / "config.json").read_text())
    config["root"]["path"] = str(root)
    config["process"].update(terminal=False, args=command)
    spaces = config["linux"]["namespaces"]
    spaces[:] = [space for space in spaces if space["type"] != "network"]
    (bundle / "config.json").write_text(json.dumps(config))
    rig.spawn(*runtime, "run", "--bundle", bundle, name)


@pytest.mark.guest("5.10")
def test_plain_runtimes(rig):
    def start(name, ip):
        command = ["/busybox", "httpd", "-f", "-p", f"{ip}:{PORT}"]
        if name in runtimes:
            run_bundle(rig, runtimes[name], name, root, command)
        else:
            network = f"network:/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net"
            rig.spawn("ctr", "run", "--rm", "--with-ns", network, "--rootfs", root, name, *command)
        wait_for(lambda: answers(ip), f"{name} to answer")

    runtimes = {"web-runc": ["runc"], "web-crun": ["crun"], "other": ["runc"],
                "web-unit": ["runc", "--systemd-cgroup"]}
    root = rig.dir / "root"
    root.mkdir()
    shutil.copy("/bin/busybox", root)
    rig.run("systemctl", "start", "containerd")
    try:
        start("web-runc", "127.0.0.2")
        tracer = rig.trace("--container", "web-*", "--port", PORT)
        assert answers("127.0.0.2")
        for number, name in enumerate(["other", "web-crun", "web-unit", "web-ctr"]):
            start(name, f"127.0.0.{3 + number}")
        tracer.wait(container="web-ctr")
        found = {(record["container"], record["container_id"]) for record in tracer.finish()}
    finally:
        for name, runtime in runtimes.items():
            rig.spawn(*runtime, "delete", "--force", name).wait_exit()
        rig.spawn("ctr", "task", "kill", "--signal", "KILL", "web-ctr").wait_exit()
    assert found == {(name, name) for name in ("web-runc", "web-crun", "web-unit", "web-ctr")}
