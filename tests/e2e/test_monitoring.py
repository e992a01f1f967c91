"""`trace --metrics` under real Prometheus and Alertmanager, with the settings that ship."""
import json
import re
import socket
import struct
import time
import urllib.error

import pytest
import yaml

from backends import Mailbox, fetch, promql, scrape
from harness import DELAY_MS, HOOKLAG, ROOT, Connection, hangs, post, request, stacks, wait_for

SHIPPED = ROOT / "monitoring"
NTP_EPOCH_S = 2208988800


def trace(rig, port, metrics_port, *flags):
    return rig.trace("--port", port, "--metrics", f"127.0.0.1:{metrics_port}", *flags)


def start_alertmanager(rig):
    config = yaml.safe_load((SHIPPED / "alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    config["receivers"][0]["slack_configs"][0]["api_url_file"] = str(
        rig.write("slack-url", "http://127.0.0.1:8060/slack"))
    rig.spawn("prometheus-alertmanager", "--web.listen-address=127.0.0.1:9093",
              "--cluster.listen-address=", f"--storage.path={rig.dir}/alerts",
              "--config.file", rig.write("alertmanager.yml", yaml.dump(config)),
              ).wait_listening(9093)


def start_prometheus(rig, hold="0"):
    config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": ["127.0.0.1:9464", "127.0.0.1:9465", "127.0.0.1:9466"]}]
    rig.write("hooklag.rules.yml", rig.hooklag("rules", "--window", "1m", "--for", hold).stdout)
    path = rig.write("prometheus.yml", yaml.dump(config))
    rig.run("promtool", "check", "config", path)
    rig.spawn("prometheus", "--web.listen-address=127.0.0.1:9090", "--config.file", path,
              f"--storage.tsdb.path={rig.dir}/tsdb", "--rules.alert.resend-delay=1s",
              ).wait_listening(9090)


def has_been_scraped():
    try:
        return len(promql("count_over_time(up[1m]) > 1 and up == 1")) == 3
    except urllib.error.HTTPError as error:
        assert error.code == 503  # still starting
        return False


def dashboard_queries():
    dashboard = json.loads((SHIPPED / "grafana-dashboard.json").read_text())
    return [target["expr"].replace("$host", ".*").replace("$__rate_interval", "1m")
            for panel in dashboard["panels"] for target in panel["targets"]]


@pytest.mark.long
def test_queueing_on_one_host_raises_an_alert_that_names_it(rig):
    rig.shop(listen=8080)
    rig.shop(listen=8081, threads=1)
    rig.shop(listen=8082)
    rig.nginx(listen=80)
    rig.nginx("proxy_pass http://127.0.0.1:8081;", listen=81)
    trace(rig, 80, 9464, "--host", "web-1")
    slow = trace(rig, 81, 9465, "--host", "web-2")
    rig.spawn(HOOKLAG, "probe", "http://127.0.0.1:8082/", "--interval", "1s",
              "--metrics", "127.0.0.1:9466")
    with Mailbox(8060, usual=b"ok") as chat:
        start_alertmanager(rig)
        start_prometheus(rig)
        wait_for(has_been_scraped, "Prometheus to scrape", 60)

        for _ in range(20):
            post(port=80)
        waiting = [rig.background(post, f"/pay?sleep={DELAY_MS // 6}", port=81) for _ in range(12)]
        assert all(each.result().status == 200 for each in waiting)

        def slack(wanted):
            texts = [body["attachments"][0] for path, _, body in chat.posts if path == "/slack"]
            return [each for each in texts if re.search(wanted, each["text"])]
        message = wait_for(lambda: slack("The app_backlog segment on web-2 is"), "the alert", 60)[0]
        assert message["title"] == "hooklag on web-2: firing"
        wait_for(lambda: slack("Callbacks on web-2 take .* the other hosts"), "the fleet's alert")
        assert not slack("(segment|lag|Callbacks) on web-1")

        # That series needs --ntp, which the next test has.
        empty = [each for each in dashboard_queries() if not promql(each)]
        assert empty == ['hooklag_clock_offset_seconds{host=~".*"}']
        for port in (9464, 9465, 9466):
            rig.run("promtool", "check", "metrics", input=fetch(f"http://127.0.0.1:{port}/metrics"))

        slow.finish(12)
        wait_for(lambda: [alert for path, _, body in chat.posts if path.startswith("/dingtalk/")
                          for alert in body["alerts"]
                          if alert["labels"]["alertname"] == "HooklagTracerDown"
                          and alert["labels"]["instance"] == "127.0.0.1:9465"], "DingTalk's alert")


@pytest.mark.long
def test_a_hang_alerts_whether_senders_wait_or_retry_and_a_long_poll_does_not(rig):
    def hanging():
        alerts = promql('ALERTS{alertname="HooklagCallbacksHanging", alertstate="firing"}')
        return {(each["metric"]["host"], each["metric"]["stage"]) for each in alerts}

    def time_out_once():
        with lock.send(port=8443), Connection(80) as poll:
            poll.send(request("/poll?sleep=60000", b"", method="GET"))
            time.sleep(5)
        return len(hanging()) > 1

    with hangs.shop(rig, workers=32) as lock, Mailbox(8060, usual=b"ok") as chat:
        rig.nginx(listen="8443 ssl")
        rig.shop(listen=80, threads=32)
        trace(rig, 443, 9464, "--host", "patient")
        trace(rig, 8443, 9465, "--host", "hasty")
        trace(rig, 80, 9466, "--host", "polled")
        start_alertmanager(rig)
        start_prometheus(rig, hold="10s")
        wait_for(has_been_scraped, "Prometheus to scrape", 60)
        with Connection(80) as poll, Connection(80) as posted_poll:
            poll.send(request("/events?sleep=600000", b"", method="GET"))
            posted_poll.send(request("/longpolling/poll?sleep=600000"))
            lock.hang(1)
            wait_for(time_out_once, "both alerts", 90)
            assert hanging() == {("patient", "handler"), ("hasty", "handler")}
            assert not promql('count_over_time(ALERTS{alertname=~".*Hanging", host="polled"}[5m])')
        [[_, age]] = [each["value"] for each in promql(
            'max_over_time(hooklag_oldest_open_callback_age_seconds{host="hasty"}[5m])')]
        assert float(age) < 7
        wait_for(lambda: "Callbacks on patient are hanging in the handler stage" in str(chat.posts),
                 "the message")
        assert lock.release() == [200]
        wait_for(lambda: hanging() == {("hasty", "handler")}, "one alert to end")
        wait_for(lambda: not hanging(), "the failures to leave the window", 90)


def test_a_call_is_counted_under_its_service(rig):
    rig.shop(listen=6379)
    stacks.php_fpm(rig, 8080)
    stacks.nginx_for(rig, stacks.php_fpm, 8080)
    tracer = trace(rig, 443, 9464)
    post(f"/pay?call=6379&call_sleep={DELAY_MS}")
    tracer.wait(1)
    page = fetch("http://127.0.0.1:9464/metrics")
    rig.run("promtool", "check", "metrics", input=page)
    [(labels, seconds)] = re.findall(r"downstream_duration_seconds_sum{host=.*?,(.*)} (.*)", page)
    assert labels == 'service="redis",evidence="certain"'
    assert float(seconds) >= 0.9 * DELAY_MS / 1000
    assert f'kind="downstream"}} {seconds}\n' in page


def test_a_connection_that_is_only_timed_still_counts_as_unread(rig):
    stacks.tomcat(rig, 443, tls=True)
    tracer = trace(rig, 443, 9464)
    with Connection() as connection:
        for _ in range(2):
            assert connection.post("/pay?sleep=50").status == 200
    tracer.wait(2)
    page = fetch("http://127.0.0.1:9464/metrics")
    assert re.findall(r'unseen_connections_total{.*reason="(.*)"} ([1-9].*)', page) == [
        ("tls_unreadable", "1")]
    assert re.findall(r"hooklag_(opaque|unacknowledged)_callbacks_total{.*} (.*)", page) == [
        ("unacknowledged", "0"), ("opaque", "2")]


def test_the_clock_offset_is_a_gauge(rig):
    def answer(server):
        question, client = server.recvfrom(48)
        seconds, fraction = divmod(time.time() + 12 + NTP_EPOCH_S, 1)
        now = struct.pack(">II", int(seconds), int(fraction * 2**32))
        server.sendto(bytes([0x24, 2, 4, 0xec]) + bytes(12) + now + question[40:] + 2 * now, client)
    rig.shop()
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 123))
        server.settimeout(20)
        rig.background(answer, server)
        tracer = trace(rig, 8080, 9464, "--host", "h", "--ntp", "127.0.0.1")
        tracer.wait(1, "clock", state="drifted")
    samples = scrape(9464)
    assert samples['hooklag_clock_state{host="h",state="drifted"}'] == 1
    assert samples['hooklag_clock_offset_seconds{host="h"}'] == pytest.approx(-12, abs=1)


def test_senders_cannot_add_series_or_text(rig):
    rig.shop("--quiet")
    host = 'we"b\\1'
    tracer = trace(rig, 8080, 9464, "--host", host)

    def send(connection, numbers):
        connection.send(b"".join(request(f'/<script>/=1+{number}"}}', json.dumps(
            {"event_id": f'=cmd|"}} 1\n<script>{number}'})) for number in numbers))
        assert all(connection.response().status == 200 for _ in numbers)
        tracer.wait(numbers[-1] + 1)
    with Connection(8080) as connection:
        send(connection, range(1))
        before = scrape(9464)
        for first in range(1, 10001, 250):
            send(connection, range(first, first + 250))
    after = scrape(9464)

    assert len({record["path"] for record in tracer.records()}) == 10001
    assert after.keys() == before.keys() and len(after) < 600
    assert after[f'hooklag_callbacks_total{{host={json.dumps(host)},outcome="answered"}}'] == 10001
    page = fetch("http://127.0.0.1:9464/metrics")
    assert "script" not in page and "cmd" not in page
    rig.run("promtool", "check", "metrics", input=page)


def test_counters_and_histograms_agree_with_the_records(rig):
    shop = rig.shop()
    rig.nginx(listen=80, server="location /refused { return 403; }")
    tracer = trace(rig, 80, 9464, "--host", "h", "--done", f"{shop.done},id=arg0")
    for _ in range(3):
        post("/refused", '{"event_id": "a", "notify_time": "2099-01-01T00:00:00Z"}', port=80)
    post("/pay?queue=1500&id=a", '{"event_id": "a"}', port=80)
    records = tracer.wait(4)
    tracer.wait(1, "mark")
    samples = scrape(9464)

    def value(name, **labels):
        pairs = "".join(f',{label}="{text}"' for label, text in labels.items())
        return samples[f'hooklag_{name}{{host="h"{pairs}}}']
    assert value("responses_total", status=403, answered_by="edge") == 3
    assert value("responses_total", status=200, answered_by="app") == 1
    assert value("edge_rejections_total") == value("unacknowledged_callbacks_total") == 3
    assert value("retries_total") == value("early_callbacks_total") == 3
    assert value("repeated_failures_total") == 1
    assert value("callback_duration_seconds_sum") == pytest.approx(
        sum(record["total_ms"] for record in records) / 1000)
    assert value("segment_duration_seconds_count", segment="handler") == 1
    handle = {"provider": "generic", "lag": "handle"}
    assert value("lag_seconds_bucket", **handle, le=1) == 0
    assert value("lag_seconds_bucket", **handle, le=10) == 1
    assert value("clock_state", state=tracer.records("clock")[-1]["state"]) == 1


def test_stalled_and_broken_scrapers_hold_nothing_up(rig):
    rig.shop()
    tracer = trace(rig, 8080, 9464)
    stalled = []
    for sent in [b"", b"GET /metr", b"GET /metrics HTTP/1.1\r\n\r\n"] * 16:
        stalled.append(socket.socket())
        stalled[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled[-1].connect(("127.0.0.1", 9464))
        stalled[-1].sendall(sent)

    post("/during", port=8080)
    tracer.one("/during")
    assert sum(count for name, count in scrape(9464).items()
               if name.startswith("hooklag_callbacks_total")) == 1
    for sent, status in [(request("/", b"", method="GET"), 404), (request("/metrics"), 405),
                         (b"\x16\x03\x01 hello\r\n\r\n", 400)]:
        with Connection(9464) as connection:
            connection.send(sent)
            assert connection.response().status == status
    for each in stalled:
        each.close()
    tracer.finish(1)


@pytest.mark.parametrize("address, words", [("9464", "an address and a port"),
                                            ("127.0.0.1:8080", "a free port")])
def test_a_bad_metrics_address_is_refused(rig, address, words):
    rig.shop()
    done = rig.hooklag("trace", "--port", 8080, "--metrics", address)
    assert done.returncode == 2 and words in done.stderr and "tracing" not in done.stderr
