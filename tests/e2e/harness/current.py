"""Current releases of Node, Go, the JDK and Traefik, started as those of stacks.py are.

scripts/fetch-current installs each from conda-forge when it is first needed, so a test that uses
one is marked `long`.
"""
import contextlib
import json
import shutil
import subprocess

from . import stacks
from .files import ROOT
from .sender import post

TRAEFIK_FLAGS = ["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
                 "--entryPoints.edge.address=:443", "--entryPoints.edge.http.tls=true"]


def installed(rig, name):
    """The prefix of one of fetch-current's names. Its files are shared: probe only copies."""
    subprocess.run([*rig.with_network, ROOT / "scripts/fetch-current", name], check=True)
    return ROOT / "build/vm/current" / name


def node_program(rig):
    """A private node, which finds a private libnode and libssl in ../lib."""
    home = rig.files.dir / "current-node"
    if not home.exists():
        prefix = installed(rig, "node")
        (home / "bin").mkdir(parents=True)
        (home / "lib").mkdir()
        shutil.copy(prefix / "bin/node", home / "bin")
        for library in prefix.glob("lib/*.so.*"):
            if library.name.startswith(("libnode.", "libssl.", "libuv.")):
                shutil.copy(library, home / "lib", follow_symlinks=False)
            else:
                (home / "lib" / library.name).symlink_to(library)
    return home / "bin/node"


def go_program(rig, name="shop"):
    """A private, stripped build of tests/receivers/NAME.go."""
    return rig.files.receiver(f"{name}-go-current")


def java_program(rig):
    return installed(rig, "jdk") / "bin/java"


def node_current(rig, listen, workers=None, tls=False, **named):
    return stacks.node(rig, listen, workers, tls, program=node_program(rig), **named)


def node_cluster_current(rig, listen, workers=None, tls=True):
    return stacks.node_cluster(rig, listen, workers, tls, node_program(rig))


def go_current(rig, listen, workers=None, tls=False):
    return stacks.go(rig, listen, workers, tls, go_program(rig))


def java_current(rig, listen, workers=4):
    return stacks.java(rig, listen, workers, java_program(rig))


def java_virtual(rig, listen, workers=None):
    """A virtual thread for each request."""
    return java_current(rig, listen, "virtual")


def tomcat_current(rig, listen, workers=4, tls=False, **named):
    return stacks.tomcat(rig, listen, workers, tls, program=java_program(rig), **named)


def tomcat_virtual(rig, listen, workers=None, tls=False, attributes=(), **named):
    """A virtual thread for each request."""
    return tomcat_current(rig, listen, 1, tls, attributes=["useVirtualThreads=true", *attributes],
                          **named)


def traefik(rig, upstream="127.0.0.1:8080", flags=(), denied="/denied"):
    """Ends TLS on 443 and refuses the path `denied`."""
    routes = rig.write("routes.yml", json.dumps({
        "tls": {"stores": {"default": {"defaultCertificate": {
            "certFile": str(rig.files.cert), "keyFile": str(rig.files.key)}}}},
        "http": {
            "routers": {
                "app": {"rule": "PathPrefix(`/`)", "service": "app", "priority": 1},
                "denied": {"rule": f"Path(`{denied}`)", "service": "app", "middlewares": ["deny"]}},
            "middlewares": {"deny": {"ipAllowList": {"sourceRange": ["192.0.2.1/32"]}}},
            "services": {"app": {"loadBalancer": {"servers": [{"url": f"http://{upstream}"}]}}}}}))
    proxy = rig.spawn(rig.files.private(installed(rig, "traefik") / "bin/traefik"), *TRAEFIK_FLAGS,
                      f"--providers.file.filename={routes}", *flags).wait_listening(443)
    proxy.wait_until(lambda: refuses(denied), "Traefik to load its routes")
    return proxy


def refuses(path):
    with contextlib.suppress(OSError):
        return post(path).status == 403
