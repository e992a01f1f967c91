"""`show` by a payment's or an order's id, and which attempts are one event."""
import html
import json
import re

import pytest

from recordings import as_json, at, callback, hooklag, lines, refused, save, sql

KINDS = pytest.mark.parametrize("kind", ["db", "jsonl"])


def notice(seconds, event_id, event_type, provider="stripe", make=callback, **fields):
    return make(seconds, event_id, **{"provider": provider, "event_type": event_type,
                                      "read_whole": True, **fields})


def unread(seconds, event_id, **fields):
    return refused(seconds, event_id, read_whole=False, **fields)


def shown(wanted, *files):
    """Each event as (provider, event id, type, how many attempts)."""
    return [(each["provider"], each["event_id"], each["event_type"], len(each["attempts"]))
            for each in as_json("show", wanted, *files).get("events", [])]


SHOP = [
    unread(0, "evt_paid", provider="stripe"),
    notice(10, "evt_paid", "paid", payment_id="pi_1", order_id="A-7"),
    notice(20, "evt_theirs", "paid", "paypal", payment_id="pi_1"),
    notice(30, "evt_next", "paid", payment_id="pi_2", order_id="A-70"),
    notice(35, "evt_split", "paid", payment_id="pi_1", order_id="B-1"),
    notice(40, "evt_refund", "refunded", make=refused, payment_id="pi_1"),
    notice(50, "evt_refund", "refunded", payment_id="pi_1"),
    notice(60, "evt_paid", "paid", "paypal", payment_id="other"),
]
PAID, REFUND = ("stripe", "evt_paid", "paid", 2), ("stripe", "evt_refund", "refunded", 2)


@KINDS
def test_an_order_leads_to_its_payments_notices_and_no_others(tmp_path, kind):
    path = save(tmp_path / f"a.{kind}", SHOP)
    assert shown("A-7", path) == [PAID, REFUND]
    assert shown("pi_1", path) == [PAID, ("paypal", "evt_theirs", "paid", 1),
                                   ("stripe", "evt_split", "paid", 1), REFUND]
    assert shown("evt_refund", path) == [REFUND]
    assert shown("A-", path) == []
    found = as_json("show", "A-7", path)
    assert found["event_id"] == "A-7"
    assert [each["arrived_at"] for each in found["attempts"]] == [at(0), at(10), at(40), at(50)]
    assert (found["events"][0]["payment_id"], found["events"][0]["order_id"]) == ("pi_1", "A-7")

    text = hooklag("show", "A-7", path).stdout
    assert re.findall(r"^Event .*|^Attempt \d(?=  )", text, re.M) == [
        "Event evt_paid from stripe (paid), payment pi_1, order A-7", "Attempt 1", "Attempt 2",
        "Event evt_refund from stripe (refunded), payment pi_1", "Attempt 1", "Attempt 2"]
    assert text.count("That cost 10.0s: the sender's retry, attempt 2") == 2


def test_a_payment_is_followed_from_file_to_file(tmp_path):
    files = [save(tmp_path / "a.db", SHOP[1::2]), save(tmp_path / "b.jsonl", SHOP[::2])]
    assert shown("A-7", *files) == [PAID, REFUND]


def test_an_event_id_that_is_also_a_payments_keeps_its_own_attempts(tmp_path):
    path = save(tmp_path / "a.db", [
        notice(0, "psp1", "AUTHORISATION", "adyen", payment_id="psp1"),
        notice(9, "psp2", "REFUND", "adyen", payment_id="psp1")])
    found = as_json("show", "psp1", path)
    assert [each["event_id"] for each in found["attempts"]] == ["psp1"]
    assert [each["event_id"] for each in found["events"]] == ["psp1", "psp2"]


@KINDS
def test_callbacks_with_no_event_id_each_stand_by_themselves(tmp_path, kind):
    path = save(tmp_path / f"a.{kind}", [
        callback(0, payment_id="p1", order_id="支付 \"1\""), callback(5, payment_id="p1"),
        callback(6, payment_id="p2"), callback(7, "e", path="/other")])
    assert shown("支付 \"1\"", path) == [(None, None, None, 1)] * 2
    text = hooklag("show", "p1", path).stdout
    assert text.count("Event with no id, payment p1") == 2 and "more time" not in text
    assert text.count("Nothing in it shows whether it is a new event") == 1
    verdict = as_json("diagnose", path)
    assert (verdict["verdict"], verdict["callbacks"]) == ("healthy", 4)


def test_an_order_with_too_many_ids_says_so(tmp_path):
    path = save(tmp_path / "a.db", [notice(n, f"e{n}", "paid", payment_id=f"p{n}", order_id="A")
                                    for n in range(500)])
    done = hooklag("show", "--json", "A", path)
    assert len(json.loads(done.stdout)["events"]) == 500 and "over 900 ids" in done.stderr


def test_a_database_without_the_new_columns_is_read_by_its_index(tmp_path):
    """The file is damaged where only a pass over the whole table would look."""
    path = save(tmp_path / "a.db", [callback(n, f"evt_{n}") for n in range(600)])
    for statement in ("DROP VIEW events", "DROP INDEX callbacks_by_payment",
                      "DROP INDEX callbacks_by_order", "ALTER TABLE callbacks DROP payment_id",
                      "ALTER TABLE callbacks DROP order_id"):
        sql(path, statement)
    [(page_size,)] = sql(path, "PRAGMA page_size")
    data = bytearray(path.read_bytes())
    page = data.index(at(300.021).encode()) // page_size * page_size
    data[page:page + page_size] = b"\xff" * page_size
    path.write_bytes(data)
    assert hooklag("report", path).returncode == 2
    assert shown("evt_5", path) == [(None, "evt_5", None, 1)]
    assert shown("order-5", path) == []


def capture(seconds, paid_at, make=callback):
    return notice(seconds, "x", "CAPTURE_RESULT", "antom", make, paid_at=paid_at)


# What is sent under the id "x"; how many attempts each event has; how many are duplicates; and how
# many refusals are known to have been retried.
CASES = {
    "two providers": ([notice(0, "x", "paid", make=refused), notice(9, "x", "paid", "paypal"),
                       notice(20, "x", "paid", "adyen")], [1, 1, 1], 0, 0),
    "two types": ([notice(0, "x", "a", make=refused), notice(9, "x", "b"), notice(20, "x", "c")],
                  [1, 1, 1], 0, 0),
    "a type and none": ([notice(0, "x", None, make=refused), notice(9, "x", "b")], [1, 1], 0, 0),
    "a repeat": ([notice(0, "x", "a", make=refused), notice(9, "x", "a"), notice(20, "x", "a")],
                 [3], 1, 1),
    "refused unread": ([unread(0, "x"), unread(4, "x", provider="stripe"), notice(9, "x", "a")],
                       [3], 0, 2),
    "unread by 0.1.0": ([refused(0, "x"), notice(9, "x", "a", read_whole=None)], [2], 0, 1),
    "unread, of either type": ([unread(0, "x"), notice(9, "x", "a"), notice(20, "x", "b")],
                               [1, 1, 1], 0, 0),
    "unread, of another provider": ([unread(0, "x", provider="paypal"), notice(9, "x", "a")],
                                    [1, 1], 0, 0),
    "unread, of one of two providers": ([unread(0, "x", provider="stripe"), notice(9, "x", "a"),
                                         notice(20, "x", "b", "paypal")], [2, 1], 0, 1),
    "only the payment's id": ([notice(0, "x", None, "mollie", refused),
                               notice(9, "x", None, "mollie"), notice(20, "x", None, "mollie")],
                              [1, 1, 1], 0, 0),
    "two captures": ([capture(0, at(-1), refused), capture(2, at(1)), capture(3, at(-1))],
                     [2, 1], 0, 1),
    "one capture twice": ([capture(0, at(-1)), capture(2, at(-1))], [2], 1, 0),
    "captures with no time": ([capture(0, None), capture(9, None)], [1, 1], 0, 0),
}


@pytest.mark.parametrize("case", CASES)
def test_every_reader_has_the_same_events(tmp_path, case):
    records, attempts, duplicates, retried = CASES[case]
    path = save(tmp_path / "a.db", records)
    assert [each[3] for each in shown("x", path)] == attempts
    assert sql(path, "SELECT attempts FROM events ORDER BY first_arrived_at") == [
        (each,) for each in attempts]

    assert hooklag("report", "--html", tmp_path / "a.html", path).returncode == 0
    headings = re.findall(r'class="event"><h4>(.*)</h4>', (tmp_path / "a.html").read_text())
    counts = [int(found[1]) if (found := re.search(r"(\d+) attempts", each)) else 1
              for each in headings]
    assert sorted(counts) == sorted(attempts)

    for order in records, records[::-1]:
        verdict = hooklag("diagnose", "--json", "-", input=lines(order)).stdout
        assert sum(map(int, re.findall(r"(\d+) of \d+ callbacks repeated", verdict))) == duplicates
        assert sum(map(int, re.findall(r"(\d+) came again", verdict))) == retried


def test_the_view_and_the_page_carry_the_ids(tmp_path):
    path = save(tmp_path / "a.db", [*SHOP[:2], callback(70, order_id="<b>")])
    assert sql(path, "SELECT provider, event_id, event_type, attempts, payment_id, order_id"
                     " FROM events ORDER BY first_arrived_at") == [
        (*PAID, "pi_1", "A-7"), (None, None, None, 1, None, "<b>")]
    plan = [row[-1] for row in sql(path, "EXPLAIN QUERY PLAN SELECT * FROM events"
                                         " WHERE event_id = 'evt_paid'")]
    assert plan and not [step for step in plan if step.startswith("SCAN callbacks")]
    hooklag("report", "--html", tmp_path / "a.html", path)
    page = (tmp_path / "a.html").read_text()
    assert "stripe &middot; paid &middot; payment pi_1 &middot; order A-7" in page
    assert "order <b>" not in page and "order <b>" in html.unescape(page)
