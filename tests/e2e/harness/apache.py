"""Debian's Apache, with a configuration of its own. It refuses /xmlrpc.php and /denied, and serves
/static/ from the folder of that name in rig.dir.

    apache.start(rig, apache.proxy_fcgi("127.0.0.1:9000"))      # TLS on 443, the event MPM
    apache.start(rig, apache.MOD_PHP, mpm="prefork", workers=6)
    apache.start(rig, apache.proxy_ajp("127.0.0.1:8009"), also=apache.MOD_PHP.modules)

Its workers run as `nobody`, since Apache refuses root. So a unix socket behind it must be open to
all: see open_to_all().
"""
import shutil
from pathlib import Path
from typing import NamedTuple

from .files import RECEIVERS
from .stacks import php_fpm

PROGRAM = Path("/usr/sbin/apache2")
MODULES = Path("/usr/lib/apache2/modules")
FILES = {"php": "libphp8.2.so"}
CONFIG = """
ServerRoot {folder}
DefaultRuntimeDir {folder}
PidFile {folder}/pid
ErrorLog /proc/self/fd/2
ServerName localhost
User #65534
Group #65534
Listen {port}
{loads}
{pool}
MaxKeepAliveRequests 0
DocumentRoot {folder}
Alias /static/ {static}/
<LocationMatch "^/(xmlrpc.php|denied)$">
    Require all denied
</LocationMatch>
{tls}
{directives}
"""
TLS = """
SSLEngine on
SSLCertificateFile {cert}
SSLCertificateKeyFile {key}
"""
PREFORK_POOL = """
StartServers {workers}
MinSpareServers {workers}
MaxSpareServers {workers}
ServerLimit {workers}
MaxRequestWorkers {workers}
"""
THREAD_POOL = """
StartServers 1
ServerLimit 2
ThreadLimit {workers}
ThreadsPerChild {workers}
MinSpareThreads 1
MaxRequestWorkers {workers}
"""
# Every path that is not under /static/ leads to one script, as in most PHP frameworks.
FRONT_CONTROLLER = """
AliasMatch "^/(?!static/)" ${{FOLDER}}/shop.php
<Files shop.php>
    SetHandler "{handler}"
</Files>
"""


class Serving(NamedTuple):
    """A way of serving requests: the modules that it needs, and its directives."""
    modules: tuple
    directives: str


MOD_PHP = Serving(("php",), FRONT_CONTROLLER.format(handler="application/x-httpd-php"))
MOD_WSGI = Serving(("wsgi",), "WSGIScriptAlias / ${FOLDER}/shop_wsgi.py")
# Red Hat's configuration loads all of these, whether or not it uses them.
PROXY_MODULES = ("proxy", "proxy_fcgi", "proxy_http", "proxy_ajp", "proxy_uwsgi", "proxy_scgi")


def url(scheme, upstream):
    """`upstream` is "IP:PORT" or "unix:PATH"."""
    if upstream.startswith("unix:"):
        return f"{upstream}|{scheme}://localhost"
    return f"{scheme}://{upstream}"


def proxy_pass(scheme, upstream, path="/", options=""):
    """`options` follow ProxyPass, such as "disablereuse=on"."""
    return Serving(("proxy", f"proxy_{scheme}"), f"""
        ProxyPass /static/ !
        ProxyPass {path} {url(scheme, upstream)}{path} {options}""")


def proxy_http(upstream, **named):
    return proxy_pass("http", upstream, **named)


def proxy_ajp(upstream, **named):
    return proxy_pass("ajp", upstream, **named)


def proxy_uwsgi(upstream, **named):
    return proxy_pass("uwsgi", upstream, **named)


def proxy_fcgi(upstream):
    """To PHP-FPM, as Debian's `a2enconf php8.2-fpm` does it."""
    return Serving(("proxy", "proxy_fcgi"),
                   FRONT_CONTROLLER.format(handler=f"proxy:{url('fcgi', upstream)}"))


def mod_jk(port, secret, path="/*"):
    return Serving(("jk",), f"""
        JkShmFile ${{FOLDER}}/jk.shm
        JkLogFile ${{FOLDER}}/jk.log
        JkWorkerProperty worker.list=shop
        JkWorkerProperty worker.shop.host=127.0.0.1
        JkWorkerProperty worker.shop.port={port}
        JkWorkerProperty worker.shop.secret={secret}
        JkMount {path} shop""")


def open_to_all(socket_path):
    Path(socket_path).chmod(0o777)


def program(rig, name):
    """A private copy of Apache. Red Hat and the official container name it httpd."""
    copy = rig.files.dir / name
    return copy if copy.exists() else Path(shutil.copy(PROGRAM, copy))


def load_line(rig, module):
    """`module` is a name, or the path of a mod_NAME.so. It may be probed, so a copy is loaded."""
    if isinstance(module, Path):
        module, path = module.stem.removeprefix("mod_"), module
    else:
        path = MODULES / FILES.get(module, f"mod_{module}.so")
    return f"LoadModule {module}_module {rig.files.private(path)}"


def start(rig, *servings, mpm=None, workers=32, port=443, tls=True, http2=False, also=(),
          directives="", name="apache2", prefix=()):
    """Returns once its workers run, with its file as `config`.

    `also` are further modules, which are loaded and not used.
    `mpm` is event, worker or prefork. By default it is event, unless mod_php is loaded, which needs
    prefork. `workers` is how many requests it serves at once.
    """
    modules = [module for serving in servings for module in serving.modules] + list(also)
    mpm = mpm or ("prefork" if "php" in modules else "event")
    modules = [f"mpm_{mpm}", "authz_core", "alias", *["ssl"] * tls, *["http2"] * http2, *modules]
    folder = rig.dir / f"apache{len(rig.processes)}"
    folder.mkdir()
    for script in "shop.php", "shop_wsgi.py":
        shutil.copy(RECEIVERS / script, folder)
    config = folder / "apache.conf"
    config.write_text(CONFIG.format(
        folder=folder, port=port, static=rig.dir / "static",
        loads="\n".join(load_line(rig, module) for module in dict.fromkeys(modules)),
        pool=(PREFORK_POOL if mpm == "prefork" else THREAD_POOL).format(workers=workers),
        tls=TLS.format(cert=rig.files.cert, key=rig.files.key) * tls,
        directives="\n".join([f"Define FOLDER {folder}", *["Protocols h2 http/1.1"] * http2,
                              directives, *(serving.directives for serving in servings)])))
    server = rig.spawn(*prefix, program(rig, name), "-DFOREGROUND", "-f", config)
    server.wait_until(lambda: "resuming normal operations" in server.stderr, "Apache to start")
    server.config = config
    return server


def site(*servings, **settings):
    """A proxy for incidents/sites.py's serve(), which passes requests on in what the app speaks.

    Given `servings`, it uses those instead. `settings` are for start().
    """
    def proxy(rig, app=None, upstream="127.0.0.1:8080"):
        (rig.dir / "static").mkdir(exist_ok=True)
        for name in "shop.css", "shop.js":
            rig.write(f"static/{name}", "/* shop */\n" * 500)
        passing = proxy_fcgi if app is php_fpm else proxy_http
        return start(rig, *servings or [passing(upstream)], **settings)
    return proxy
