"""Apache is a proxy in front of an app, or the app itself, and no flag says which."""
import time

from harness import apache, stacks

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe
from ..visitors import Visit

HELD = {"evidence": ["/admin/export"], "delay_ms": 1500, "required": True}
SLOW = {"delay_ms": 800, "required": True}
REFUSED = {"evidence": ["403"], "required": True}
# Debian after `a2enconf php8.2-fpm`, and Red Hat with mod_php.
UNUSED_PHP = {"also": ["php"]}
UNUSED_PROXY = {"also": apache.PROXY_MODULES}


def fill_the_pool_behind(scene, app, **settings):
    sites.serve(scene.rig, apache.site(**settings), app, workers=6)
    scene.trace()
    scene.export(1500, scene.fault(5, 1))  # the event stream holds the sixth
    scene.deliver_many(stripe, gap_s=0.04)


@incident("app_queue", **HELD)
def exports_hold_php_workers_behind_apache(scene):
    """Slow pages hold all of PHP-FPM's workers, behind Apache."""
    fill_the_pool_behind(scene, stacks.php_fpm)


@incident("app_queue", **HELD)
def exports_hold_php_workers_behind_apache_with_mod_php(scene):
    """Slow pages hold all of PHP-FPM's workers, behind an Apache whose mod_php is not used."""
    fill_the_pool_behind(scene, stacks.php_fpm, **UNUSED_PHP)


@incident("app_queue", **HELD)
def exports_hold_gunicorn_workers_behind_apache(scene):
    """Slow pages hold all of gunicorn's workers, behind Apache's proxy_http."""
    fill_the_pool_behind(scene, stacks.gunicorn_sync, name="httpd")


def deny_the_callbacks(scene, **settings):
    rule = "<Location /webhooks/>\nRequire all denied\n</Location>"
    sites.serve(scene.rig, apache.site(directives=scene.fault(rule, ""), **settings),
                stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, expect=scene.fault(403, 200))


@incident("edge_rejects", **REFUSED)
def apache_denies_callbacks(scene):
    """Apache answers 403 by a rule of its own, in front of PHP-FPM."""
    deny_the_callbacks(scene)


@incident("edge_rejects", **REFUSED)
def apache_with_mod_php_denies_callbacks(scene):
    """Apache answers 403 by a rule of its own, in front of PHP-FPM, with mod_php not used."""
    deny_the_callbacks(scene, **UNUSED_PHP)


@incident("handler_blocked", **SLOW)
def php_handler_sleeps_behind_apache(scene):
    """PHP-FPM's handler sleeps for 800 ms, behind Apache."""
    sites.serve(scene.rig, apache.site(), stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


def serve_inside(scene, *servings, workers=24, **settings):
    apache.site(*servings, apache.MOD_PHP, workers=workers, **settings)(scene.rig)
    scene.trace()


@incident("handler_blocked", **SLOW)
def mod_php_handler_sleeps(scene):
    """mod_php's handler sleeps for 800 ms."""
    serve_inside(scene)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


def call_slowly(scene, *servings, **settings):
    scene.rig.shop(listen=9000, threads=8)
    serve_inside(scene, *servings, **settings)
    scene.deliver_many(alipay, call=9000, call_sleep=scene.fault(800, 1))


@incident("handler_downstream", evidence=["9000"], **SLOW)
def mod_php_waits_for_an_api(scene):
    """mod_php's handler waits 800 ms for another HTTP service."""
    call_slowly(scene)


@incident("handler_downstream", evidence=["9000"], **SLOW)
def mod_php_waits_for_an_api_that_apache_proxies(scene):
    """mod_php's handler waits 800 ms for a service to which Apache also passes /api/."""
    call_slowly(scene, apache.proxy_http("127.0.0.1:9000", path="/api/"), **UNUSED_PROXY)


@incident("not_acked", **REFUSED)
def mod_php_refuses_callbacks(scene):
    """PHP answers 403 inside an Apache whose proxy modules are not used."""
    serve_inside(scene, **UNUSED_PROXY)
    scene.deliver_many(stripe, status=scene.fault(403, 200))


def fill_apaches_pool(scene, **settings):
    # An open connection holds a worker too, so none is kept, and each export closes its own.
    serve_inside(scene, workers=6, directives="KeepAlive Off", **settings)
    for _ in range(scene.fault(5, 1)):
        scene.rig.background(scene.visitors.visit, [Visit("/admin/export?sleep=1500")], "127.0.2.4")
    time.sleep(0.3)
    scene.deliver_many(stripe, gap_s=0.04)


@incident("app_queue", **HELD)
def exports_hold_mod_php_workers(scene):
    """Slow pages hold all the workers of an Apache with mod_php."""
    fill_apaches_pool(scene)


@incident("app_queue", **HELD)
def exports_hold_mod_php_workers_beside_proxy_modules(scene):
    """Slow pages hold all the workers of an Apache with mod_php, and proxy modules not used."""
    fill_apaches_pool(scene, **UNUSED_PROXY)
