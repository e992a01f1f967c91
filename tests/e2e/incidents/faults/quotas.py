"""The app's cgroup has a CPU quota, which is the cause of the delay or is not."""
import time

from harness import cgroup, chores, post, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe

THROTTLED = {"evidence": ["throttled"], "never": ["add workers"], "delay_ms": 2500,
             "required": True}
NOT_THROTTLED = {"never": ["throttled", "quota"], "delay_ms": 1000, "required": True}
A_THIRD_OF_A_CORE = ("cpu.cfs_quota_us", 33_000), ("cpu.max", 33_000)


def serve(scene, app, setting, nested=False):
    site = sites.serve(scene.rig, sites.nginx, app)
    scene.trace()
    # With an ordinary weight, a busy machine would starve it as well.
    group = scene.cleanup.enter_context(cgroup.in_cgroup(site.app, *cgroup.FIRST_CLAIM, nested))
    cgroup.configure(group, *setting)


def compute(scene, app, nested):
    serve(scene, app, scene.fault(cgroup.A_TENTH_OF_A_CORE, cgroup.FOUR_CORES), nested)
    for _ in range(5):
        scene.deliver_many(stripe, 1, 0.05, burn=60)


@incident("handler_starved", **THROTTLED)
def go_is_throttled(scene):
    """Go's handler needs 60 ms of CPU time, and its cgroup gets a tenth of a core."""
    compute(scene, chores.go, nested=False)


@incident("handler_starved", **THROTTLED)
def node_is_throttled_by_an_ancestor(scene):
    """The same for Node, with the quota on the cgroup above its own."""
    compute(scene, chores.node, nested=True)


def overlap(scene, app):
    serve(scene, app, scene.fault(cgroup.A_TENTH_OF_A_CORE, cgroup.FOUR_CORES))
    scene.deliver_many(stripe, 12, 0.1, burn=25)


@incident("handler_starved", **THROTTLED)
def go_is_throttled_while_callbacks_overlap(scene):
    """Callbacks need a quarter of a core from Go, which gets a tenth."""
    overlap(scene, chores.go)


@incident("handler_starved", also=["app_queue"], **{**THROTTLED, "never": []})
def node_is_throttled_while_callbacks_overlap(scene):
    """The same for Node, where they wait to be read."""
    overlap(scene, chores.node)


@incident("handler_cpu", **NOT_THROTTLED)
def quota_is_not_reached(scene):
    """PHP's handler uses 500 ms of CPU time, well within its quota."""
    serve(scene, stacks.php_fpm, cgroup.FOUR_CORES)
    for _ in range(5):
        scene.deliver_many(stripe, 1, 0.05, burn=scene.fault(500, 5))


@incident("handler_blocked", **NOT_THROTTLED)
def a_neighbour_is_throttled(scene):
    """gunicorn's handler sleeps for 800 ms, while another cgroup is throttled."""
    neighbour = chores.go(scene.rig, 8081)
    scene.cleanup.enter_context(cgroup.in_cgroup(neighbour, *cgroup.A_TENTH_OF_A_CORE))
    serve(scene, chores.gunicorn, cgroup.FOUR_CORES)
    post("/report?spin=3000", port=8081, tls=False)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("handler_downstream", evidence=["8081"], **NOT_THROTTLED)
def throttled_go_waits_for_a_service(scene):
    """Go waits 900 ms for a service, while a background job has its cgroup throttled."""
    scene.rig.shop(listen=8081, threads=16)
    serve(scene, chores.go, A_THIRD_OF_A_CORE)
    post(f"/report?spin={scene.fault(3000, 0)}", port=8080, tls=False)
    time.sleep(0.1)
    scene.deliver_many(stripe, call=8081, call_sleep=scene.fault(900, 5))
