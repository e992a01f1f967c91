"""Relays that pass `port` on to `node.port` of a container: stand-ins, and Debian's real ones."""
import json
import os
import subprocess
import sysconfig

from harness.files import ROOT

RELAY = ROOT / "tests/receivers/relay.py"
REAL = ROOT / "build/tools/relays"
REAL_ENV = {"PATH": f"{os.environ['PATH']}:{REAL}/usr/bin",
            "LD_LIBRARY_PATH": REAL / "usr/lib" / sysconfig.get_config_var("MULTIARCH")}


def real(path):
    assert (REAL / path).exists(), "run make build/tools/relays"
    return REAL / path


def start_stand_in(rig, node, name, port, box, *words):
    return rig.spawn(*node.prefix, "/usr/bin/python3", RELAY, name, port, f"{box.ip}:{node.port}",
                     *words)


def stand_in(rig, node, name, port, box, *words):
    return start_stand_in(rig, node, name, port, box, *words).wait_listening(port)


def is_in(box, pid):
    return os.path.samefile(f"/proc/{pid}/ns/net", box.netns)


def proxy_flags(node, port, box):
    return ["-proto", "tcp", "-host-ip", "0.0.0.0", "-host-port", port,
            "-container-ip", box.ip, "-container-port", node.port]


def docker_proxy(rig, node, port, box):
    return stand_in(rig, node, "docker-proxy", port, box, *proxy_flags(node, port, box))


def real_docker_proxy(rig, node, port, box):
    # It reports to dockerd on descriptor 3.
    return rig.spawn("sh", "-c", 'exec "$@" 3>/dev/null', "sh", real("usr/sbin/docker-proxy"),
                     *proxy_flags(node, port, box)).wait_listening(port)


def dockerd(rig, node, port, box):
    box.add_state(f"var/lib/docker/containers/{box.id}/hostconfig.json", json.dumps(
        {"PortBindings": {f"{node.port}/tcp": [{"HostIp": "", "HostPort": str(port)}]}}))
    return stand_in(rig, node, "dockerd", port, box)


def conmon(rig, node, port, box):
    relay = stand_in(rig, node, "conmon", port, box, "--", *box.prefix, "sleep", "infinity")
    relay.wait_until(lambda: any(is_in(box, child) for child in relay.children()), "its child")
    return relay


def strayed_rootlessport(rig, node, port, box):
    """Without root, the real one often leaves its first thread in the container's namespace."""
    relay = start_stand_in(rig, node, "rootlessport", port, box, "--stray", box.netns,
                           "--", *box.prefix, "sleep", "infinity")
    relay.wait_until(lambda: is_in(box, relay.pid)
                     and any(is_in(box, child) for child in relay.children()), "both to move")
    return relay


def real_pasta(rig, node, port, box):
    # It wants a route of the host's to copy.
    rig.run("ip", "route", "replace", "default", "via", box.ip)
    # Podman gives it a file on which the namespace is mounted.
    named = rig.write(f"netns-{box.id}", "")
    return rig.spawn("unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1"; shift; exec "$@"',
                     box.netns, named, real("usr/bin/pasta"), "--foreground", "--runas", "0", "-4",
                     "-I", "tap0", "-t", f"{port}-{port}:{node.port}-{node.port}", "-u", "none",
                     "-T", "none", "-U", "none", "--netns", named).wait_listening(port)


def real_rootlessport(rig, node, port, box):
    config = rig.write("rootlessport.json", json.dumps({
        "Mappings": [{"container_port": node.port, "host_port": port, "range": 1,
                      "protocol": "tcp"}],
        "NetNSPath": box.netns, "ExitFD": 3, "ReadyFD": 4, "TmpDir": str(rig.dir)}))
    relay = rig.spawn("sh", "-c", 'exec "$0" 3<&0 4>/dev/null <"$1"',
                      real("usr/lib/podman/rootlessport"), config, stdin=subprocess.PIPE,
                      env=REAL_ENV)
    return relay.wait_listening(port)
