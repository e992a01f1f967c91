"""`hooklag purge`."""
import json
import random
import sqlite3
from contextlib import closing

import pytest

from recordings import (as_json, at, callback, hooklag, lines, mark, refusal, refused, save, sql,
                        traced)

either_kind = pytest.mark.parametrize("name", ["a.db", "a.jsonl"])


def all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir())


@either_kind
def test_an_event_leaves_no_byte(tmp_path, name):
    attempts = [callback(i, "evt_secret", peer="198.51.100.99:1") for i in range(3)]
    records = attempts + [callback(i, f"evt_{i}") for i in range(500)]
    random.Random(2).shuffle(records)
    path = save(tmp_path / name, records + [mark(attempts[0], "visible", 9)])
    mode = path.stat().st_mode
    assert as_json("purge", "--event", "evt_secret", path)["callbacks"] == 3
    for trace in ("evt_secret", "198.51.100.99", attempts[0]["id"]):
        assert trace.encode() not in all_bytes(tmp_path)
    assert as_json("report", path)["groups"][0]["count"] == 500
    assert path.stat().st_mode == mode


@either_kind
def test_what_is_purged_by_time_is_not_lost_but_not_covered(tmp_path, name):
    path = save(tmp_path / name, traced(0, 100, callback(10, "evt_old"), callback(60, "evt_new")))
    assert as_json("purge", "--before", at(50), path) == {"callbacks": 1, "other_records": 1}
    assert b"evt_old" not in all_bytes(tmp_path)
    log = f"event_id,sent_at\nevt_old,{at(10)}\nevt_gone,{at(55)}\nevt_new,{at(60)}\n"
    events = as_json("reconcile", "--deliveries", "-", path, input=log, status=1)["events"]
    assert {event["event_id"]: event["state"] for event in events} == {
        "evt_old": "not_covered", "evt_gone": "lost", "evt_new": "on_time"}


def test_the_wal_is_emptied_while_another_program_has_it_open(tmp_path):
    path = save(tmp_path / "a.db", [callback(0, "evt_1")])
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE callbacks SET event_id = 'evt_secret'")
        wal = tmp_path / "a.db-wal"
        assert b"evt_secret" in wal.read_bytes()
        as_json("purge", "--event", "evt_secret", path)
        assert wal.stat().st_size == 0 and b"evt_secret" not in all_bytes(tmp_path)


@pytest.mark.long
def test_a_reader_that_keeps_old_pages_makes_it_fail(tmp_path):
    path = save(tmp_path / "a.db", [callback(0, "evt_1")])
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM callbacks").fetchall()
        assert "run purge again" in refusal("purge", "--event", "evt_1", path)
    as_json("purge", "--event", "evt_1", path)
    assert b"evt_1" not in all_bytes(tmp_path)


def test_other_files_are_left_as_they_are(tmp_path):
    notes, foreign, live = tmp_path / "notes", tmp_path / "foreign.db", tmp_path / "a.jsonl"
    notes.write_text("evt_1 was late\n")
    sql(foreign, "CREATE TABLE callbacks (event_id)")
    save(live, [callback(0, "evt_1")])
    before = all_bytes(tmp_path)
    assert "no hooklag records" in refusal("purge", "--event", "evt_1", notes)
    assert "not a hooklag database" in refusal("purge", "--event", "evt_1", foreign)
    with live.open("a"):
        assert "still being written" in refusal("purge", "--event", "evt_1", live)
    assert "either --before or --event" in refusal("purge", live)
    assert all_bytes(tmp_path) == before


def shop_day():
    """One order, paid twice, among callbacks that only look like its own."""
    def notice(seconds, event_id, payment_id=None, order_id=None, provider="stripe"):
        return callback(seconds, event_id, payment_id=payment_id, order_id=order_id,
                        provider=provider)
    return [notice(1, "evt_refund_first", "pay_1"),
            notice(2, "evt_declined", "pay_1", "77"), notice(3, "evt_paid", "pay_2", "77"),
            notice(4, "evt_refund", "pay_2"), notice(5, "evt_placed", None, "77"),
            notice(6, "evt_other_provider", "pay_2", provider="paypal"),
            notice(7, "evt_other_order", "pay_2", "78"), notice(8, "evt_bare"),
            notice(9, "psp_9", "psp_9"), notice(10, "evt_capture", "psp_9")]


def event_ids(path):
    return {json.loads(line)["event_id"] for line in
            hooklag("export", "--json", path).stdout.splitlines() if '"callback"' in line}


ORDER = {"evt_refund_first", "evt_declined", "evt_paid", "evt_refund", "evt_placed"}


@either_kind
@pytest.mark.parametrize("flag, given, erased, matched, followed", [
    ("--id", "77", ORDER, ["order_id"], 2),
    ("--event", "77", ORDER, ["order_id"], 2),
    ("--event", "pay_1", {"evt_refund_first", "evt_declined"}, ["payment_id"], 0),
    ("--event", "psp_9", {"psp_9"}, ["event_id"], 0),
    ("--id", "psp_9", {"psp_9", "evt_capture"}, ["event_id", "payment_id"], 0),
    ("--id", "7", set(), [], 0)])
def test_what_an_id_stands_for(tmp_path, name, flag, given, erased, matched, followed):
    path = save(tmp_path / name, shop_day())
    assert as_json("purge", flag, given, path) == {
        "callbacks": len(erased), "other_records": 0, "matched": matched,
        "by_payment_of_order": followed}
    assert event_ids(path) == {each["event_id"] for each in shop_day()} - erased


@either_kind
def test_attempts_with_only_the_event_id_go_with_their_order(tmp_path, name):
    stripe = {"provider": "stripe", "event_type": "refund"}
    path = save(tmp_path / name, [
        refused(1, "evt_refund"), callback(2, "evt_refund", **stripe),
        callback(3, "evt_refund", payment_id="pay_1", **stripe),
        callback(4, "evt_paid", payment_id="pay_1", order_id="77", provider="stripe"),
        callback(5, "evt_paid", provider="paypal")])
    assert as_json("purge", "--id", "77", path)["callbacks"] == 4
    assert event_ids(path) == {"evt_paid"}


def test_a_purge_that_stops_midway_can_still_follow_the_order(tmp_path):
    path = save(tmp_path / "a.db", [callback(0, "evt_paid", payment_id="pay_1", order_id="77")] + [
        callback(i, f"evt_{i}", payment_id="pay_1") for i in range(1000)])
    sql(path, "CREATE TRIGGER stop BEFORE DELETE ON callbacks WHEN old.event_id = 'evt_500'"
        " BEGIN SELECT raise(ABORT, 'stopped'); END")
    assert "only some of the records" in refusal("purge", "--id", "77", path)
    sql(path, "DROP TRIGGER stop")
    as_json("purge", "--id", "77", path)
    assert event_ids(path) == set() and sum(events for *_, events in losses(path)) == 1001


def test_the_text_says_what_matched(tmp_path):
    path = save(tmp_path / "a.db", shop_day())
    assert hooklag("purge", "--id", "77", path).stdout.splitlines() == [
        "Erased: callbacks 5, other records 0.", "Matched as: order id.",
        "Of these callbacks, 2 had only a payment id of that order."]
    assert "No callback has that" in hooklag("purge", "--id", "77", path).stdout
    assert "one id" in refusal("purge", "--id", "1", "--id", "2", path)
    assert "either" in refusal("purge", "--id", "1", "--event", "2", path)


def test_lines_that_are_cut_short_or_escaped(tmp_path):
    path = tmp_path / "a.jsonl"
    kept = '{"v":1,"type":"callback","peer":"203.0.113.77:177","sta'
    path.write_text(
        lines(shop_day()).replace('"evt_placed"', '"evt_placed", "x": "y"').replace(
            '"order_id": "77"', r'"order_id": "\u0037\u0037"')
        + '{"v":1,"type":"callback","payment_id":"pay_2","ord\n'
        + '{"v":1,"type":"callback","order_id":"77\n' + kept)
    (tmp_path / "a.jsonl.purging").write_text("what a killed purge had copied: pay_1")
    result = as_json("purge", "--id", "77", path)
    assert (result["callbacks"], result["other_records"]) == (5, 2)
    *_, cut, loss = path.read_text().splitlines()
    assert cut == kept and json.loads(loss)["where"] == "purge"
    assert b"pay_1" not in all_bytes(tmp_path)


def losses(path):
    if path.suffix == ".db":
        return sql(path, "SELECT host, from_at, at, events FROM losses WHERE [where] = 'purge'")
    return [(each["host"], each["from_at"], each["at"], each["events"])
            for each in map(json.loads, path.read_text().splitlines()) if each["type"] == "loss"]


def reconciled(path, **sent):
    log = "event_id,sent_at\n" + "".join(f"{key},{at(time)}\n" for key, time in sent.items())
    return json.loads(hooklag("reconcile", "--json", "--deliveries", "-", path, input=log).stdout)


def states(path, **sent):
    return {event["event_id"]: event["state"] for event in reconciled(path, **sent)["events"]}


@either_kind
def test_an_erased_event_is_not_lost(tmp_path, name):
    times = {"paid_at": at(1003.25), "sent_at": at(1021)}
    path = save(tmp_path / name, traced(
        0, 9000, callback(500, "evt_kept"), callback(1024.5, "evt_erased", status=500, **times),
        callback(1083.5, "evt_erased", **times)))
    as_json("purge", "--event", "evt_erased", path)
    assert losses(path) == [("web-1", at(1000), at(1090), 2)]
    for time in (*times.values(), at(1024.5), at(1083.5)):
        assert time[:19].encode() not in all_bytes(tmp_path)
    assert states(path, evt_kept=500, evt_erased=1021, evt_early=900, evt_later=2000) == {
        "evt_kept": "on_time", "evt_erased": "not_covered", "evt_early": "lost",
        "evt_later": "lost"}

    said = hooklag("report", path).stderr
    assert "purge erased 2 callbacks" in said and "lost" not in said
    assert "purge erased" in hooklag("report", "--until", at(1050), path).stderr
    assert "purge" not in hooklag("report", "--until", at(1000), path).stderr
    assert "purge" not in hooklag("report", "--since", at(1091), path).stderr


@either_kind
def test_stretches_are_no_wider_than_needed(tmp_path, name):
    path = save(tmp_path / name, [
        callback(104, "evt_1", order_id="77"), callback(5004, "evt_2", order_id="77"),
        callback(104, "evt_3", order_id="77", host="web-2", sent_at=at(134)),
        callback(9004, "evt_4", order_id="77", paid_at=at(9004 + 8 * 3600))])
    as_json("purge", "--id", "77", path)
    assert losses(path) == [("web-1", at(100), at(110), 1), ("web-1", at(5000), at(5010), 1),
                            ("web-1", at(9000), at(9010), 1), ("web-2", at(100), at(140), 1)]


def test_the_coverage_table_leaves_the_stretch_out(tmp_path):
    path = save(tmp_path / "a.db", [
        *traced(0, 103), *traced(105, 107), *traced(108, 200), *traced(0, 200, host="web-2"),
        *traced(300, 400), callback(106, "evt_1"), callback(355, "evt_1")])
    [(running,)] = sql(path, "SELECT max(seq) FROM coverage")
    as_json("purge", "--event", "evt_1", path)
    assert sql(path, "SELECT host, from_at, to_at FROM coverage WHERE from_at < to_at"
               " ORDER BY 1, 2") == [
        ("web-1", at(0), at(100)), ("web-1", at(110), at(200)), ("web-1", at(300), at(350)),
        ("web-1", at(360), at(400)), ("web-2", at(0), at(200))]
    assert sql(path, "SELECT to_at FROM coverage WHERE seq = ?", running) == [(at(400),)]


@pytest.mark.parametrize("records", [5, 4], ids=["ended", "killed"])
def test_a_purge_does_not_widen_the_coverage_of_lines(tmp_path, records):
    trace = traced(0, 1004, callback(1, "evt_kept"), callback(1002, "evt_1", paid_at=at(-500)),
                   callback(1003, "evt_last"))
    path = save(tmp_path / "a.jsonl", trace[:records])
    [period] = reconciled(path, evt_kept=1)["coverage"]
    as_json("purge", "--event", "evt_1", path)
    assert losses(path) == [("web-1", at(-510), at(1010), 1)]
    assert reconciled(path, evt_kept=1)["coverage"] == [period]


@either_kind
def test_erasing_by_time_keeps_a_later_stretch_and_the_gap_between_traces(tmp_path, name):
    path = save(tmp_path / name, [
        *traced(0, 1000, callback(10, "evt_old")),
        *traced(2000, 9000, callback(3000, "evt_erased", sent_at=at(2400)),
                callback(4000, "evt_kept"))])
    as_json("purge", "--event", "evt_erased", path)
    sent = {"evt_old": 10, "evt_between": 1500, "evt_erased": 2900, "evt_kept": 4000, "evt_x": 5000}
    for before in (500, 1200, 2500):
        as_json("purge", "--before", at(before), path)
        assert states(path, **sent) == dict.fromkeys(sent, "not_covered") | {
            "evt_kept": "on_time", "evt_x": "lost"}
