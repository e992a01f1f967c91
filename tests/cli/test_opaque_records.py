"""What the commands make of requests that were timed from encrypted records."""
import pytest

from recordings import as_json, at, callback, record, save, traced


def opaque(when):
    unknown = ("method", "path", "status", "acked", "provider", "event_id", "event_type",
               "attempt", "is_callback", "paid_at", "sent_at")
    return callback(when, f"at{when}") | dict.fromkeys(unknown) | {"opaque": True}


def states(path, status, **sent):
    log = "event_id,sent_at\n" + "".join(f"{name},{at(when)}\n" for name, when in sent.items())
    found = as_json("reconcile", "--deliveries", "-", path, input=log, status=status)
    return {event["event_id"]: event["state"] for event in found["events"]}


@pytest.mark.parametrize("name", ["a.db", "a.jsonl"])
@pytest.mark.parametrize("sign", [opaque(10), record("unseen", at=at(10), reason="multiplexed",
                                                     count=1)])
def test_no_payment_is_lost_where_no_callback_could_be_read(tmp_path, name, sign):
    path = save(tmp_path / name, traced(0, 300, sign))
    assert states(path, 0, a=10, b=200) == {"a": "not_covered", "b": "not_covered"}


def test_beside_readable_callbacks_they_cover_only_their_own_time(tmp_path):
    path = save(tmp_path / "a.db", traced(0, 300, callback(5, "read"), opaque(10)))
    assert states(path, 1, read=5, a=10, b=200) == {
        "read": "on_time", "a": "not_covered", "b": "lost"}


@pytest.mark.parametrize("name", ["a.db", "a.jsonl"])
def test_a_path_leaves_them_unseen(tmp_path, name):
    path = save(tmp_path / name, traced(0, 300, *map(opaque, range(10, 90))))
    whole = as_json("diagnose", path)
    assert (whole["verdict"], whole["confidence"], whole["callbacks"]) == ("healthy", "low", 80)
    assert as_json("diagnose", "--path", "/pay", path, status=1)["verdict"] == "cannot_see"
