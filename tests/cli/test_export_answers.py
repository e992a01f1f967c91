"""Which answers an export takes for delivery, and where it sends, against a server of its own."""
import http.server
import json
import os
import threading

import pytest
from recordings import callback, hooklag, save

JSON = {"Content-Type": "application/json"}
HTML = {"Content-Type": "text/html"}
SIGNED = {"X-ClickHouse-Server-Display-Name": "one"}
PAGE = b"\n<!DOCTYPE html><title>Welcome\x1b[2J</title>"
ACK = (200, JSON, b"{}")
SECRET = "s3cret/token=="


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(self)
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as made:
        made.url = f"http://127.0.0.1:{made.server_port}"
        made.database = save(tmp_path_factory.mktemp("answers") / "a.db", [callback(1, "one")])
        threading.Thread(target=made.serve_forever, args=[0.01], daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def server(listener, tmp_path):
    def export(*flags, **variables):
        clean = {name: value for name, value in os.environ.items()
                 if not name.startswith("OTEL_") and not name.lower().endswith("_proxy")}
        done = hooklag("export", "--cursor", tmp_path / "place", "--retry-for", "2s", *flags,
                       listener.database, env=clean | variables)
        assert "\x1b" not in done.stderr and "s3cret" not in done.stderr
        return done
    listener.posts, listener.answer, listener.export = [], lambda _: ACK, export
    return listener


def paths(server):
    return [post.path for post in server.posts]


@pytest.mark.parametrize("answer", [
    ACK,  # SkyWalking, and the Collector before it knew partialSuccess
    (200, JSON, b'{"partialSuccess":{}}'),  # the Collector, whose receiver Jaeger and Tempo use
    (200, JSON, b'{"partialSuccess":null}\n'),
    (200, JSON, b'{"partialSuccess":{"rejectedSpans":"0","errorMessage":""},"later":[{"a":1}]}'),
    (200, {"Content-Type": "application/x-protobuf"}, b""), (200, JSON, b""),
    (202, {"Content-Type": "application/json; charset=utf-8"}, b" { } "),
], ids=repr)
def test_what_otlp_receivers_answer_moves_the_cursor(server, answer):
    server.answer = lambda _: answer
    assert server.export("--otlp", server.url).stderr == "hooklag: exported 1 callback\n"
    assert server.export("--otlp", server.url).returncode == 0 and len(server.posts) == 1


@pytest.mark.parametrize("answer", [
    (200, HTML, PAGE), (200, HTML, b""), (200, {}, b""), (204, {}, b""),
    (200, {}, b"Ok.\n"), (200, JSON, b'{"status":"ok"}'), (200, JSON, b'{"error":{"code":1}}'),
    (200, JSON, b"[]"), (200, JSON, b"null"), (200, JSON, b'"{}"'), (200, JSON, b"1"),
    (200, JSON, b"{}<html>"), (200, JSON, b"{}\0x"), (200, JSON, b'{"partialSuccess":{'),
    (200, JSON, b'{"partialSuccess":true}'), (200, JSON, b'{"a":{"partialSuccess":{}}}'),
    (200, JSON, b'{"partialSuccess":{"rejectedSpans":"many"}}'),
    (200, JSON, b'{"partialSuccess":{"rejectedSpans":-1}}'),
    (302, {"Location": "/login?session=s3cret"}, b"{}"),
], ids=repr)
def test_any_other_answer_leaves_the_cursor(server, answer):
    server.answer = lambda _: answer
    done = server.export("--otlp", server.url)
    assert done.returncode == 2 and "OTLP/HTTP receiver" in done.stderr
    assert ("/login" if answer[0] == 302 else "not an acknowledgement") in done.stderr
    server.answer = lambda _: ACK
    assert "exported 1 callback\n" in server.export("--otlp", server.url).stderr


def test_an_empty_answer_counts_only_on_request(server):
    server.answer = lambda _: (200, HTML, PAGE)
    assert server.export("--otlp", server.url, "--accept-empty").returncode == 2
    server.answer = lambda _: (204, {}, b"")
    assert "exported 1" in server.export("--otlp", server.url, "--accept-empty").stderr
    assert "only for OTLP" in server.export("--clickhouse", server.url, "--accept-empty").stderr


@pytest.mark.parametrize("size", [10, 5000, 70000, 5 << 20])
def test_a_partial_success_of_any_size_is_reported(server, size):
    partial = {"errorMessage": "too old\x1b[2J\n" + "x" * size, "rejectedSpans": 3}
    server.answer = lambda _: (200, JSON, json.dumps({"partialSuccess": partial}).encode())
    done = server.export("--otlp", server.url)
    assert done.returncode == 0 and len(done.stderr.splitlines()) == 3 and len(done.stderr) < 2000
    assert "rejected 3 spans, which are not sent again: too old" in done.stderr


def test_a_warning_is_shown_once_and_an_endless_answer_is_refused(server, tmp_path):
    server.answer = lambda _: (200, JSON, b'{"partialSuccess":{"errorMessage":"near quota"}}')
    many = save(tmp_path / "many.jsonl", [callback(second) for second in range(201)])
    done = hooklag("export", "--otlp", server.url, many, env={})
    assert len(server.posts) == 2 and done.stderr.count("warns: near quota") == 1
    server.answer = lambda _: (200, JSON, b"{}" + b" " * (32 << 20))
    done = server.export("--otlp", server.url)
    assert done.returncode == 2 and "over 32 MB" in done.stderr


def clickhouse(*insert_answers, headers=SIGNED):
    """A server that has the table, and gives these answers to inserts before it takes one."""
    left = list(insert_answers)

    def answer(post):
        if post.body.startswith(b"INSERT") and left:
            return left.pop(0)
        return 200, headers, b"1\n" if post.body.startswith(b"EXISTS") else b""
    return answer


@pytest.mark.parametrize("answer, words", [
    ((200, SIGNED, b"Code: 27. DB::Exception: Cannot parse\x1b[2J"), "Code: 27"),
    ((200, SIGNED, b"\n" * 99999 + b"\0Code: 27, e.displayText() = DB::Exception: x"), "Code: 27"),
    ((200, SIGNED, b"__exception__\r\nabc\r\nCode: 53. DB::Exception: type\r\n"), "Code: 53"),
    ((200, SIGNED, b'{"exception": "Code: 53. DB::Exception: type"}'), "Code: 53"),
    ((200, SIGNED, b"DB::Exception: with no code"), "with no code"),
    ((200, {"x-clickhouse-exception-code": "60"}, b""), "code: 60"),
    ((200, SIGNED | {"X-Error": "DB::Exception: lost"}, b""), "DB::Exception: lost"),
    ((200, SIGNED | HTML, PAGE), "not an acknowledgement"),
    ((200, {}, b""), "an empty answer"),
    ((307, {"Location": "/login"}, b""), "a redirect"),
], ids=lambda value: repr(value)[-50:])
def test_an_insert_that_clickhouse_did_not_take_leaves_the_cursor(server, answer, words):
    server.answer = clickhouse(answer)
    done = server.export("--clickhouse", server.url)
    assert done.returncode == 2 and words in done.stderr and "trying again" not in done.stderr
    assert "exported 1 callback\n" in server.export("--clickhouse", server.url).stderr


@pytest.mark.parametrize("answer", [
    (200, SIGNED, b"\r\n__exception__\r\nCode: 252. DB::Exception: Too many parts"),
    (200, {"X-ClickHouse-Exception-Code": "241"}, b"")], ids=repr)
def test_overload_under_a_200_is_tried_again(server, answer):
    server.answer = clickhouse(answer, headers={})
    done = server.export("--clickhouse", server.url)
    assert done.returncode == 0 and "trying again" in done.stderr
    assert [post.body[:6] for post in server.posts].count(b"INSERT") == 2


@pytest.mark.parametrize("body", [b"", b"Ok.\n", b"{}", PAGE, b"1 moment, please"], ids=repr)
def test_no_row_is_sent_to_what_is_not_clickhouse(server, body):
    server.answer = lambda _: (200, {}, body)
    done = server.export("--clickhouse", server.url)
    assert done.returncode == 2 and "ClickHouse's HTTP port" in done.stderr
    assert [post.body[:6] for post in server.posts] == [b"EXISTS"]


@pytest.mark.parametrize("given, served, tried", [
    ("", "/v1/traces", []),
    ("/?key=1", "/v1/traces?key=1", []),
    ("/otlp", "/otlp/v1/traces", []),
    ("/a/otlp/", "/a/otlp/v1/traces", []),
    ("/otlp/v1/traces", "/otlp/v1/traces", []),
    ("/v1/traces/", "/v1/traces/", []),
    ("/my%20spans", "/my%20spans", []),
    ("/otlp", "/otlp", ["/otlp/v1/traces"]),
    ("/my%20base", "/my%20base/v1/traces", ["/my%20base"]),
])
@pytest.mark.parametrize("elsewhere", [(404, {}, b""), (200, HTML, PAGE)], ids=["404", "page"])
def test_a_url_is_a_base_or_the_whole_path(server, tmp_path, given, served, tried, elsewhere):
    server.answer = lambda post: ACK if post.path == served else elsewhere
    many = save(tmp_path / "many.jsonl", [callback(second) for second in range(201)])
    done = hooklag("export", "--otlp", server.url + given, many, env={})
    assert done.stderr == "hooklag: exported 201 callbacks\n"
    assert paths(server) == [*tried, served, served]


def test_both_paths_are_named_if_neither_is_served(server):
    server.answer = lambda _: (404, {}, b"")
    done = server.export("--otlp", f"{server.url}/x")
    assert done.returncode == 2
    assert "/x: HTTP 404" in done.stderr and "/x/v1/traces: HTTP 404" in done.stderr


@pytest.mark.parametrize("flags, variables, path", [
    ([], {"ENDPOINT": ""}, "/v1/traces"),
    (["--otlp"], {"ENDPOINT": "/base/", "TRACES_ENDPOINT": None}, "/base/v1/traces"),
    (["--otlp", "--callbacks-only"], {"ENDPOINT": "/v1/traces"}, "/v1/traces/v1/traces"),
    ([], {"ENDPOINT": "/base", "TRACES_ENDPOINT": ""}, "/"),
    ([], {"TRACES_ENDPOINT": "/otlp"}, "/otlp"),
    (["--otlp", "{}/flag"], {"ENDPOINT": "/base", "TRACES_ENDPOINT": "/whole"}, "/flag"),
])
def test_the_endpoint_comes_from_the_environment(server, flags, variables, path):
    done = server.export(*(flag.format(server.url) for flag in flags), **{
        f"OTEL_EXPORTER_OTLP_{name}": "" if ending is None else server.url + ending
        for name, ending in variables.items()})
    assert done.returncode == 0 and paths(server) == [path]


def service_of(post):
    [resource] = json.loads(post.body)["resourceSpans"]
    return {each["key"]: each["value"]["stringValue"]
            for each in resource["resource"]["attributes"]}["service.name"]


def test_headers_and_the_service_come_from_the_environment_and_flags_win(server, tmp_path):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_SERVICE_NAME": "shop",
                 "OTEL_EXPORTER_OTLP_HEADERS":
                 f" authorization = Bearer%20{SECRET} ,x-tenant=a%2Cb+c,x-empty=,"}
    (tmp_path / "headers").write_text("Authorization: mine\n")
    server.answer = lambda post: (401, {}, f"{post.headers['Authorization']} is wrong".encode())
    assert "* is wrong" in server.export(**variables).stderr
    server.export("--otlp", server.url, "--headers", tmp_path / "headers", "--service", "flag",
                  **variables)
    server.export(**variables | {"OTEL_EXPORTER_OTLP_TRACES_HEADERS": "authorization=traces",
                                 "OTEL_SERVICE_NAME": ""})
    assert [(post.headers.get_all("Authorization"), post.headers["X-Tenant"],
             post.headers["X-Empty"], service_of(post)) for post in server.posts] == [
        ([f"Bearer {SECRET}"], "a,b+c", "", "shop"), (["mine"], "a,b+c", "", "flag"),
        (["traces"], None, None, "hooklag")]


def test_a_secret_goes_only_to_the_server_that_it_was_set_for(server):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": f"x-key={SECRET}"}
    partial = {"partialSuccess": {"errorMessage": f"the key {SECRET} expires"}}
    server.answer = lambda _: (400, {}, b"")
    other = server.export("--otlp", server.url, **headers,
                          OTEL_EXPORTER_OTLP_ENDPOINT=server.url.replace("http", "https"))
    assert "OTEL_EXPORTER_OTLP_HEADERS is not sent" in other.stderr
    server.export("--clickhouse", server.url, **headers)
    server.answer = lambda _: (200, JSON, json.dumps(partial).encode())
    assert "* expires" in server.export("--otlp", server.url, **headers).stderr
    assert [post.headers["X-Key"] for post in server.posts] == [None, None, SECRET]


def test_a_secret_in_the_endpoint_is_not_shown(server):
    server.answer = lambda post: (404, {}, f"Cannot POST {post.path}".encode())
    url = server.url.replace("//", "//me:s3cret@") + "/?key=s3cret%2F2"
    assert "Cannot POST /v1/traces?key=***" in server.export(OTEL_EXPORTER_OTLP_ENDPOINT=url).stderr


@pytest.mark.parametrize("name, value, words", [
    ("HEADERS", "a=1,Authorization: Bearer s3cret", "OTLP_HEADERS, entry 2"),
    ("HEADERS", "a=s3cret%0D%0AHost: other", "OTLP_HEADERS, entry 1"),
    ("TRACES_HEADERS", "Bearer s3cret==", "TRACES_HEADERS, entry 1"),
    ("TRACES_ENDPOINT", "s3cret", "TRACES_ENDPOINT is not a URL"),
    ("PROTOCOL", "grpc", "only OTLP/HTTP"),
])
def test_a_bad_variable_is_named_and_not_quoted(server, name, value, words):
    done = server.export(OTEL_EXPORTER_OTLP_ENDPOINT=server.url,
                         **{f"OTEL_EXPORTER_OTLP_{name}": value})
    assert done.returncode == 2 and words in done.stderr and not server.posts


def test_the_environment_does_not_disturb_another_destination(server):
    done = server.export("--json", OTEL_EXPORTER_OTLP_ENDPOINT=server.url,
                         OTEL_EXPORTER_OTLP_HEADERS="bad")
    assert json.loads(done.stdout)["event_id"] == "one" and not server.posts
    assert "one destination" in server.export().stderr
