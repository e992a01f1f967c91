"""The engines that hooklag feeds, on loopback in a rig's network namespace."""
import http.server
import json
import threading
import urllib.parse
import urllib.request

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

CLICKHOUSE_CONFIG = """<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>8123</http_port>
    <keep_alive_timeout>1</keep_alive_timeout>
    <path>{home}/data/</path>
    <mark_cache_size>100000000</mark_cache_size>
    <timezone>UTC</timezone>
    <users_config>{home}/users.xml</users_config>
</yandex>"""
CLICKHOUSE_USERS = """<yandex>
    <profiles><default></default></profiles>
    <quotas><default></default></quotas>
    <users><default>
        <password></password><networks><ip>127.0.0.1</ip></networks>
        <profile>default</profile><quota>default</quota>
    </default></users>
</yandex>"""


def fetch(url, data=None):
    with OPENER.open(url, data, timeout=20) as answer:
        return answer.read().decode()


def scrape(port):
    """The page's samples, as {'name{labels}': value}."""
    lines = fetch(f"http://127.0.0.1:{port}/metrics").splitlines()
    samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {series: float(value) for series, _, value in samples}


def promql(expression):
    query = urllib.parse.urlencode({"query": expression})
    return json.loads(fetch(f"http://127.0.0.1:9090/api/v1/query?{query}"))["data"]["result"]


class ClickHouse:
    url = "http://127.0.0.1:8123"

    def __init__(self, rig):
        self.rig = rig
        rig.write("users.xml", CLICKHOUSE_USERS)
        self.config = rig.write("clickhouse.xml", CLICKHOUSE_CONFIG.format(home=rig.dir))
        self.start()

    def start(self):
        self.process = self.rig.spawn("/usr/sbin/clickhouse-server", "--config-file", self.config)
        self.process.wait_listening(8123)

    def run(self, sql):
        return fetch(f"{self.url}/?output_format_json_quote_64bit_integers=0", sql.encode())

    def rows(self, sql):
        return [json.loads(line) for line in self.run(f"{sql} FORMAT JSONEachRow").splitlines()]

    def count(self, where="1"):
        if self.run("EXISTS TABLE hooklag_callbacks") != "1\n":
            return 0
        return int(self.run(f"SELECT count() FROM hooklag_callbacks WHERE {where}") or 0)


class Mailbox(http.server.ThreadingHTTPServer):
    """Keeps each POST as (path, headers, JSON body), and gives `answers` in turn, then 200s."""

    def __init__(self, port, answers=(), usual=b"{}", host="127.0.0.1"):
        self.posts, self.accepted = [], []
        self.answers, self.usual = list(answers), usual
        super().__init__((host, port), MailboxHandler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class MailboxHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        box = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, answer = box.answers.pop(0) if box.answers else (200, {}, box.usual)
        box.posts.append((self.path, self.headers, body))
        if status == 200:
            box.accepted.append(body)
        self.send_response(status)
        for name, value in {"Content-Length": len(answer), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
