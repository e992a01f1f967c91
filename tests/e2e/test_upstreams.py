"""What a proxy may do with a request besides passing it on."""
import time

from harness import (DELAY_MS, DELAY_S, Connection, assert_delay, assert_fields, assert_joined,
                     post, request, stacks)
from harness.files import RECEIVERS

APP = "proxy_pass http://127.0.0.1:8080;"
HAPROXY_TO_PHP = f"""
defaults
    mode http
    timeout connect 5s
    timeout client 5s
    timeout server 5s
listen shop
    bind :80
    use-fcgi-app php
    server php 127.0.0.1:9000 proto fcgi
fcgi-app php
    docroot {RECEIVERS}
    option get-values
    set-param SCRIPT_FILENAME {RECEIVERS}/shop.php
"""


def test_upstream_over_tls_is_timed_by_its_turns(rig):
    stacks.go(rig, 8443, tls=True)
    rig.nginx("proxy_pass https://127.0.0.1:8443;")
    tracer = rig.trace("--port", 443)
    assert post(f"/pay?sleep={DELAY_MS}").status == 200
    [record] = tracer.finish(1)
    assert_delay(record, "handler")
    assert_joined(record)
    assert [hop["opaque"] for hop in record["hops"]] == [None, True]


def test_fastcgi_that_starts_by_asking_for_the_apps_limits(rig):
    stacks.php_fpm(rig, 9000)
    config = rig.write("haproxy.cfg", HAPROXY_TO_PHP)
    rig.spawn("/usr/sbin/haproxy", "-W", "-db", "-f", config).wait_listening(80)
    tracer = rig.trace("--port", 80)
    assert post(f"/pay?sleep={DELAY_MS}", port=80).status == 200
    assert_joined(tracer.one("/pay"))
    assert_delay(tracer.one("/pay"), ("dispatch", "handler"))


def test_subrequests_streaming_and_replaced_answers(rig):
    rig.shop()
    rig.nginx(server=f"""
        location /checked {{ auth_request /check; {APP} }}
        location = /check {{ proxy_pass http://127.0.0.1:8080/?sleep={DELAY_MS};
                             proxy_pass_request_body off; proxy_set_header Content-Length ""; }}
        location /mirrored {{ mirror /; {APP} }}
        location /streamed {{ proxy_request_buffering off; proxy_http_version 1.1; {APP} }}
        location /replaced {{ proxy_intercept_errors on; error_page 500 =200 /ok; {APP} }}
        location /ok {{ return 200; }}""")
    tracer = rig.trace("--port", 443)
    checked = rig.background(post, "/checked", body=b"checked")
    with Connection() as connection:
        whole = request("/streamed", body=bytes(5000))
        connection.send(whole[:-2000])
        time.sleep(DELAY_S)
        connection.send(whole[-2000:])
        assert connection.response().status == checked.result().status == 200
    assert post("/replaced?status=500").status == 200
    assert post("/mirrored?sleep=100").status == 200

    for path, segment in [("/checked", "proxy"), ("/streamed", "upload")]:
        assert_joined(tracer.one(path))
        assert_delay(tracer.one(path), segment)
    assert_fields(tracer.one("/replaced"), status=200, answered_by="edge", link="exact")
    assert tracer.one("/replaced")["hops"][-1]["status"] == 500
    assert_fields(tracer.one("/mirrored"), link="ambiguous", received_at=None)
