"""Callbacks that are answered, but not as their provider needs. The advice depends on how."""
from harness import stacks

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe, wechat

OTHER_ADVICE = [r"\b401\b", r"\bWAF\b"]
REDIRECT = {"evidence": ["308"], "advice": ["redirect"], "never": OTHER_ADVICE, "required": True}
TOO_LARGE = {"evidence": ["413"], "advice": ["body limit"], "never": OTHER_ADVICE, "required": True}


@incident("not_acked", **REDIRECT)
def app_redirects_to_a_trailing_slash(scene):
    """The app answers 308, as a framework does when the registered URL lacks its last slash."""
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_gthread)
    scene.trace()
    scene.deliver_many(stripe, status=scene.fault(308, 200))


@incident("edge_rejects", **REDIRECT)
def proxy_redirects_to_a_trailing_slash(scene):
    """Caddy answers 308, to add a slash to the callbacks' path."""
    sites.serve(scene.rig, sites.caddy, stacks.node,
                directives=scene.fault("redir /webhooks/stripe /webhooks/stripe/ 308", ""))
    scene.trace()
    scene.deliver_many(stripe, expect=scene.fault(308, 200))


@incident("not_acked", evidence=["419"], advice=["CSRF"], never=OTHER_ADVICE, required=True,
          quick=True)
def csrf_check_refuses_callbacks(scene):
    """PHP answers 419, as Laravel does to a POST with no CSRF token."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, status=scene.fault(419, 200))


@incident("not_acked", **TOO_LARGE)
def body_is_too_large_for_the_app(scene):
    """A Go server answers 413 to events of 20 KB, without reading them."""
    sites.serve(scene.rig, sites.haproxy, stacks.go)
    scene.trace()
    scene.deliver_many(stripe, notes_bytes=20_000, limit=scene.fault(8192, 1 << 20),
                       expect=scene.fault(413, 200))


@incident("edge_rejects", **TOO_LARGE)
def body_is_too_large_for_nginx(scene):
    """nginx answers 413 to events of 20 KB."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm,
                server=f"client_max_body_size {scene.fault('8k', '1m')};")
    scene.trace()
    scene.deliver_many(stripe, notes_bytes=20_000, expect=scene.fault(413, 200))


@incident("edge_rejects", **TOO_LARGE | {"evidence": ["413", "alipay"]})
def notices_are_refused_before_they_are_read(scene):
    """nginx answers 413 to every Alipay notice, which only its body identifies. Stripe's pass."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm,
                server=f"client_max_body_size {scene.fault('8k', '1m')};")
    scene.trace()
    scene.deliver_many(stripe, gap_s=0.05)
    scene.deliver_many(alipay, notes_bytes=20_000, expect=scene.fault(413, 200))


@incident("edge_rejects", evidence=["429"], advice=["rate"], never=[r"\b401\b", "CSRF"])
def rate_limit_refuses_a_burst(scene):
    """HAProxy answers 429 to all but the first three callbacks of a burst."""
    sites.serve(scene.rig, sites.haproxy, stacks.gunicorn_sync, rules=f"""
        stick-table type ip size 1k store http_req_rate(60s)
        http-request track-sc0 src if {{ path_beg /notify/ }}
        http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {scene.fault(3, 100)} }}""")
    scene.trace()
    assert scene.spread(lambda: scene.deliver(wechat()), 10).count(429) == scene.fault(7, 0)


@incident("not_acked", evidence=["401"], advice=["sign"], never=["CSRF", r"\bWAF\b"])
def wrong_signing_key(scene):
    """Java answers 401 to every Stripe event."""
    sites.serve(scene.rig, sites.caddy, stacks.java)
    scene.trace()
    scene.deliver_many(stripe, status=scene.fault(401, 200))


@incident("not_acked", evidence=["alipay"], says=["body|success"], never=OTHER_ADVICE)
def wrong_acknowledgement(scene):
    """Alipay's notices get a 200 whose body is not exactly `success`."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(alipay, size=scene.fault(8, 7))


@incident("not_acked", evidence=["500"], never=OTHER_ADVICE)
def handler_crashes_now_and_then(scene):
    """A Node server that ends TLS itself answers 500 to every fourth callback."""
    stacks.node(scene.rig, 443, tls=True)
    scene.trace()
    for status in [200, 200, 200, scene.fault(500, 200)] * 6:
        scene.deliver_many(wechat, 1, 0.05, status=status)
