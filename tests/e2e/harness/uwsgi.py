"""uWSGI, speaking its own protocol, and the proxies in front of it."""
from . import apache, stacks
from .files import RECEIVERS


def start(rig, listen, workers=4, threads=1, app="shop_wsgi", flags=()):
    """`workers` in all, as processes of so many threads. `app` is a module in tests/receivers/."""
    server = rig.spawn("/usr/bin/uwsgi-core", "--plugin", "python3", "--master", "--need-app",
                       "--socket", stacks.address(listen), "--chmod-socket=666",
                       "--processes", workers // threads, "--threads", threads,
                       "--pythonpath", RECEIVERS, "--module", app, "--disable-logging", *flags)
    server.wait_until(lambda: server.stderr.count("spawned uWSGI worker") == workers // threads,
                      "uWSGI to start")
    return server


def nginx_pass(upstream):
    return f"include /etc/nginx/uwsgi_params; uwsgi_pass {upstream};"


def behind_nginx(rig, upstream, directives="", **named):
    return rig.nginx(nginx_pass(stacks.address(upstream, "unix:")) + directives, **named)


def behind_apache(rig, upstream):
    return apache.start(rig, apache.proxy_uwsgi(stacks.address(upstream, "unix:")))
