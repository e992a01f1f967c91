"""The proxy speaks uwsgi or AJP to the app."""
from harness import apache, stacks, uwsgi

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe

SLOW = {"delay_ms": 800, "required": True}
HELD = {"evidence": ["/admin/export"], "delay_ms": 1500, "required": True}
REFUSED = {"evidence": ["403"], "never": [r"\bWAF\b"], "required": True}


def nginx_and_uwsgi(scene, workers=sites.WORKERS, threads=1):
    rig = scene.rig
    uwsgi.start(rig, 8080, workers, threads)
    uwsgi.behind_nginx(rig, 8080, server=f"""
        location /static/ {{ root {sites.static_files(rig)}; }}
        location = /xmlrpc.php {{ return 403; }}""")
    scene.trace()


def apache_and_tomcat(scene, workers=sites.WORKERS, options=""):
    stacks.tomcat(scene.rig, 8009, workers, ajp_secret="hush")
    apache.site(apache.proxy_ajp("127.0.0.1:8009", options=f"secret=hush {options}"))(scene.rig)
    scene.trace()


def hold_six_workers(scene):
    scene.export(1500, scene.fault(5, 1))  # the event stream holds the sixth
    scene.deliver_many(stripe, gap_s=0.04)


@incident("handler_blocked", **SLOW)
def uwsgi_handler_sleeps(scene):
    """A handler in one of uWSGI's threads sleeps for 800 ms, behind nginx."""
    nginx_and_uwsgi(scene, threads=4)
    scene.deliver_many(alipay, sleep=scene.fault(800, 5))


@incident("app_queue", **HELD)
def exports_hold_uwsgi_workers(scene):
    """Slow pages hold all of uWSGI's processes."""
    nginx_and_uwsgi(scene, workers=6)
    hold_six_workers(scene)


@incident("not_acked", **REFUSED)
def uwsgi_app_refuses_callbacks(scene):
    """The app in uWSGI answers 403, and nginx passes that on."""
    nginx_and_uwsgi(scene)
    scene.deliver_many(stripe, status=scene.fault(403, 200))


@incident("handler_blocked", **SLOW)
def ajp_handler_sleeps(scene):
    """Tomcat's handler sleeps for 800 ms, behind Apache and AJP."""
    apache_and_tomcat(scene)
    scene.deliver_many(alipay, sleep=scene.fault(800, 5))


@incident("app_queue", **HELD)
def exports_hold_ajp_threads(scene):
    """Slow pages hold all the threads of Tomcat's AJP connector."""
    apache_and_tomcat(scene, workers=6)
    hold_six_workers(scene)


@incident("app_queue", **HELD)
def ajp_pings_wait_for_a_thread(scene):
    """Slow pages hold all of Tomcat's threads, and Apache awaits a CPong before each request."""
    apache_and_tomcat(scene, workers=6, options="ping=10")
    hold_six_workers(scene)


@incident("not_acked", **REFUSED)
def ajp_app_refuses_callbacks(scene):
    """The app in Tomcat answers 403, and Apache passes that on."""
    apache_and_tomcat(scene)
    scene.deliver_many(stripe, status=scene.fault(403, 200))
