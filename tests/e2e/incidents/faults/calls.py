"""The handler waits for another service, or only seems to."""
from harness import callers, post, stacks

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe

WAIT_MS = 600
ROW = {"required": True, "vaguer": ["handler_slow"], "delay_ms": 1000}
DATABASE = {"evidence": ["5432", "PostgreSQL"], "never": ["6379", "Redis"], **ROW}
DNS = {"evidence": ["DNS"], **ROW}
NO_PEER = {"never": ["6379", "Redis", "5432", "PostgreSQL", "8125", "5140"], **ROW}


def deliver(scene, step, ms=WAIT_MS, app=None, **named):
    sites.nginx(scene.rig, app)
    scene.trace()
    scene.deliver_many(stripe, do=f"{step}:{scene.fault(ms, 1)}", **named)


def start_databases(scene):
    scene.cleanup.enter_context(stacks.postgresql(scene.rig))
    callers.redis(scene.rig)


@incident("handler_downstream", **DATABASE)
def node_waits_for_postgresql_and_pings_redis(scene):
    """Node waits 600 ms for PostgreSQL, one callback at a time, and pings Redis every 100 ms."""
    start_databases(scene)
    callers.node(scene.rig, "pings:100", "pool:2")
    deliver(scene, "query", gap_s=scene.fault(0.7, 0.15))


@incident("handler_downstream", **DATABASE)
def node_callbacks_overlap_on_postgresql(scene):
    """Node's callbacks overlap, each waiting 600 ms for PostgreSQL, beside a long poll."""
    start_databases(scene)
    callers.node(scene.rig, "pings:100", "poll:500", "pool:8")
    deliver(scene, "query")


@incident("handler_downstream", **DATABASE)
def fastapi_callbacks_overlap_on_postgresql(scene):
    """FastAPI's callbacks overlap, each waiting 600 ms for PostgreSQL through asyncpg."""
    start_databases(scene)
    callers.fastapi(scene.rig)
    deliver(scene, "query")


def call_from_java(scene, java):
    callers.peers(scene.rig)
    java(scene.rig)
    for _ in range(3):
        post("/?do=api:1", port=callers.PORT, tls=False)
    deliver(scene, "api")


@incident("handler_downstream", evidence=["9000"], **ROW)
def java_http_client_waits(scene):
    """Java's handler waits 600 ms in HttpClient, whose own threads use the socket."""
    call_from_java(scene, callers.java)


@incident("handler_downstream", evidence=["9000"], **ROW)
def java_virtual_thread_waits(scene):
    """A current JDK's handler waits 600 ms for an HTTP service, on a virtual thread."""
    call_from_java(scene, callers.java_virtual)


@incident("handler_downstream", evidence=["9000"], **ROW)
def go_http_client_waits(scene):
    """Go's handler waits 600 ms in net/http's client."""
    callers.peers(scene.rig)
    callers.go(scene.rig)
    deliver(scene, "api")


@incident("handler_downstream", evidence=["9001"], **ROW | {"delay_ms": 2000})
def go_waits_for_its_pool(scene):
    """Go's handlers share two connections, on which each query takes 600 ms."""
    callers.peers(scene.rig)
    callers.go(scene.rig, pool=2)
    deliver(scene, "query")


def call_from_php(scene, faulty_step, healthy_step):
    callers.peers(scene.rig)
    callers.php(scene.rig, 24)
    sites.nginx(scene.rig, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(alipay, do=scene.fault(faulty_step, healthy_step))


@incident("handler_downstream", **DNS)
def slow_resolver_through_curl(scene):
    """PHP's curl waits 600 ms for DNS, in a thread of its own."""
    call_from_php(scene, f"curlResolve:{WAIT_MS}", "curlResolve:1")


@incident("handler_downstream", **DNS)
def silent_resolver_through_curl(scene):
    """PHP's curl gets no answer from DNS, and gives up after a second."""
    call_from_php(scene, "curlSilent", "curlResolve:1")


@incident("handler_downstream", **DNS)
def slow_resolver_through_gethostbyname(scene):
    """PHP's gethostbyname waits 600 ms for DNS."""
    call_from_php(scene, f"resolve:{WAIT_MS}", "resolve:1")


@incident("handler_downstream", **DNS)
def silent_resolver_through_gethostbyname(scene):
    """PHP's gethostbyname gets no answer from DNS, and gives up after a second."""
    call_from_php(scene, "silent", "resolve:1")


@incident("handler_downstream", evidence=["9443"], **ROW)
def php_https_call_times_out(scene):
    """PHP's curl gets no answer over HTTPS, and gives up after 800 ms."""
    call_from_php(scene, "httpsTimeout:800", "https:1")


@incident("handler_downstream", evidence=["9443"], **ROW)
def node_https_call_times_out(scene):
    """Node gets no answer over HTTPS, and gives up after 800 ms."""
    callers.peers(scene.rig)
    callers.node(scene.rig)
    deliver(scene, scene.fault("httpsTimeout", "https"), 800)


@incident("handler_downstream", says=["itself"], never=["that service"], **ROW)
def handler_calls_its_own_server(scene):
    """PHP's handler holds its worker while it fetches a slow page through its own nginx."""
    call_from_php(scene, f"self:{WAIT_MS}", "self:1")


def sleep_beside(scene, *backgrounds, step="sleep"):
    start_databases(scene)
    callers.peers(scene.rig)
    callers.publish(scene.rig, scene.cleanup, 0.05)
    callers.node(scene.rig, *backgrounds)
    deliver(scene, step)


@incident("handler_slow", **NO_PEER | {"vaguer": []})
def timer_beside_pings_and_statistics(scene):
    """Node's handler sends statistics and a log line, and awaits a timer, while Redis is pinged."""
    sleep_beside(scene, "pings:100", step="count-log-sleep")


@incident("handler_slow", **NO_PEER | {"vaguer": []})
def timer_beside_long_polls(scene):
    """Node's handler awaits a timer for 600 ms, beside loops of BLPOP that take 300 ms and 1 s."""
    sleep_beside(scene, "poll:300", "poll:1000")


@incident("handler_slow", **NO_PEER | {"vaguer": []})
def timer_beside_a_subscription_and_idle_pools(scene):
    """Node's handler awaits a timer, while messages come from Redis and two pools lie idle."""
    sleep_beside(scene, "subscribe", "pool:8", "idleClients:20")
