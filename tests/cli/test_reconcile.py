"""`hooklag reconcile`."""
import csv
import io

import pytest

from recordings import (as_json, at, callback, hooklag, mark, record, refusal, refused, save,
                        traced)


def log(**sent):
    return "event_id,sent_at\n" + "".join(f"{name},{at(when)}\n" for name, when in sent.items())


def events(text, *arguments, status=1):
    found = as_json("reconcile", "--deliveries", "-", *arguments, input=text, status=status)
    return {event["event_id"]: event for event in found["events"]}


def states(*arguments, **named):
    return {name: event["state"] for name, event in events(*arguments, **named).items()}


@pytest.mark.parametrize("name", ["a.db", "a.jsonl"])
def test_every_state(tmp_path, name):
    queued = callback(50, "queued")
    path = save(tmp_path / name, traced(
        0, 300, callback(10, "good"), refused(20, "retried"), callback(260, "retried"),
        callback(30, "slow", 6000), refused(35, "refused"), callback(40, "stuck"), queued,
        mark(queued, "handled", 90), callback(60, "stranger"),
        offset_ms=-3, offset_error_ms=1.5, state="ok") + traced(600, 700))
    orders = tmp_path / "orders.csv"
    orders.write_text(f"Event ID;Updated At\ngood;{at(11)}\nstuck;{at(100)}\n")
    text = log(good=10, retried=20, slow=30, refused=35, stuck=40, queued=50, gone=70, gap=350)
    found = events(text, "--orders", orders, path)
    assert {name: event["state"] for name, event in found.items()} == {
        "good": "on_time", "retried": "late", "slow": "late", "refused": "late", "gone": "lost",
        "stuck": "applied_late", "queued": "applied_late", "stranger": "unexpected",
        "gap": "not_covered"}
    assert [(each["status"], each["peer"], each["arrived_at"], each["clock_uncertainty_ms"])
            for each in found["retried"]["attempts"]] == [
        (403, "203.0.113.7:4000", at(20), 4.5), (200, "203.0.113.7:4000", at(260), 4.5)]
    assert states(text, "--late", "10s", path)["slow"] == "on_time"
    assert states(text, "--until", at(15), path, status=0) == {"good": "on_time"}
    printed = hooklag("reconcile", "--deliveries", "-", path, input=text).stdout
    for fact in ("lost  gone", at(260), "203.0.113.7:4000: refused by the proxy", "within 4.50ms"):
        assert fact in printed


def test_hosts_share_an_event_and_a_silent_host_is_named(tmp_path):
    files = [save(tmp_path / "1.db", traced(0, 100, refused(10, "a"))),
             save(tmp_path / "2.jsonl", traced(0, 50, callback(12, "a", host="web-2"),
                                               host="web-2"))]
    found = events(log(a=10, b=70, c=30), *files)
    assert found["a"]["state"] == "on_time"
    assert [each["host"] for each in found["a"]["attempts"]] == ["web-1", "web-2"]
    assert (found["b"]["state"], found["c"]["state"]) == ("not_covered", "lost")
    assert "web-2 was not recording" in found["b"]["detail"]


def test_nothing_is_called_lost_after_a_kill_or_during_a_loss(tmp_path):
    killed = [record("clock", at=at(when), started_at=at(0), covered_from_at=at(0),
                     covered_to_at=at(when)) for when in (0, 16, 32)]
    killed.insert(2, record("loss", at=at(30), events=5))
    blind = traced(200, 300, record("unseen", at=at(250.4), reason="tls_unreadable", count=1))
    path = save(tmp_path / "a.jsonl", killed + traced(60, 100, callback(65, "seen")) + blind)
    assert states(log(a=10, b=20, c=45, d=70, e=250, seen=65), path) == {
        "a": "lost", "b": "not_covered", "c": "not_covered", "d": "lost", "e": "not_covered",
        "seen": "on_time"}
    assert states(log(a=10, seen=65) + f"a,{at(45)}\n", path, status=0)["a"] == "not_covered"
    resent = events(log(a=45, seen=65) + f"a,{at(70)}\n", path)["a"]
    assert resent["state"] == "lost" and "off for the first send" in resent["detail"]


def test_each_type_of_notice_needs_its_own_acknowledgement(tmp_path):
    notices = [callback(10, name, event_type="PENDING") for name in "abc"] + [
        callback(60, "a", event_type="RESULT"), refused(60, "b", event_type="RESULT"),
        refused(60, "c", event_type="RESULT"), callback(180, "c", event_type="RESULT")]
    path = save(tmp_path / "a.jsonl", traced(0, 200, *notices))
    assert states(log(a=10, b=10, c=10), path) == {"a": "on_time", "b": "late", "c": "late"}


@pytest.fixture(scope="module")
def quiet_day(tmp_path_factory):
    return save(tmp_path_factory.mktemp("day") / "a.jsonl", traced(0, 100, callback(31, "007")))


@pytest.mark.parametrize("text, flags", [
    ("\ufeffEvent ID;Sent At;Amount\r\n007;2026-03-14T09:00:30Z;1,50\r\n", []),
    ("Deliveries, March\n\nsep=\t\nSENT_AT\tEventId\n\t\n1773478830\t007\nTotal\t1\n", []),
    ('event_id,note,sent_at\r"007","a,\n""b""",1773478830000', []),
    ('event-id | Sent at (UTC+8)\n="007" | 14/03/2026 17:00:30\n', []),
    ("event_id,sent_at\n007,3/14/2026 5:00:30 PM\nevent_id,sent_at\n", ["--zone", "Asia/Manila"]),
    ('通知ID,When\n007,"Sat, 14 Mar 2026 09:00:30 GMT"\n',
     ["--column", "event_id=通知ID", "--column", "sent_at=when"]),
    ("event_id,sent_at\n007,2026-03-14 09:00:45Z\n007,2026-03-14 09:00:30Z\n", []),
])
def test_exports_as_people_save_them(quiet_day, text, flags):
    [(name, event)] = events(text, *flags, quiet_day, status=0).items()
    assert (name, event["sent_at"], event["state"]) == ("007", at(30), "on_time")


def test_one_date_settles_the_order_of_the_others(quiet_day):
    text = "event_id,sent_at\na,01/02/2026 10:00:00Z\n"
    assert events(text + "b,25/02/2026 10:00:00Z\n", quiet_day)["a"]["sent_at"][:10] == "2026-02-01"
    assert events(text, "--date-order", "mdy", quiet_day)["a"]["sent_at"][:10] == "2026-01-02"


@pytest.mark.parametrize("text, message", [
    ("Title\nevent_id,when\na,1\n", "line 2: no column sent_at among event_id, when"),
    ("event_id,sent_at,Sent At\n", "line 1: two columns"),
    ("event_id,sent_at\n\na,01/02/2026 10:00Z\n", "line 3: sent_at '01/02/2026 10:00Z' is an amb"),
    ("event_id,sent_at\na,13/02/2026 10:00Z\nb,02/13/2026 10:00Z\n", "the other way round"),
    ("event_id,sent_at\na,2026-03-14 09:00:30\n", "--zone"),
    ("event_id,sent_at\na,2026-03-14Z\n", "no time of day"),
    ("event_id,sent_at\na,1.77E+12\n", "rounded by a spreadsheet"),
    ("event_id,sent_at\n4.2E+27,1773478830\n", "rounded by a spreadsheet"),
    ("event_id,sent_at\na,Mar 14, 2026 09:00Z\n", "line 2 has 3 cells"),
    ('event_id,sent_at\n"a,1773478830\nb,1773478830\n', "line 2: a quote is never closed"),
    ("e\0v\0", "save it as CSV UTF-8"),
    ("", "is empty"),
])
def test_doubtful_exports_are_named(quiet_day, text, message):
    assert message in refusal("reconcile", "--deliveries", "-", quiet_day, input=text)


def test_damage_by_a_spreadsheet_is_named(quiet_day):
    arguments = "reconcile", "--deliveries", "-", quiet_day
    assert "leading zeros" in hooklag(*arguments, input=log(**{"7": 30})).stderr
    assert "not UTF-8" in refusal(*arguments, input="通知,时间\n", encoding="gbk", errors="replace")


def test_a_time_without_seconds_is_not_made_late(quiet_day):
    done = hooklag("reconcile", "--deliveries", "-", quiet_day,
                   input="event_id,sent_at\n007,2026-03-14 09:00Z\n")
    assert done.returncode == 0 and "no seconds" in done.stderr


def test_csv_has_a_row_for_each_attempt_and_no_formula(tmp_path):
    path = save(tmp_path / "a.jsonl", traced(
        0, 100, refused(1, "=1+1"), callback(9, "=1+1"), callback(10, "seen")))
    done = hooklag("reconcile", "--deliveries", "-", "--csv", path, input=log(gone=5, seen=10))
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["event_id"], row["state"], row["status"]) for row in rows] == [
        ("gone", "lost", ""), ("'=1+1", "unexpected", "403"), ("'=1+1", "unexpected", "200"),
        ("seen", "on_time", "200")]
    assert all(row["detail"] and None not in row for row in rows)


def test_an_answer_that_was_not_seen_or_read_is_not_judged(tmp_path):
    unfinished = {"status": None, "acked": None, "outcome": "unfinished", "replied_at": None}
    path = save(tmp_path / "a.jsonl", traced(
        0, 100, callback(10, "zipped", provider="antom", acked=None),
        callback(80, "hung", 19999, **unfinished), callback(99, "cut", 999, **unfinished)))
    found = events(log(zipped=10, hung=80, cut=99), path)
    assert (found["hung"]["state"], found["cut"]["state"]) == ("late", "not_covered")
    assert "could not be checked" in found["zipped"]["detail"]


@pytest.mark.parametrize("sent, first_byte, early", [
    (10.4, None, False), (10.6, None, True), (11, None, False), (12, None, True),
    (13.4, 13, False), (13.6, 13, True)])
def test_an_early_arrival_is_judged_as_diagnose_judges_it(tmp_path, sent, first_byte, early):
    """Half a second is allowed, and a second more for a time in whole seconds."""
    path = save(tmp_path / "a.jsonl", traced(
        0, 60, callback(10, "a", first_byte_at=first_byte and at(first_byte))))
    done = hooklag("reconcile", "--deliveries", "-", path, input=f"event_id,sent_at\na,{at(sent)}")
    assert done.returncode == 0
    assert ("1 event arrived before it was sent" in done.stderr) == early
