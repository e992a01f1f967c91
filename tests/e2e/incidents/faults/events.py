"""What only the events themselves show: their times, and their ids."""
from datetime import timezone

from harness import stacks

from .. import sites
from ..catalogue import incident
from ..providers import CHINA, alipay, generic, stripe, wechat
from ..scene import COUNT


@incident("duplicates", evidence=["204"], advice=["doubt the answer"], required=True, quick=True)
def wechat_repeats_acknowledged_events(scene):
    """Nine of ten WeChat events come again, though each got a 204."""
    sites.serve(scene.rig, sites.nginx, stacks.go)
    scene.trace()
    events = [wechat(status=204) for _ in range(10)]
    for event in events + scene.fault(events[:9], []):
        scene.deliver_many(lambda: event, 1, 0.06, expect=204)


@incident("duplicates", never=["doubt the answer"])
def a_few_events_come_twice(scene):
    """Six of 40 Stripe events come again."""
    sites.serve(scene.rig, sites.haproxy, stacks.node)
    scene.trace()
    events = [stripe() for _ in range(40)]
    for event in events + scene.fault(events[-6:], []):
        scene.deliver_many(lambda: event, 1, 0.02)


@incident("provider_late", says=["retries"], required=True)
def stripe_events_are_an_hour_old(scene):
    """Each event was created an hour before it was sent, by epoch seconds, which have no zone."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, age_s=scene.fault(3600, 1))


@incident("provider_late")
def gateway_sends_late(scene):
    """A gateway first sends each event 40 s after the payment."""
    sites.serve(scene.rig, sites.caddy, stacks.go)
    scene.trace()
    scene.deliver_many(generic, paid_before_s=scene.fault(40, 1))


@incident("edge_rejects", evidence=["403"])
def retries_of_refused_events_look_late(scene):
    """A rule in nginx refuses first attempts. The retries pass, and are minutes old."""
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_sync,
                hooks="if ($arg_refuse) { return 403; }")
    scene.trace()
    for number in range(COUNT):
        if scene.faulty:
            assert scene.deliver(generic(event_id=f"order{number}", refuse=1)) == 403
        scene.deliver_many(generic, 1, event_id=f"order{number}", sent_ago_s=scene.fault(240, 0))


@incident("zone_mismatch", evidence=["8 hours"])
def times_are_in_the_wrong_zone(scene):
    """A relay writes Alipay's times in UTC, where China's are expected."""
    sites.serve(scene.rig, sites.nginx, stacks.java)
    scene.trace()
    scene.deliver_many(alipay, zone=scene.fault(timezone.utc, CHINA))


@incident("clock_drift")
def callbacks_arrive_before_they_are_sent(scene):
    """This host's clock is 12 s behind the sender's."""
    sites.serve(scene.rig, sites.haproxy, stacks.gunicorn_gthread)
    scene.trace()
    scene.deliver_many(generic, sent_ago_s=scene.fault(-12, 0))
