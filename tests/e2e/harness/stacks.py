"""Production servers from their real packages. Each function returns once its server listens.

An app's `listen` is a port or a unix socket's path. `workers` is how many requests it serves at
once, where it has such a limit. Each app writes "handling PATH" to stderr as a handler starts.
"""
import contextlib
import os
import signal
from pathlib import Path

from .files import RECEIVERS
from .process import TIMEOUT_S

HAPROXY_CONFIG = """
global
    nbthread 2
    maxconn 1000
defaults
    mode {mode}
    timeout connect 30s
    timeout client 30s
    timeout server 30s
frontend edge
    bind :{port} {bind}
    {frontend}
    default_backend app
backend app
    server only {upstream}
{sections}
"""
CADDY_CONFIG = """
{{
    admin off
    auto_https off
    servers {{
        protocols h1 h2
    }}
}}
:443 {{
    tls {cert} {key}
    respond /denied 403
    {directives}
    reverse_proxy {upstream}
}}
"""
PHP_FPM_CONFIG = """
[global]
error_log = {folder}/php-fpm.log
[shop]
user = root
listen = {listen}
pm = static
pm.max_children = {workers}
pm.max_requests = {max_requests}
catch_workers_output = yes
"""
TOMCAT_JAR = "/usr/share/java/tomcat10-embed-core.jar"
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


def address(listen, unix_prefix=""):
    return f"127.0.0.1:{listen}" if isinstance(listen, int) else f"{unix_prefix}{listen}"


def tls_files(rig, tls):
    return [rig.files.cert, rig.files.key] if tls else []


def haproxy(rig, upstream="127.0.0.1:8080", port=443, bind="", mode="http", options="",
            sections=""):
    """In mode http it ends TLS and refuses /denied. `upstream` and `bind` may carry options.

    `options` are lines for the frontend, and `sections` are further sections.
    """
    frontend = options
    if mode == "http":
        pem = rig.write("haproxy.pem", rig.files.cert.read_text() + rig.files.key.read_text())
        bind += f" ssl crt {pem} alpn h2,http/1.1"
        frontend += "\n    http-request deny if { path /denied }"
    config = rig.write("haproxy.cfg", HAPROXY_CONFIG.format(
        mode=mode, port=port, bind=bind, frontend=frontend, upstream=upstream, sections=sections))
    return rig.spawn("/usr/sbin/haproxy", "-W", "-db", "-f", config).wait_listening(port)


def caddy(rig, upstream="127.0.0.1:8080", directives=""):
    """Ends TLS on 443 and refuses /denied."""
    config = rig.write("Caddyfile", CADDY_CONFIG.format(cert=rig.files.cert, key=rig.files.key,
                                                        upstream=upstream, directives=directives))
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], rig.dir)
    return rig.spawn(rig.files.private("/usr/bin/caddy"), "run", "--config", config,
                     env=homes).wait_listening(443)


def nginx(rig, upstream="127.0.0.1:8080"):
    """As haproxy() and caddy() do."""
    return rig.nginx(f"proxy_pass http://{upstream};", "443 ssl http2",
                     "location /denied { return 403; }")


def nginx_pass(app, upstream):
    """The directives with which nginx passes a request to this app, in what the app speaks."""
    if app is not php_fpm:
        return f"proxy_pass http://{upstream};"
    return (f"include /etc/nginx/fastcgi_params; fastcgi_pass {upstream};"
            f"fastcgi_param SCRIPT_FILENAME {RECEIVERS}/shop.php;")


def nginx_for(rig, app, listen):
    """nginx with TLS on 443, in front of this app."""
    return rig.nginx(nginx_pass(app, address(listen, "unix:")))


def node(rig, listen, workers=None, tls=False, idle_ms="", program=None, env=None):
    return rig.spawn(program or rig.files.private("/usr/bin/node"), RECEIVERS / "shop.js", listen,
                     *tls_files(rig, tls),
                     env={"NODE_PATH": "/usr/share/nodejs", "IDLE_MS": idle_ms, **(env or {})}
                     ).wait_listening(listen)


def node_cluster(rig, listen, workers=None, tls=True, program=None):
    """Two worker processes, which end TLS and offer HTTP/2."""
    server = rig.spawn(program or rig.files.private("/usr/bin/node"), RECEIVERS / "shop_http2.js",
                       listen, *tls_files(rig, tls))
    server.wait_until(lambda: server.stderr.count("ready") == 2, "Node's workers to start")
    return server


def gunicorn_sync(rig, listen, workers=2, tls=False, flags=()):
    if tls:
        flags = [*flags, "--certfile", rig.files.cert, "--keyfile", rig.files.key]
    return rig.spawn("/usr/bin/gunicorn", "--bind", address(listen, "unix:"), "--workers", workers,
                     "--preload", "--pythonpath", RECEIVERS, *flags,
                     "shop_wsgi").wait_listening(listen)


def gunicorn_gthread(rig, listen, workers=4, tls=False):
    return gunicorn_sync(rig, listen, 1, tls, ["--worker-class", "gthread", "--threads", workers])


def python_asyncio(rig, listen, workers=None, tls=True):
    return rig.spawn("/usr/bin/python3", RECEIVERS / "shop_asyncio.py", listen,
                     *tls_files(rig, tls)).wait_listening(listen)


def php_fpm(rig, listen, workers=4, max_requests=0):
    config = rig.write("php-fpm.conf", PHP_FPM_CONFIG.format(
        folder=rig.dir, listen=address(listen), workers=workers, max_requests=max_requests))
    return rig.spawn(rig.files.private("/usr/sbin/php-fpm8.2"), "--nodaemonize", "--force-stderr",
                     "--allow-to-run-as-root", "-n", "--fpm-config", config).wait_listening(listen)


def go(rig, listen, workers=None, tls=False, program=None):
    return rig.spawn(program or rig.files.receiver("shop-go"),
                     "tcp" if isinstance(listen, int) else "unix", address(listen),
                     *tls_files(rig, tls), env={"SSL_CERT_FILE": rig.files.cert}
                     ).wait_listening(listen)


def tls_styles(rig, style, libraries=None):
    """On port 443. `libraries` is a copy of build/vm/openssl-3.5, which has a loader of its own."""
    loader = [libraries / "ld.so", "--library-path", libraries] if libraries else []
    return rig.spawn(*loader, rig.files.receiver("tls_styles"), style,
                     *tls_files(rig, True)).wait_listening(443)


def java(rig, listen, workers=4, program="java"):
    return rig.spawn(program, *QUICK_JVM, "-XX:+UseSerialGC", "-Dsun.net.httpserver.nodelay=true",
                     "-cp", rig.files.classes("Shop"), "Shop", listen,
                     workers).wait_listening(listen)


def tomcat(rig, listen, workers=4, tls=False, http2=False, ajp_secret=None, collector="Serial",
           flags=(), attributes=(), servlet="TomcatShop", program="java"):
    """With `ajp_secret` it speaks AJP. All `workers` threads are started at once.

    `collector` is as in -XX:+UseG1GC, `flags` are the JVM's and `attributes` the connector's, as
    NAME=VALUE. `servlet` is a class in tests/receivers/. TomcatShop.java lists the orders.
    """
    flags = [*QUICK_JVM, f"-XX:+Use{collector}GC", f"-Dshop.servlet={servlet}",
             f"-Dshop.http2={http2}", *flags]
    if tls:
        flags += [f"-Dshop.cert={rig.files.cert}", f"-Dshop.key={rig.files.key}"]
    place = "port" if isinstance(listen, int) else "unixDomainSocketPath"
    protocol = ["AJP/1.3", f"secret={ajp_secret}"] if ajp_secret else ["HTTP/1.1"]
    classes = rig.files.classes("TomcatShop", servlet)
    server = rig.spawn(program, *flags, "-cp", f"{classes}:{TOMCAT_JAR}", "TomcatShop", *protocol,
                       f"{place}={listen}", f"maxThreads={workers}", f"minSpareThreads={workers}",
                       *attributes)
    server.wait_until(lambda: "ready\n" in server.stderr, "Tomcat to start", 3 * TIMEOUT_S)
    return server


def puma(rig, listen, workers=4, tls=False, processes=0, flags=(), rackup="shop.ru"):
    """`workers` threads in each process. With `processes`, it runs in cluster mode."""
    bind = f"tcp://{address(listen)}" if isinstance(listen, int) else f"unix://{listen}"
    if tls:
        bind = f"ssl://{address(listen)}?cert={rig.files.cert}&key={rig.files.key}"
    server = rig.spawn("/usr/bin/puma", "--environment", "production", "--bind", bind, "--threads",
                       f"{workers}:{workers}", "--workers", processes, *flags, RECEIVERS / rackup)
    server.wait_until(lambda: "Ctrl-C" in server.stdout
                      and server.stdout.count(") booted") >= processes, "Puma to start")
    return server


def puma_cluster(rig, listen, workers=4, tls=False):
    """Two processes, which share the `workers` threads between them."""
    return puma(rig, listen, max(workers // 2, 1), tls, min(workers, 2), ["--preload"])


def uvicorn(rig, listen, workers=None, tls=False, app="shop_fastapi:on_loop", loop="asyncio",
            http="h11", flags=()):
    """FastAPI with an `async def` route. `workers` is the size of the pool for `def` routes."""
    if tls:
        flags = [*flags, "--ssl-certfile", rig.files.cert, "--ssl-keyfile", rig.files.key]
    return rig.spawn("/usr/bin/python3", "-m", "uvicorn", "--app-dir", RECEIVERS, "--no-access-log",
                     "--port" if isinstance(listen, int) else "--uds", listen, "--loop", loop,
                     "--http", http, *flags, app,
                     env={"SHOP_THREADS": workers or 40}).wait_listening(listen)


def uvicorn_uvloop(rig, listen, workers=None, tls=False):
    """As `uvicorn[standard]` runs."""
    return uvicorn(rig, listen, workers, tls, loop="uvloop", http="httptools")


def uvicorn_threads(rig, listen, workers=4, tls=False):
    """FastAPI with a `def` route."""
    return uvicorn(rig, listen, workers, tls, "shop_fastapi:in_threads")


@contextlib.contextmanager
def postgresql(rig):
    """On port 5432, where it trusts the user `shop`. Killed, it would leave its shared memory."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data = rig.dir / "postgres"
    data.mkdir()
    os.chown(data, 65534, 65534)
    rig.run(programs / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "shop", data,
            user=65534, cwd=data, timeout=60)
    server = rig.spawn(programs / "postgres", "-D", data, "-F", "-k", "", "-h", "127.0.0.1",
                       user=65534)
    try:
        server.wait_until(lambda: "ready to accept" in server.stderr, "PostgreSQL to start")
        yield server
    finally:
        server.stop(signal.SIGQUIT)
