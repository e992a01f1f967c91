"""Real Docker and Podman, in a guest of `scripts/vmtest --systemd`.

    with Engine("docker", folder) as engine:
        shop = engine.shop("shop-1")            # nginx with TLS on 443, and the sample receiver
        tracer = engine.trace("--netns", "any", "--port", 443)      # from hooklag's image
        post(host=shop.ip)

The engines' bridges are in the guest's own network namespace, so these tests use no `rig`.
"""
import functools
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .files import CERT, KEY, ROOT
from .process import IN_GUEST, TIMEOUT_S, wait_for
from .sender import post
from .tracer import Tracer

ARCHIVE = ROOT / "build/image/hooklag.tar"
STATIC = ROOT / "build/static/hooklag"
SHOP_IMAGE = "localhost/shop:1"
CAPABILITIES = ["SYS_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH", "SETUID", "SETGID", "SYS_RESOURCE"]
GRANTS = ["--pid=host", "--uts=host", "--security-opt=apparmor=unconfined",
          *(f"--cap-add={name}" for name in CAPABILITIES)]
LIMITS = ["--cap-drop=ALL", "--read-only", "--security-opt=no-new-privileges", "--memory=256m"]
ROOTLESS_UID = 4000
COMMANDS = {
    "docker": ["docker"],
    "podman": ["podman"],
    "rootless": ["setpriv", f"--reuid={ROOTLESS_UID}", f"--regid={ROOTLESS_UID}", "--clear-groups",
                 "env", "-i", "-C", "/", "PATH=/usr/bin", "HOME=/var/lib/rootless",
                 f"XDG_RUNTIME_DIR=/run/user/{ROOTLESS_UID}", "podman"],
}

# As in most images, the workers are not root.
NGINX_CONFIG = """
daemon off;
user nobody nogroup;
pid /tmp/nginx.pid;
events {}
http {
    access_log off;
    server {
        listen 443 ssl;
        ssl_certificate /cert.pem;
        ssl_certificate_key /key.pem;
        location / { proxy_pass http://127.0.0.1:8080; }
    }
}
"""


def run(*argv, check=True, **named):
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                          timeout=2 * TIMEOUT_S, **named)
    assert not check or done.returncode == 0, done
    return done


@functools.cache
def shop_files():
    """A root with nginx, the sample receiver and their libraries, as a tar file."""
    root = Path(tempfile.mkdtemp())
    programs = ["/usr/sbin/nginx", ROOT / "build/receivers/shop"]
    libraries = set(re.findall(r"\s(/\S+) \(", run("ldd", *programs).stdout))
    run("cp", "--parents", *libraries, root)
    for folder in "etc", "tmp", "var/lib/nginx":
        (root / folder).mkdir(parents=True)
    run("cp", *programs, "/bin/busybox", CERT, KEY, root)
    run("cp", ROOT / "packaging/image/passwd", ROOT / "packaging/image/group", root / "etc")
    (root / "nginx.conf").write_text(NGINX_CONFIG)
    run("tar", "-C", root, "--mode=a+rwX", "-cf", f"{root}.tar", ".")
    shutil.rmtree(root)
    return f"{root}.tar"


@functools.cache
def prepare(name):
    """Starts an engine, and gives it both images. Returns the name of hooklag's."""
    assert IN_GUEST, "an engine changes the firewall and the kernel's settings"
    if name == "docker":
        run("groupadd", "--force", "docker")
        run("systemctl", "start", "docker")
    if name == "rootless":
        add_rootless_user()
    run(*COMMANDS[name], "import", shop_files(), SHOP_IMAGE)
    with ARCHIVE.open("rb") as archive:
        loaded = run(*COMMANDS[name], "load", stdin=archive).stdout
    return re.search(r"Loaded image: (\S+)", loaded)[1]


def add_rootless_user():
    run("useradd", "--create-home", "--home-dir=/var/lib/rootless", f"--uid={ROOTLESS_UID}",
        "rootless")
    for name in "subuid", "subgid":
        Path("/etc", name).write_text("rootless:100000:65536\n")
    # No udev runs to load this module, or to open its device to all.
    run("modprobe", "tun")
    Path("/dev/net/tun").chmod(0o666)
    run("systemctl", "start", f"user@{ROOTLESS_UID}")


class Shop(NamedTuple):
    name: str
    id: str
    ip: str
    pid: int


def answers(**route):
    try:
        return post("/ready", method="GET", body="", **route).status == 200
    except OSError:
        return False


class Engine:
    """`name` is one of COMMANDS. Every container is removed at the end."""

    def __init__(self, name, folder):
        self.name, self.dir, self.image, self.processes = name, folder, prepare(name), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()

    def clear(self):
        while self.processes:
            process = self.processes.pop()
            print(*process.argv, "\n", process.stderr, process.stdout[-3000:])
            if process.status is None:
                process.stop()
            process.close()
        if left := self.run("ps", "--all", "--quiet").stdout.split():
            self.remove(*left)

    def run(self, *arguments):
        return run(*COMMANDS[self.name], *arguments)

    def import_shop(self):
        self.run("import", shop_files(), SHOP_IMAGE)

    def remove(self, *names):
        self.run("rm", "--force", *["--time=0"] * (self.name != "docker"), *names)

    def shop(self, name, *options, published=None):
        """Starts a container, and waits until it has answered a GET of /ready."""
        self.run("run", "--detach", "--name", name, *options,
                 *[f"--publish={published}:443"] * bool(published), SHOP_IMAGE, "/busybox", "sh",
                 "-c", "/shop --listen 8080 --quiet & exec /nginx -e stderr -c /nginx.conf")
        [state] = json.loads(self.run("inspect", name).stdout)
        shop = Shop(name, state["Id"], state["NetworkSettings"]["IPAddress"], state["State"]["Pid"])
        route = {"port": published} if published else {"host": shop.ip}
        wait_for(lambda: answers(**route, tls=True), f"an answer from {name}")
        return shop

    def spawn(self, *argv):
        self.processes.append(Tracer(argv, self.dir / str(len(self.processes))))
        return self.processes[-1]

    def hooklag(self, *arguments, grants=GRANTS, network="none", options=()):
        """Starts hooklag's image. The engine's client passes signals and output on."""
        return self.spawn(*COMMANDS[self.name], "run", "--rm", f"--network={network}", *LIMITS,
                          *grants, *options, self.image, *arguments)

    def trace(self, *flags, **named):
        return self.hooklag("trace", "--json", *flags, **named).wait_tracing()

    def trace_on_host(self, *flags):
        return self.spawn(STATIC, "trace", "--json", *flags).wait_tracing()
