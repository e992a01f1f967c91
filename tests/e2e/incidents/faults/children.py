"""The handler waits for a child process, or only has one."""
from harness import chores, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from ..visitors import Visit

CHILD = {"evidence": ["child process", r"\bsleep\b"], "never": ["a lock"], "delay_ms": 800,
         "required": True}
NO_CHILD = {"never": ["waiting for a child", "child process was"], "delay_ms": 800,
            "required": True}


def run_a_child(scene, **orders):
    scene.trace()
    scene.deliver_many(stripe, run=scene.fault(800, 5), **orders)


@incident("handler_blocked", **CHILD)
def php_waits_for_a_child(scene):
    """PHP's handler calls exec(), and the shell's command takes 800 ms."""
    stacks.php_fpm(scene.rig, 8080, sites.WORKERS)
    scene.rig.nginx(chores.php_pass(), server=f"""
        location /static/ {{ root {sites.static_files(scene.rig)}; }}
        location = /xmlrpc.php {{ return 403; }}""")
    run_a_child(scene)


@incident("handler_blocked", **CHILD)
def python_waits_for_a_child(scene):
    """The same through subprocess.run."""
    sites.serve(scene.rig, sites.haproxy, chores.gunicorn)
    run_a_child(scene)


@incident("handler_blocked", **CHILD)
def tomcat_waits_for_a_child(scene):
    """The same through ProcessBuilder, where another thread reaps the child."""
    sites.serve(scene.rig, sites.nginx, chores.tomcat)
    run_a_child(scene)


@incident("handler_blocked", **CHILD)
def node_waits_for_a_child(scene):
    """The same in Node, with several children at once."""
    sites.serve(scene.rig, sites.nginx, chores.node)
    run_a_child(scene)


@incident("handler_blocked", **CHILD)
def go_waits_for_a_child(scene):
    """The same through os/exec."""
    sites.serve(scene.rig, sites.caddy, chores.go)
    run_a_child(scene)


@incident("handler_blocked", **NO_CHILD)
def python_sleeps_beside_a_background_child(scene):
    """The handler starts a child that takes 600 ms, ignores it, and sleeps for 800 ms."""
    sites.serve(scene.rig, sites.nginx, chores.gunicorn)
    scene.trace()
    scene.deliver_many(stripe, start=600, sleep=scene.fault(800, 5))


@incident("handler_blocked", **NO_CHILD)
def python_waits_for_a_long_lived_helper(scene):
    """The handler waits 800 ms for the answer of a helper process that stays."""
    sites.serve(scene.rig, sites.nginx, chores.gunicorn)
    scene.trace()
    scene.deliver_many(stripe, ask=scene.fault(800, 5))


@incident("handler_slow", **NO_CHILD)
def node_sleeps_while_pages_run_children(scene):
    """Node's handler waits 800 ms for a timer, while pages keep waiting as long for children."""
    sites.serve(scene.rig, sites.nginx, chores.node)
    scene.trace()
    pages = scene.rig.background(
        scene.spread, lambda: scene.visitors.visit([Visit("/thumbnail?run=800")], "127.0.2.4"), 30,
        0.047)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))
    pages.result()
