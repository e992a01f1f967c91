#!/usr/bin/python3
"""Records what a release writes and offers, as root: record.py BINARY SOURCE_TREE FOLDER"""
import json
import re
import shutil
import signal
import socket
import ssl
import sys
import time
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "e2e")]

import released  # noqa: E402
from backends import fetch  # noqa: E402
from harness import Connection, Files, Rig, Tracer, post, wait_for  # noqa: E402
from timeservers import Scripted  # noqa: E402


def pay(event_id, orders="", path="/pay", send=post, **named):
    paid = datetime.fromtimestamp(time.time() - 2, timezone.utc).isoformat()
    body = {"event_id": event_id, "paid_time": paid, "notify_time": int(time.time() - 1) * 1000}
    return send(f"{path}?id={event_id}&{orders}", json.dumps(body), **named)


def start_servers(rig):
    shop = rig.shop(threads=1)
    rig.shop(listen=5432)
    rig.nginx(listen=["443 ssl", 80],
              http="upstream pair { server 127.0.0.1:9; server 127.0.0.1:8080 backup; }",
              server="location /pay/refused { return 403; }"
                     "location /flood { return 200; }"
                     "location /pay/failover { proxy_pass http://pair; }"
                     "location /pay/remote { proxy_pass https://127.0.0.1:8443; }")
    rig.spawn("openssl", "s_server", "-quiet", "-www", "-accept", "127.0.0.1:8443",
              "-cert", rig.files.cert, "-key", rig.files.key).wait_listening(8443)
    return shop


def send_callbacks(rig):
    pay("evt_retried", path="/pay/refused")
    pay("evt_retried", "sleep=20&visible=5")
    pay("evt_failed", "status=500")
    pay("evt_dropped", "drop=1")
    pay("evt_failover", path="/pay/failover")
    pay("evt_remote", path="/pay/remote", method="GET")
    pay("evt_downstream", "call=5432&call_sleep=40&burn=5")
    holder = rig.background(pay, "evt_holder", "sleep=400", path="/pay/slow")
    time.sleep(0.1)
    pay("evt_queued")
    holder.result()
    with Connection() as connection:
        time.sleep(1.2)
        pay("evt_idle", send=connection.post)
    now = int(time.time())
    post("/pay/stripe?id=evt_stripe",
         json.dumps({"id": "evt_stripe", "created": now - 3, "type": "charge.succeeded"}),
         headers={"Stripe-Signature": f"t={now},v1=00"})
    post("/pay/unknown", "sender=unknown")


def cause_trouble(tracer):
    """A failed handshake, bytes that are not HTTP, and an overflow of the kernel's ring."""
    with Connection(tls=False) as connection, suppress(ssl.SSLError, ConnectionError):
        connection.handshake(context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with socket.create_connection(("127.0.0.1", 80)) as stranger:
        stranger.sendall(b"\x00\x01 this is some other protocol, and certainly not HTTP\r\n\r\n")
        stranger.recv(100)
    tracer.wait(kind="connection")
    tracer.send_signal(signal.SIGSTOP)
    with Connection(80) as connection:
        for _ in range(1500):
            connection.post("/flood", "x" * 12000)
    tracer.send_signal(signal.SIGCONT)
    time.sleep(1)
    post("/flood", port=80)
    tracer.wait(kind="loss")


def record(rig, clock, binary, folder):
    """Fills the folder, and returns the pages of metrics."""
    shop = start_servers(rig)
    database = rig.dir / "records.db"
    tracer = rig.spawn(
        binary, "trace", "--port", 443, "--port", 80, "--path", "/pay", "--host", "web-1", "--json",
        "--db", database, "--entry", shop.entry, "--done", f"{shop.done},id=arg0", "--visible",
        f"{shop.visible},id=arg0", "--ntp", clock.address, "--metrics", "127.0.0.1:9464",
        kind=Tracer, env={"LD_LIBRARY_PATH": ""}).wait_tracing()
    pay("evt_late", "queue=2500&visible=100")
    wait_for(lambda: rig.run(binary, "export", "--json", "--cursor", folder / "export.cursor",
                             database).stdout, "the first callback to be stored")
    tracer.wait(kind="mark", name="visible")
    send_callbacks(rig)
    tracer.wait(13)
    cause_trouble(tracer)
    rig.spawn(binary, "probe", "--cacert", rig.files.cert, "--metrics", "127.0.0.1:9465",
              "https://localhost/flood").wait_listening(9465)
    wait_for(lambda: "probe_chain_ok{" in fetch("http://127.0.0.1:9465/metrics"), "the probe")
    pages = [fetch(f"http://127.0.0.1:{port}/metrics") for port in (9464, 9465)]
    tracer.finish()
    shutil.copyfile(database, folder / "records.db")
    shutil.copyfile(tracer.stdout_path, folder / "records.jsonl")
    (folder / "clickhouse.sql").write_text(released.output_of(binary, "export", "--schema"))
    return pages


def causes_of(tree):
    section = (tree / "docs/diagnosis.md").read_text().split("## Causes")[1].split("\n## ")[0]
    return {name for cell in re.findall(r"^\| (`.*?) \|", section, re.M)
            for name in re.findall(r"\w+", cell)}


def words_of(tree):
    return set(re.findall(r'"(\w+)"', (tree / "user/record/names.c").read_text()))


def main(binary, tree, folder):
    folder.mkdir(exist_ok=True)
    (folder / "export.cursor").unlink(missing_ok=True)
    with Files() as files, Rig(files) as rig, Scripted() as clock:
        trace_page, probe_page = record(rig, clock, binary, folder)
    offered = {
        "commands": released.commands_of(binary),
        "flags": released.flags_of(binary),
        "fields": released.fields_of(released.read_records(folder / "records.jsonl")),
        "words": words_of(tree),
        "columns": released.columns_of(folder / "records.db"),
        "causes": causes_of(tree),
        "trace_metrics": released.metrics_of(trace_page),
        "probe_metrics": released.metrics_of(probe_page),
        "alerts": released.alerts_of(binary),
    }
    (folder / "offered.json").write_text(json.dumps(offered, indent=1, default=sorted) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
