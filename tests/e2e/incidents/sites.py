"""A shop as it is deployed: a proxy that ends TLS on 443, and an app behind it on 8080.

Each proxy refuses /xmlrpc.php. nginx and Caddy serve /static/ themselves.
"""
from typing import NamedTuple

from harness import Process, current, stacks

APP = "127.0.0.1:8080"
WORKERS = 12  # enough for the visitors, and for slow callbacks that overlap


class Site(NamedTuple):
    proxy: Process
    app: Process


def static_files(rig):
    (rig.dir / "static").mkdir(exist_ok=True)
    for name in "shop.css", "shop.js":
        rig.write(f"static/{name}", "/* shop */\n" * 500)
    return rig.dir


def nginx(rig, app=None, upstream=APP, hooks="", hooks_upstream=None, server="", **named):
    """`hooks` are directives for the callbacks' paths, which may have an upstream of their own."""
    return rig.nginx(stacks.nginx_pass(app, upstream), server=f"""
        {server}
        location /static/ {{ root {static_files(rig)}; }}
        location = /xmlrpc.php {{ return 403; }}
        location ~ ^/(webhooks|notify)/ {{
            {hooks}
            {stacks.nginx_pass(app, hooks_upstream or upstream)}
        }}""", **named)


def haproxy(rig, app=None, upstream=APP, rules="", sections=""):
    return stacks.haproxy(rig, upstream, sections=sections,
                          options=f"http-request deny if {{ path /xmlrpc.php }}\n{rules}")


def caddy(rig, app=None, upstream=APP, directives=""):
    return stacks.caddy(rig, upstream, f"""
        respond /xmlrpc.php 403
        handle /static/* {{
            root * {static_files(rig)}
            file_server
        }}
        {directives}""")


def traefik(rig, app=None, upstream=APP):
    return current.traefik(rig, upstream, denied="/xmlrpc.php")


def serve(rig, proxy, app, workers=WORKERS, **settings):
    """`proxy` is a function above, which gets the settings. `app` is one of harness.stacks."""
    started = app(rig, 8080, workers)
    return Site(proxy(rig, app, **settings), started)
