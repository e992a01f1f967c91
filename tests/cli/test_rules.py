"""`hooklag rules`, judged by Prometheus's own promtool."""
import json
import re
import subprocess

import pytest
import yaml
from recordings import HOOKLAG

ALERTS = {
    "HooklagSegmentSlow", "HooklagLagHigh", "HooklagInstanceSlow", "HooklagEdgeRejections",
    "HooklagNotAcknowledged", "HooklagEventFailingRepeatedly", "HooklagBacklogOverflow",
    "HooklagClockDrift", "HooklagClockBehindSenders", "HooklagClockStepped", "HooklagNtpDaemonDead",
    "HooklagTracerDown", "HooklagLosingEvents", "HooklagCannotSee", "HooklagProbeFailing",
    "HooklagDatabaseFailing", "HooklagDatabaseFault", "HooklagNoServer", "HooklagCallbacksHanging"}


def rules(*arguments, **named):
    return subprocess.run([HOOKLAG, "rules", *arguments], capture_output=True, text=True, **named)


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def recording(count, handler_ms=900):
    return "".join(json.dumps({
        "v": 1, "type": "callback", "host": "h", "id": f"c{number}",
        "arrived_at": "2026-03-01T09:00:00.000000+00:00",
        "ms": {"app_backlog": 0.2, "handler": handler_ms, "tls": 800 if number < 5 else None},
        "lag_ms": {"delivery": 20000, "edge": -12000}}) + "\n" for number in range(count))


def thresholds(text):
    return {rule["labels"].get("segment") or "lag " + rule["labels"]["lag"]:
            float(re.search(r"> (\S+)\n", rule["expr"])[1])
            for rule in yaml.safe_load(text)["groups"][0]["rules"]
            if "threshold" in rule["annotations"]}


def test_thresholds_come_from_the_baseline(tmp_path):
    done = rules("-", input=recording(300))
    found = thresholds(done.stdout)
    assert (found["handler"], found["lag delivery"]) == (2, 60)
    assert (found["app_backlog"], found["tls"], found["lag edge"]) == (0.25, 0.25, 5)
    assert "1 of the segments and lags" in done.stderr
    assert thresholds(rules("-", input=recording(300, 9e6)).stdout)["handler"] == 60

    as_json = rules("--json", "-", input=recording(300)).stdout
    assert (json.loads(re.sub(r'("expr":"(\\.|[^"])*)"', r'\1\\n"', as_json))
            == yaml.safe_load(done.stdout))
    for name, text in [("rules.yml", done.stdout), ("rules.json", as_json)]:
        (tmp_path / name).write_text(text)
        promtool("check", "rules", "--lint-fatal", tmp_path / name)


def test_too_little_data_gives_the_defaults_and_says_so():
    for done in (rules(), rules("-", input=recording(20)),
                 rules("--since", "2026-03-02", "-", input=recording(300))):
        assert done.returncode == 0 and "defaults" in done.stderr
        assert thresholds(done.stdout)["handler"] == 0.25


@pytest.mark.parametrize("arguments", [["--job", 'a"}'], ["--window", "0"], ["/no/such.db"]])
def test_bad_input_prints_no_rules(arguments):
    done = rules(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.count("\n") == 1


def histogram(family, labels, bound, slow):
    """100 callbacks a minute, of which `slow` take longer than `bound`."""
    return {f'{family}_bucket{{{labels}le="0.1"': f"0+{100 - slow}x15",
            f'{family}_bucket{{{labels}le="{bound}"': f"0+{100 - slow}x15",
            f'{family}_bucket{{{labels}le="10"': "0+100x15",
            f'{family}_bucket{{{labels}le="+Inf"': "0+100x15",
            f"{family}_count{{{labels}".rstrip(","): "0+100x15"}


def series_of(host, faulty):
    """Each fault is present on a faulty host, and stays just short of its alert on another."""
    slow, rising, share = (50, "0+1x15", "0+10x15") if faulty else (4, "0x15", "0+4x15")
    series = {
        **histogram("segment_duration_seconds", 'segment="app_wait",', "0.25", slow),
        **histogram("lag_seconds", 'lag="delivery",', "5", slow),
        **histogram("callback_duration_seconds", "", "0.25", slow),
        "callbacks_total{": "0+100x15", "edge_rejections_total{": share,
        "unacknowledged_callbacks_total{": share, "early_callbacks_total{": share,
        "repeated_failures_total{": rising, "clock_steps_total{": rising,
        'failed_connections_total{outcome="backlog_overflow"': rising,
        'failed_connections_total{outcome="tls_failed"': "0+1x15",
        'lost_events_total{where="kernel"': rising,
        'unseen_connections_total{reason="io_uring"': rising,
        'stage_age_seconds{stage="handler"': "0+60x15" if faulty else "4.5x15",
        "clock_offset_seconds{": "-12x15" if faulty else "0.1x15",
        'clock_state{state="drifted"': f"{faulty:d}x15",
        'clock_state{state="stale"': f"{faulty:d}x15",
        "database_failing{": "1x15" if faulty else "0x6 1 0x8",
        "database_fault_age_seconds{": "0+60x15" if faulty else "3600+60x15",
        'traced_servers{netns="one"': f"{not faulty:d}x15",
        "probe_success{": f"{not faulty:d}x15", "build_info{": "1x15"}
    named = {"hooklag_" + name: values for name, values in series.items()}
    named["up{"] = f"{not faulty:d}x15"
    return [{"series": f'{name},job="any",instance="{host}",host="{host}"}}'.replace("{,", "{"),
             "values": values} for name, values in named.items()]


def test_every_alert_fires_on_its_fault_and_only_there(tmp_path):
    text = rules().stdout
    (tmp_path / "rules.yml").write_text(text)
    assert ({rule["alert"] for rule in yaml.safe_load(text)["groups"][0]["rules"]}
            == ALERTS | {"HooklagProviderNotAcknowledged"})
    idle = [{"series": f'hooklag_callback_duration_seconds_bucket{{host="idle",le="{bound}"}}',
             "values": "0x15"} for bound in ("0.25", "+Inf")]
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["rules.yml"], "tests": [{
        "interval": "1m",
        "input_series": series_of("good", False) + series_of("bad", True) + idle,
        "promql_expr_test": [{
            "expr": 'count by (alertname, host) (ALERTS{alertstate="firing"})', "eval_time": "10m",
            "exp_samples": [{"labels": f'{{alertname="{name}",host="bad"}}', "value": 1}
                            for name in ALERTS]}]}]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_a_small_provider_is_not_lost_beside_a_large_one(tmp_path):
    series = {"callbacks_total{": "0+202x15", "unacknowledged_callbacks_total{": "0+2x15"}
    for provider, count, bad in [("stripe", 200, 0), ("alipay", 2, 2)]:
        label = f'provider="{provider}"'
        series |= {
            f"provider_callbacks_total{{{label}": f"0+{count}x15",
            f"provider_unacknowledged_callbacks_total{{{label}": f"0+{bad}x15",
            f'lag_seconds_count{{{label},lag="handle"': f"0+{count}x15",
            **{f'lag_seconds_bucket{{{label},lag="handle",le="{bound}"': f"0+{under}x15"
               for bound, under in [("0.25", count - bad), ("10", count), ("+Inf", count)]}}
    (tmp_path / "rules.yml").write_text(rules().stdout)
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["rules.yml"], "tests": [{
        "interval": "1m",
        "input_series": [{"series": f'hooklag_{name},host="h"}}'.replace("{,", "{"),
                          "values": values} for name, values in series.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname, provider) (ALERTS{alertstate="firing"})',
            "eval_time": "10m",
            "exp_samples": [{"labels": f'{{alertname="{name}",provider="alipay"}}', "value": 1}
                            for name in ("HooklagProviderNotAcknowledged", "HooklagLagHigh")]}]}]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_a_node_without_a_pod_is_no_fault_while_another_has_one(tmp_path):
    servers = {("moved", "a"): 0, ("moved", "b"): 2, ("down", "a"): 0, ("down", "b"): 0}
    (tmp_path / "rules.yml").write_text(rules().stdout)
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["rules.yml"], "tests": [{
        "interval": "1m",
        "input_series": [
            {"series": f'hooklag_traced_servers{{netns="any",job="{job}",host="{host}"}}',
             "values": f"{count}x15"} for (job, host), count in servers.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname, job) (ALERTS{alertstate="firing"})', "eval_time": "10m",
            "exp_samples": [{"labels": '{alertname="HooklagNoServer",job="down"}',
                             "value": 1}]}]}]}))
    promtool("test", "rules", tmp_path / "test.yml")


def attempts(scrape_s, timeout_s, starts_s, stage="handler", healthy_per_s=0.1):
    """A quarter of an hour of a host's series, where attempts start and time out."""
    times = range(0, 900, scrape_s)
    ages = [max([now - start for start in starts_s if 0 <= now - start < timeout_s], default=0)
            for now in times]
    failures = [sum(start + timeout_s <= now for start in starts_s) for now in times]
    return {f'stage_age_seconds{{stage="{stage}"': ages,
            f'slow_failures_total{{stage="{stage}"': failures,
            'callbacks_total{outcome="sender_left"': failures,
            'callbacks_total{outcome="answered"': [int(healthy_per_s * now) for now in times]}


@pytest.mark.parametrize("scrape_s", [5, 15, 60])
def test_a_hang_alerts_though_no_attempt_lasts_a_minute(tmp_path, scrape_s):
    hanging = {
        "stuck": attempts(scrape_s, 900, [61], "app_backlog", healthy_per_s=50),
        "never-seen-open": attempts(scrape_s, 5, range(65, 900, 60)),
        "backing-off": attempts(scrape_s, 5, [61, 81, 101, 136, 321]),
        "patient": attempts(scrape_s, 30, range(61, 900, 120))}
    calm = {
        "one-timeout": attempts(scrape_s, 30, [290]),
        "a-timeout-now-and-then": attempts(scrape_s, 10, [20, 400, 780]),
        "a-few-in-a-crowd": attempts(scrape_s, 5, range(65, 900, 60), healthy_per_s=50),
        "streams": {**attempts(scrape_s, 0, []), "open_callbacks{": [3] * (900 // scrape_s),
                    "oldest_open_callback_age_seconds{": range(0, 900, scrape_s)}}
    firing = 'max_over_time(ALERTS{alertstate="firing"}[%s])'
    (tmp_path / "rules.yml").write_text(rules().stdout)
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["rules.yml"], "tests": [{
        "interval": f"{scrape_s}s",
        "input_series": [{"series": f'hooklag_{name},host="{host}"}}'.replace("{,", "{"),
                          "values": " ".join(map(str, values))}
                         for host, series in (hanging | calm).items()
                         for name, values in series.items()],
        "promql_expr_test": [{
            "expr": f"count by (host) ({firing % time})", "eval_time": time,
            "exp_samples": [{"labels": f'{{host="{host}"}}', "value": 1} for host in hanging]}
            for time in ("6m", "15m")],
        "alert_rule_test": [{
            "alertname": "HooklagCallbacksHanging", "eval_time": "14m",
            "exp_alerts": [{
                "exp_labels": {"host": host, "stage": stage, "severity": "critical"},
                "exp_annotations": {
                    "summary": f"Callbacks on {host} are hanging in the {stage} stage",
                    "description": "Run hooklag top there to see what they wait on, or hooklag "
                                   "diagnose on its database."},
            } for host, stage in [("stuck", "app_backlog"), ("never-seen-open", "handler"),
                                  ("patient", "handler")]]}]}]}))
    promtool("test", "rules", tmp_path / "test.yml")
