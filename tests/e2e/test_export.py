"""`hooklag export` on real recordings: real ClickHouse, and a strict OTLP receiver of our own."""
import csv
import io
import itertools
import json
import re
import signal
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timezone

import pytest

import every_field
import released
from backends import ClickHouse, Mailbox
from harness import HOOKLAG, ROOT, Connection, Rig, post, seconds, wait_for

OTLP = "http://127.0.0.1:4318"
HOSTILE_ID = '=HYPERLINK("x"),\'<script>\\\n支付'
SPAN_KEYS = {"traceId", "spanId", "name", "kind", "startTimeUnixNano", "endTimeUnixNano"}
CONVENTIONS = {"method": "http.request.method", "path": "url.path", "pid": "process.pid",
               "status": "http.response.status_code", "container": "container.name",
               "container_id": "container.id", "pod": "k8s.pod.name",
               "pod_namespace": "k8s.namespace.name"}
VALUE_TYPES = {"stringValue": str, "intValue": str, "doubleValue": (int, float), "boolValue": bool}


def event(name, paid_ago_s=1):
    paid = datetime.fromtimestamp(time.time() - paid_ago_s, timezone.utc).isoformat()
    return json.dumps({"event_id": name, "paid_time": paid})


def attributes(holder):
    found = {}
    for each in holder.get("attributes", []):
        [(kind, value)] = each["value"].items()
        assert set(each) == {"key", "value"} and each["key"] not in found
        assert isinstance(value, VALUE_TYPES[kind])
        found[each["key"]] = int(value) if kind == "intValue" else value
    return found


def spans_of(requests):
    """Checks what OTLP's JSON encoding requires, and returns every span."""
    spans = []
    for resource in (each for request in requests for each in request["resourceSpans"]):
        assert set(resource) == {"resource", "scopeSpans"}
        assert set(attributes(resource["resource"])) == {"service.name", "host.name"}
        spans += [span for scope in resource["scopeSpans"] for span in scope["spans"]]
    for span in spans:
        assert SPAN_KEYS <= set(span) <= SPAN_KEYS | {"parentSpanId", "attributes", "status"}
        assert re.fullmatch("[0-9a-f]{32}", span["traceId"]) and int(span["traceId"], 16)
        assert re.fullmatch("[0-9a-f]{16}", span["spanId"]) and int(span["spanId"], 16)
        assert span["kind"] in range(1, 6) and span["name"]
        assert all(re.fullmatch("[0-9]{19}", span[key]) for key in SPAN_KEYS if "Time" in key)
        assert duration_ms(span) >= 0
        attributes(span)
    return spans


def duration_ms(span):
    return (int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])) / 1e6


def roots(box):
    return [span for span in spans_of(box.accepted) if "parentSpanId" not in span]


@pytest.fixture
def recording(rig):
    """A database with an event that was refused and retried, and one with hostile text."""
    rig.shop()
    rig.nginx(listen=80, server="location /refused { return 403; }")
    tracer = rig.trace("--port", 80, "--db", "one.db", "--path", "/")
    post("/refused", event("retried"), port=80)
    post("/pay?sleep=50", event("retried"), port=80)
    post("/<script>,=1+1", event(HOSTILE_ID), port=80)
    return rig.dir / "one.db", tracer.finish(3)


@pytest.mark.long
def test_two_hosts_reach_clickhouse_whole_through_a_restart(rig):
    ports = {"web-1": 8080, "web-2": 8081}
    shops = {host: rig.shop(listen=port) for host, port in ports.items()}
    tracers = [rig.trace("--port", port, "--host", host, "--db", f"{host}.db",
                         "--done", f"{shops[host].done},id=arg0") for host, port in ports.items()]
    databases = [rig.dir / f"{host}.db" for host in ports]
    server = ClickHouse(rig)

    def follow(database):
        return rig.spawn(HOOKLAG, "export", "--clickhouse", server.url, "--follow", database)

    def send(first):
        with Connection(8080) as quick, Connection(8081) as slow:
            for number in range(first, first + 40):
                quick.post(f"/pay?id=a{number}", event(f"a{number}"))
                slow.post(f"/pay?id=b{number}&sleep={300 * (number % 12 == 0)}",
                          event(f"b{number}", paid_ago_s=-9))
    exports = [follow(database) for database in databases]
    send(0)
    wait_for(lambda: server.count() == 80, "the first rows")

    server.process.stop(signal.SIGKILL)
    send(40)
    for export in exports:
        export.wait_until(lambda: "trying again" in export.stderr, "the outage to be reported")
    exports[0].stop(signal.SIGKILL)
    exports[0] = follow(databases[0])
    server.start()
    wait_for(lambda: server.count() == 160, "the rows of the outage", 40)

    # This one is exported first without its handled_at, which a mark brings later.
    with Connection(8080) as connection:
        connection.post("/pay?id=late&queue=2500", event("late"))
        connection.post("/<script>", event(HOSTILE_ID))
    wait_for(lambda: server.count("event_id = 'late' AND lag_ms_handle > 2000"), "the late stamp")
    for tracer in tracers:
        tracer.finish()
    assert [export.stop() for export in exports] == [0, 0]
    assert rig.hooklag("export", "--clickhouse", server.url, *databases).returncode == 0

    def report(by):
        return json.loads(rig.hooklag("report", "--json", "--by", by, *databases).stdout)["groups"]
    assert server.count() == 162
    assert server.rows("SELECT event_id FROM hooklag_callbacks WHERE path = '/<script>'") == [
        {"event_id": HOSTILE_ID}]
    assert server.rows(
        "SELECT host, count() AS n, quantileExact(0.9499999999)(ms_handler) AS p95 "
        "FROM hooklag_callbacks GROUP BY host ORDER BY host") == [
        {"host": group["key"], "n": group["count"],
         "p95": pytest.approx(group["ms"]["handler"]["p95"])}
        for group in sorted(report("host"), key=lambda group: group["key"])]

    hourly = server.rows((ROOT / "monitoring/clickhouse-hourly.sql").read_text())
    for lag in ("handle", "delivery"):
        assert [[row[name] for name in ("p50", "p95", "p99", "worst")]
                for row in hourly if row["measure"] == lag] == [
            pytest.approx([group["lag_ms"][lag][name] for name in ("p50", "p95", "p99", "max")])
            for group in report("hour") if group["lag_ms"][lag]["max"] is not None]
    odd, usual = server.rows((ROOT / "monitoring/clickhouse-odd-host.sql").read_text())
    assert odd["host"] == "web-2" and odd["times_fleet"] > 1
    assert odd["clock_ms"] - usual["clock_ms"] == pytest.approx(-10000, abs=500)

    server.run("CREATE TABLE other_versions (id UInt8) ENGINE = Memory")
    refused = rig.hooklag("export", "--clickhouse", server.url, "--table", "other", "--follow",
                          databases[0])
    assert refused.returncode == 2 and "Code: " in refused.stderr
    assert "trying again" not in refused.stderr


def first_callbacks_as_exported():
    return [{**each, "is_callback": each["event_id"] is not None}
            for each in released.first_callbacks()]


def assert_in_clickhouse(server, table, records):
    """The view has exactly these callbacks, with the value of every field."""
    rows = server.rows(f"SELECT * FROM {table} ORDER BY arrived_at")
    expected = sorted((every_field.as_row(each, time=every_field.microseconds, truth=int)
                       for each in records), key=lambda row: row["arrived_at"])
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected):
        assert row.pop("time") == time.strftime("%F %T", time.gmtime(wanted["arrived_at"] // 10**6))
        del row["revision"]
        assert row == {name: pytest.approx(value, rel=1e-14) if isinstance(value, float) else value
                       for name, value in wanted.items()}


class TestClickHouseTables:
    """These share one server, and each has a table of its own."""

    @pytest.fixture(scope="class")
    def clickhouse(self, files):
        with Rig(files) as rig:
            yield ClickHouse(rig)

    @pytest.fixture(autouse=True)
    def keep(self, clickhouse, tmp_path):
        self.server, self.dir = clickhouse, tmp_path
        self.records = every_field.callbacks()
        self.database = every_field.save(tmp_path / "every.db", self.records)

    def export(self, table, *paths, settings=""):
        done = self.server.rig.hooklag("export", "--clickhouse", f"{self.server.url}/?{settings}",
                                       "--table", table, *(paths or [self.database]))
        assert done.returncode == 0, done
        return done.stderr

    def create_older(self, table, *absent):
        """The table and view of 0.1.0, less some columns, with one row. Returns its callback."""
        lines = (released.FIRST / "clickhouse.sql").read_text().splitlines()
        schema = "\n".join(line for line in lines if line.split()[0] not in absent)
        for statement in schema.replace("hooklag_callbacks", table).split(";")[:2]:
            self.server.run(statement)
        self.server.run(f"INSERT INTO {table}_versions (host, id, arrived_at, time, status) "
                        "VALUES ('web-0', 'old', 1700000000000000, 1700000000, 204)")
        return {"host": "web-0", "id": "old", "arrived_at": "2023-11-14T22:13:20+00:00",
                "status": 204}

    def test_every_field_arrives(self):
        assert {each.get("acked") for each in self.records} == {True, False, None}
        assert "warning" not in self.export("fresh")
        assert_in_clickhouse(self.server, "fresh", self.records)

    @pytest.mark.parametrize("name", ["records.db", "records.jsonl"])
    def test_a_released_file_reaches_a_released_table(self, name):
        table = name.replace(".", "_")
        old = self.create_older(table)
        assert "warning" not in self.export(table, released.copy(name, self.dir))
        assert_in_clickhouse(self.server, table, [old, *first_callbacks_as_exported()])

    def test_a_second_export_mends_a_wrong_acked(self):
        self.export("first")
        self.create_older("mended")
        self.server.run("TRUNCATE TABLE mended_versions")
        self.server.run("INSERT INTO mended_versions (host, id, arrived_at, time, revision, acked) "
                        "SELECT host, id, arrived_at, time, revision, 0 FROM first")
        self.export("mended")
        assert_in_clickhouse(self.server, "mended", self.records)

    def test_an_older_table_and_view_gain_columns_from_several_hosts_at_once(self):
        self.server.run("CREATE DATABASE shop")
        old = self.create_older("shop.older", "held_by", "acked", "tls_at", "ms_tls", "attempt")
        exports = [self.server.rig.background(self.export, "shop.older") for _ in range(3)]
        assert not any("cannot add columns" in export.result() for export in exports)
        assert_in_clickhouse(self.server, "shop.older", [old, *self.records])

    @pytest.mark.parametrize("last_step", ["alter", "drop"])
    def test_an_upgrade_that_was_cut_short_is_finished(self, last_step):
        table = f"after_{last_step}"
        old = self.create_older(table, "held_by", "acked")
        self.server.run(f"ALTER TABLE {table}_versions ADD COLUMN held_by Nullable(String), "
                        "ADD COLUMN acked Nullable(UInt8)")
        if last_step == "drop":
            self.server.run(f"DROP TABLE {table}")
        assert "warning" not in self.export(table)
        assert_in_clickhouse(self.server, table, [old, *self.records])

    def test_an_account_that_may_only_insert_is_told_what_to_ask_for(self):
        old = self.create_older("narrow", "held_by", "acked")
        warning = self.export("narrow", settings="allow_ddl=0")
        assert self.server.run("SELECT count() FROM narrow") == f"{1 + len(self.records)}\n"
        self.server.run(re.search("an administrator runs: (.*)", warning)[1])
        assert "cannot add columns to the view" in self.export("narrow", settings="allow_ddl=0")
        self.export("narrow")
        assert "warning" not in self.export("narrow", settings="allow_ddl=0")
        assert_in_clickhouse(self.server, "narrow", [old, *self.records])

    @pytest.mark.parametrize("table, definition", [
        ("own_view", "VIEW own_view AS SELECT * FROM own_view_versions FINAL WHERE status = 204"),
        ("own_table", "TABLE own_table ENGINE = Memory AS SELECT * FROM own_table_versions FINAL")])
    def test_what_an_administrator_made_is_not_dropped(self, table, definition):
        self.create_older(table, "held_by")
        self.server.run(f"DROP TABLE {table}")
        self.server.run(f"CREATE {definition}")
        assert "hooklag did not make it" in self.export(table)
        assert self.server.run(f"SELECT id FROM {table}") == "old\n"
        assert self.server.run(f"SELECT count(held_by) FROM {table}_versions") == (
            f"{every_field.ROUNDS}\n")

    def test_acknowledged_means_what_it_does_in_the_database(self):
        """tests/unit/test_store.c compares the database's view with judge_ack()."""
        [outcomes] = [field["words"] for field in every_field.tables()["callback"]
                      if field["name"] == "outcome"]
        now_s = int(time.time())
        arrived, replied = (datetime.fromtimestamp(now_s + late_s, timezone.utc).isoformat()
                            for late_s in (0.75, 3.5))
        cases = itertools.product(
            [None, False, True], [None, *outcomes], [None, 100, 199, 200, 299, 300, 404, 500],
            [(replied, 1), (None, 1250.001), (None, None)])
        database = every_field.save(self.dir / "cases.db", [
            {"v": 1, "type": "callback", "host": "a", "id": str(case), "event_id": str(case),
             "arrived_at": arrived, "acked": acked, "outcome": outcome, "status": status,
             "replied_at": replied_at, "total_ms": total_ms}
            for case, (acked, outcome, status, (replied_at, total_ms)) in enumerate(cases)])
        self.export("hooklag_callbacks", database)
        with closing(sqlite3.connect(database)) as db:
            expected = {event_id: every_field.microseconds(acked_at) for event_id, acked_at
                        in db.execute("SELECT event_id, acked_at FROM events")}
        assert len(set(expected.values())) == 4
        rows = self.server.rows((ROOT / "monitoring/clickhouse-events.sql").read_text())
        assert {row["event_id"]: row["acked_at"] for row in rows} == expected


def assert_in_otlp(box, records):
    """Every field is an attribute of its callback's or its hop's span, or a segment's span."""
    def expected(record, table):
        return {CONVENTIONS.get(column, f"hooklag.{column}"): value
                for column, value in every_field.as_row(record, table).items()
                if value is not None and not column.startswith("ms_")}
    spans = spans_of(box.accepted)
    assert [attributes(root) for root in roots(box)] == [
        expected(record, "callback") for record in records]
    for root, record in zip(roots(box), records):
        children = [span for span in spans if span.get("parentSpanId") == root["spanId"]]
        assert [attributes(span) for span in children if "attributes" in span] == [
            expected(hop, "hop") for hop in record["hops"]]
        assert {span["name"]: duration_ms(span) for span in children
                if "attributes" not in span and not span["name"].startswith("until ")} == {
            name: ms for name, ms in record.get("ms", {}).items() if ms is not None}


def test_every_field_reaches_otlp(rig):
    records = every_field.callbacks()
    with Mailbox(4318) as box:
        rig.hooklag("export", "--otlp", OTLP, every_field.save(rig.dir / "every.db", records))
    assert_in_otlp(box, records)


@pytest.mark.parametrize("name", ["records.db", "records.jsonl"])
def test_a_released_file_reaches_otlp(rig, name):
    with Mailbox(4318) as box:
        rig.hooklag("export", "--otlp", OTLP, released.copy(name, rig.dir))
    assert_in_otlp(box, first_callbacks_as_exported())


def test_otlp_puts_every_attempt_of_an_event_in_one_trace(rig, recording):
    database, records = recording
    headers = rig.write("headers", "\ufeff# the tenant\r\n\r\nAuthorization: Bearer s3cret\r\n")
    with Mailbox(4318, [(503, {"Retry-After": 1}, b"busy")]) as box:
        started = time.monotonic()
        done = rig.hooklag("export", "--otlp", OTLP, "--headers", headers, database)
    assert done.returncode == 0 and time.monotonic() - started > 1 and "s3cret" not in done.stderr
    assert [(path, sent["Content-Type"], sent["Authorization"]) for path, sent, _ in box.posts] == [
        ("/v1/traces", "application/json", "Bearer s3cret")] * 2

    refused, retried, hostile = roots(box)
    assert refused["traceId"] == retried["traceId"] != hostile["traceId"]
    assert refused["status"]["code"] == 2 and "status" not in retried
    assert attributes(refused)["http.response.status_code"] == 403
    assert attributes(hostile)["hooklag.event_id"] == HOSTILE_ID
    assert int(retried["startTimeUnixNano"]) / 1e9 == pytest.approx(
        seconds(records[1]["arrived_at"]), abs=1e-5)
    assert duration_ms(retried) == records[1]["total_ms"]
    children = {span["name"]: duration_ms(span) for span in spans_of(box.accepted)
                if span.get("parentSpanId") == retried["spanId"]}
    assert children.pop("proxy nginx") >= children.pop("app shop") >= 50
    assert children == {name: ms for name, ms in records[1]["ms"].items() if ms is not None}


def test_otlp_span_ids_differ_however_short_the_records_ids(rig):
    attempts = "".join(json.dumps({
        "v": 1, "type": "callback", "host": "a", "id": str(number), "event_id": "e",
        "arrived_at": "2026-03-14T09:00:00Z", "outcome": "answered", "total_ms": 3,
        "ms": {"tcp": 1, "tls": 1, "handler": 1}}) + "\n" for number in range(100, 150))
    with Mailbox(4318) as box:
        rig.hooklag("export", "--otlp", OTLP, "-", input=attempts)
    assert len({span["spanId"] for span in spans_of(box.accepted)}) == 50 * 4


def test_otlp_follow_sends_each_span_once(rig):
    shop = rig.shop()
    rig.trace("--port", 8080, "--db", "one.db", "--done", f"{shop.done},id=arg0")
    command = [HOOKLAG, "export", "--otlp", OTLP, "--follow", rig.dir / "one.db"]
    export = rig.spawn(*command)
    post("/pay?id=first", event("first"), port=8080)
    export.wait_until(lambda: "trying again" in export.stderr, "the outage to be reported")
    assert "another export" in rig.run(*command, check=False).stderr

    with Mailbox(4318) as box:
        post("/pay?id=late&queue=2500", event("late"), port=8080)
        wait_for(lambda: len(roots(box)) == 2, "both callbacks")
        assert export.stop() == 0
        post("/pay?id=last", event("last"), port=8080)
        export = rig.spawn(*command)

        def handled():
            return [span for span in spans_of(box.accepted) if span["name"] == "until handled"]
        wait_for(lambda: len(handled()) == 3, "the late stamp")
        assert export.stop() == 0
    identities = [span["spanId"] for span in spans_of(box.accepted)]
    assert len(roots(box)) == 3 and len(set(identities)) == len(identities)
    assert max(map(duration_ms, handled())) >= 2500


def test_a_cursor_is_named_by_the_url_as_it_was_given(rig):
    """Older releases gave it this name, and posted to the URL as it stood."""
    database = every_field.save(rig.dir / "every.db", every_field.callbacks())
    with Mailbox(4318) as box:
        export = rig.spawn(HOOKLAG, "export", "--otlp", f"{OTLP}/otlp", "--follow", database)
        wait_for(lambda: box.posts, "the batch")
        assert export.stop() == 0
    assert [path.name for path in rig.dir.glob("*.cursor")] == ["every.db.otlp-e895f748.cursor"]


def test_refusals_are_not_retried_and_lose_nothing(rig, recording):
    database, _ = recording
    partial = {"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old\x1b[2J"}}
    answers = [(400, {}, b"bad"), (500, {}, b""), (200, {}, json.dumps(partial).encode())]
    flags = ["export", "--otlp", "http://me:s3cret@127.0.0.1:4318", database]
    cursor = ["--cursor", rig.dir / "place"]
    with Mailbox(4318, answers) as box:
        results = [rig.hooklag(*flags, *cursor) for _ in range(4)]
    assert [each.returncode for each in results] == [2, 2, 0, 0]
    assert len(box.posts) == 3 and len(roots(box)) == 3
    assert "HTTP 400, bad" in results[0].stderr and "rejected 2 spans" in results[2].stderr
    assert not any("s3cret" in each.stderr or "\x1b" in each.stderr for each in results)

    rig.nginx("return 200 '{}';")
    secure = ["export", "--otlp", "https://localhost", database]
    untrusted = rig.hooklag(*secure)
    assert untrusted.returncode == 2 and "certificate" in untrusted.stderr
    assert "trying again" not in untrusted.stderr
    assert rig.hooklag(*secure, "--cacert", rig.files.cert).returncode == 0

    unreachable = rig.hooklag(*flags, "--retry-for", "0")
    assert unreachable.returncode == 2 and "check that it is up" in unreachable.stderr
    before = database.read_bytes()
    assert "not a cursor" in rig.hooklag(*flags, "--cursor", rig.write("notes", "mine\n")).stderr
    assert "not a cursor" in rig.hooklag(*flags, "--cursor", database).stderr
    assert database.read_bytes() == before


def test_csv_needs_no_privilege_and_holds_no_formula(rig, recording):
    database, records = recording
    home = rig.dir / "home"
    home.mkdir()
    rig.run("cp", HOOKLAG, *rig.dir.glob("one.db*"), home)
    rig.run("chown", "-R", "nobody", home)
    command = ["./hooklag", "export", "--csv", database.name]

    def export(*flags):
        output = rig.run(*command, *flags, cwd=home, user="nobody").stdout
        return list(csv.DictReader(io.StringIO(output)))
    rows = export()
    assert [row["id"] for row in rows] == [record["id"] for record in records]
    assert float(rows[1]["ms_handler"]) == records[1]["ms"]["handler"]
    assert rows[0]["ms_handler"] == ""
    assert (rows[2]["event_id"], rows[2]["path"]) == ("'" + HOSTILE_ID, "/<script>,=1+1")
    assert export("--cursor", "place") == rows and export("--cursor", "place") == []
