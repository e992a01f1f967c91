"""Pods come and go under traffic, and one trace follows them all."""
import json

import pytest

from backends import scrape
from guards import probe_count
from harness import assert_joined, wait_for
from harness.footprint import descriptor_count
from rollout import Rollout

# The probes of an image that nothing runs stay for 10 s.
SETTLING_S = 40


def assert_recorded(tracer, rollout):
    """Only a new image's first callbacks may come before its TLS library is probed."""
    records = {each["peer"]: each for each in tracer.finish(len(rollout.sent))}
    assert tracer.records("loss") == []
    assert records.keys() == rollout.sent.keys()
    unread = 0
    for peer, (replica, event_id) in rollout.sent.items():
        record = records[peer]
        for each in record, *record["hops"]:
            assert replica.fields.items() <= each.items(), json.dumps(record)
        if record["opaque"] and replica in rollout.pioneers:
            unread += 1
        else:
            assert_joined(record, event_id=event_id)
    assert unread <= 3 * len(rollout.pioneers)


def assert_named(rig, tracer, slow):
    assert tracer.summary["verdict"] == "instance_slow"
    findings = json.loads(rig.hooklag("diagnose", "--json", tracer.stdout_path).stdout)["findings"]
    # The last is because no server is left.
    assert [(each["cause"], each["pod"]) for each in findings] == [
        ("instance_slow", slow.fields["pod"]), ("handler_blocked", slow.fields["pod"]),
        ("cannot_see", None)]


def test_a_few_pods_are_replaced(rig, node):
    rollout = Rollout(rig, node)
    old = [rollout.start("a", number, is_sent_to=False) for number in range(3)]
    rollout.pioneers.clear()
    tracer = node.trace("--netns", "any", "--port", node.port)
    with rollout.traffic():
        for number, replica in enumerate(old):
            rollout.start("a", 3 + number)
            rollout.remove(replica)
        rollout.wait_for_rounds(2)
    assert_recorded(tracer, rollout)


@pytest.mark.long
def test_fifty_pods_are_started_and_replaced_with_a_new_image(rig, node):
    rollout = Rollout(rig, node)
    tracer = node.trace("--netns", "any", "--port", node.port, "--metrics", "127.0.0.1:9464")
    with_none = probe_count(tracer), descriptor_count(tracer)
    with rollout.traffic():
        old = [rollout.start("a", number) for number in range(50)]
        rollout.wait_for_rounds(2)
        probes, series = probe_count(tracer), scrape(9464).keys()
        new = []
        for number, replica in enumerate(old):
            new.append(rollout.start("b", number, is_slow=number == 31))
            rollout.remove(replica)
        rollout.wait_for_rounds(12)
    assert probes > with_none[0]
    wait_for(lambda: probe_count(tracer) == probes, "the old image's probes to go", SETTLING_S)
    assert scrape(9464).keys() == series

    slow = new[31]
    for replica in new:
        rollout.remove(replica)
    wait_for(lambda: (probe_count(tracer), descriptor_count(tracer)) == with_none,
             "every probe and descriptor to go", SETTLING_S)
    assert_recorded(tracer, rollout)
    assert_named(rig, tracer, slow)
