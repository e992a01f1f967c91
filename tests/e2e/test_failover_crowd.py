"""Identical callbacks through an nginx that fails over between upstreams."""
import pytest
from harness import Connection

UPSTREAMS = """upstream pool {
    server 127.0.0.1:8080 max_fails=0; server 127.0.0.1:8081 max_fails=0;
    server 127.0.0.1:8082 max_fails=0; server 127.0.0.1:8083 max_fails=0; %s }"""
LOCATION = """proxy_pass http://pool; proxy_http_version 1.1; proxy_set_header Connection "";
    proxy_next_upstream error timeout http_503 non_idempotent; rewrite ^ /same break;
    add_header X-Tries "$upstream_addr" always;"""


@pytest.mark.long
@pytest.mark.parametrize("keepalive", ["", "keepalive 8;"], ids=["new", "kept"])
@pytest.mark.parametrize("senders", [2, 6])
def test_an_exact_record_has_the_tries_that_nginx_made(rig, senders, keepalive):
    rig.shop("--quiet", listen=8080, threads=24)
    rig.shop("--quiet", "--always", "status=503", listen=8081, threads=24)
    rig.shop("--quiet", "--always", "drop=1", listen=8082, threads=24)
    rig.nginx(LOCATION, 80, http=UPSTREAMS % keepalive, workers=2)
    tracer = rig.trace("--port", 80)
    tries = {}

    def send(sender):
        with Connection(80) as connection:
            for turn in range(1800 // senders):
                path = f"/{sender}/{turn}"
                answer = connection.post(f"{path}?sleep={(sender + turn) % 4}", "{}")
                tries[path] = answer.headers["x-tries"].split(", ")

    for sent in [rig.background(send, sender) for sender in range(senders)]:
        sent.result()
    records = [record for record in tracer.finish(len(tries)) if record["link"] != "ambiguous"]

    # A refused connection carries no bytes, so it is only placed by its time.
    def sent(addresses):
        return [address for address in addresses if not address.endswith(":8083")]

    wrong = [(record["path"], tries[record["path"]], record["hops"][1:]) for record in records
             if sent(hop["address"] for hop in record["hops"][1:]) != sent(tries[record["path"]])
             or record["hops"][-1]["status"] != record["status"] == 200]
    print(f"{len(records)} of {len(tries)} are certain, and {len(wrong)} of those are wrong")
    assert records and not wrong
