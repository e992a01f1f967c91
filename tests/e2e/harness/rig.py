"""One test's network namespace, directory and processes."""
import concurrent.futures
import ctypes
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .files import HOOKLAG
from .process import TIMEOUT_S, Process
from .tracer import Tracer

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)

NGINX_CONFIG = """
daemon off;
user root;
worker_processes {workers};
worker_rlimit_nofile {connections};
pid {stem}.pid;
error_log stderr warn;
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    client_max_body_size 0;
    keepalive_requests 1000000;
    client_body_temp_path {stem}.tmp;
    proxy_temp_path {stem}.tmp;
    fastcgi_temp_path {stem}.tmp;
    uwsgi_temp_path {stem}.tmp;
    scgi_temp_path {stem}.tmp;
    {tls}
    {http}
    server {{
        {listen}
        {server}
        location / {{ {location} }}
    }}
}}
"""


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot change network namespace; run as root")


class Shop(Process):
    """tests/receivers/shop.c. `entry`, `done`, `visible` and `symbol` are probes to trace."""

    def __init__(self, argv, *arguments, binary, **named):
        super().__init__(argv, *arguments, **named)
        self.binary = binary
        self.entry, self.done, self.visible = (
            f"usdt:{binary}:shop:{name}" for name in ("entry", "done", "visible"))
        self.symbol = f"uprobe:{binary}:shop_handle"

    def served(self):
        """Its own log: a {"path", "pid", "body_bytes", "handler_ms"} for each answer."""
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]


class Rig:
    def __init__(self, files):
        self.files = files
        self.processes = []

    def __enter__(self):
        self.home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        # A prefix for a command that downloads, as the test's own namespace has only loopback.
        self.with_network = ["nsenter", f"--net=/proc/{os.getpid()}/fd/{self.home}"]
        checked(libc.unshare(CLONE_NEWNET))
        self.dir = Path(tempfile.mkdtemp(dir=self.files.dir))
        self.dir.chmod(0o755)
        self.threads = concurrent.futures.ThreadPoolExecutor(max_workers=256)
        self.run("ip", "link", "set", "lo", "up")
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.close()
        self.threads.shutdown(cancel_futures=True)
        checked(libc.setns(self.home, CLONE_NEWNET))
        os.close(self.home)
        shutil.rmtree(self.dir)

    def outputs(self):
        texts = [(f"{path.name}: {' '.join(process.argv)}", path.read_text(errors="replace"))
                 for process in self.processes
                 for path in (process.stdout_path, process.stderr_path) if path.exists()]
        return [(title, text[-5000:]) for title, text in texts if text]

    def write(self, name, text):
        (self.dir / name).write_text(text)
        return self.dir / name

    def background(self, function, *arguments, **named):
        """Calls a function in a thread. Returns a future: call its result()."""
        return self.threads.submit(function, *arguments, **named)

    def run(self, *argv, check=True, timeout=TIMEOUT_S, **named):
        """Runs a command to its end. Returns a CompletedProcess, with its output as text."""
        done = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                              timeout=timeout, **named)
        assert not check or done.returncode == 0, done
        return done

    def hooklag(self, *arguments, **named):
        """Runs hooklag to its end, whatever its exit status."""
        return self.run(HOOKLAG, *arguments, check=False, **named)

    def spawn(self, *argv, env=None, kind=Process, **popen):
        """Starts a process in rig.dir, with the private libssl. `env` adds to its environment."""
        stem = self.dir / f"{len(self.processes)}-{Path(argv[0]).name}"
        environment = os.environ | {"LD_LIBRARY_PATH": self.files.dir} | (env or {})
        popen.setdefault("cwd", self.dir)
        process = kind(argv, stem, env={k: str(v) for k, v in environment.items()}, **popen)
        self.processes.append(process)
        return process

    def trace(self, *flags, as_json=True, prefix=(), **popen):
        """Starts `hooklag trace --json FLAGS` and waits until it is tracing.

        `prefix`, here and below, is a command to run it under, such as taskset.
        """
        argv = [*prefix, HOOKLAG, "trace", *["--json"] * as_json, *flags]
        return self.spawn(*argv, kind=Tracer, env={"LD_LIBRARY_PATH": ""}, **popen).wait_tracing()

    def trace_shop(self, *flags, shop=None, **nginx):
        """The usual set: nginx with TLS on 443, a shop behind it, and a tracer with its probe."""
        shop = shop or self.shop()
        self.nginx(**nginx)
        return self.trace("--port", 443, "--entry", shop.entry, *flags)

    def shop(self, *flags, listen=8080, workers=1, threads=4, prefix=()):
        """Starts the sample receiver on a port, "IP:PORT" or a unix socket's path."""
        binary = self.files.receiver("shop")
        shop = self.spawn(*prefix, binary, "--listen", listen, "--workers", workers,
                          "--threads", threads, *flags, kind=Shop, binary=binary)
        shop.wait_until(lambda: "ready" in shop.stderr, "the shop to start")
        return shop

    def nginx(self, location="proxy_pass http://127.0.0.1:8080;", listen="443 ssl", server="",
              http="", workers=1, prefix=(), env=None, connections=16000):
        """Starts nginx. `location`, `server` and `http` are directives for those blocks.

        `listen` is what follows that directive, or a list of such.
        """
        listens = [listen] if isinstance(listen, (str, int)) else listen
        stem = self.dir / f"nginx{len(self.processes)}"
        tls = f"ssl_certificate {self.files.cert}; ssl_certificate_key {self.files.key};"
        if "ssl_protocols" not in http:
            tls += " ssl_protocols TLSv1.2 TLSv1.3;"
        config = self.write(f"{stem}.conf", NGINX_CONFIG.format(
            stem=stem, workers=workers, tls=tls, http=http, server=server, location=location,
            connections=connections,
            listen=" ".join(f"listen {each};" for each in listens)))
        nginx = self.spawn(*prefix, "/usr/sbin/nginx", "-e", "stderr", "-c", config, env=env)
        nginx.wait_until(Path(f"{stem}.pid").exists, "nginx to start")
        nginx.wait_until(lambda: len(nginx.children()) >= (1 if prefix else workers), "its workers")
        return nginx
