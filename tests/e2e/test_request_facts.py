"""What is kept of a request as it reached the traced port, and what must not be."""
import gzip
import json
import time

import pytest
from callbacks import CALLBACKS, SECRET
from harness import Connection, assert_fields, assert_joined, post, request, seconds, stacks
from harness.http2 import Http2Connection

STRIPE, ALIPAY = CALLBACKS["stripe"], CALLBACKS["alipay"]
ADDS_ITS_OWN = """proxy_pass http://127.0.0.1:8080;
    proxy_set_header X-Request-Start t=$msec;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"""


def test_a_balancers_headers_are_read_and_the_local_proxys_are_not(rig):
    rig.shop()
    rig.nginx(ADDS_ITS_OWN, "443 ssl http2")
    tracer = rig.trace("--port", 443)
    taken = int(time.time()) - 2.25
    post("/one", headers={"X-Forwarded-For": "203.0.113.7, 10.0.0.1",
                          "x-REQUEST-start": f"t={taken:.3f}"})
    with Http2Connection() as connection:
        connection.post("/two", headers={"Forwarded": 'for="[2001:db8::1]:4711"',
                                         "X-Queue-Start": f"t={taken * 1e6:.0f} D=87"})
    post("/direct")
    post("/forged", headers={"X-Forwarded-For": SECRET, "X-Request-Start": "t=1234567890.123"})
    tracer.finish(4)

    for path, address in [("/one", "203.0.113.7"), ("/two", "2001:db8::1")]:
        record = tracer.one(path)
        assert_joined(record, forwarded_for=address, provider=None)
        assert seconds(record["balancer_at"]) == taken
        assert record["peer"].startswith("127.0.0.1:")
    for path in ["/direct", "/forged"]:
        assert_fields(tracer.one(path), forwarded_for=None, balancer_at=None)


def test_a_real_balancers_time_is_just_before_the_arrival(rig):
    rig.shop()
    rig.nginx(ADDS_ITS_OWN)
    tracer = rig.trace("--port", 8080)
    with Connection(source="127.0.0.9") as connection:
        before = time.time()
        connection.post("/pay")
    [record] = tracer.finish(1)
    assert record["forwarded_for"] == "127.0.0.9"
    assert before - 0.1 < seconds(record["balancer_at"]) <= seconds(record["arrived_at"]) + 0.1


def test_whether_a_request_was_read_whole_and_a_zone_assumed(rig):
    tracer = rig.trace_shop(server="location /small { client_max_body_size 1; }")
    post("/page", "", method="GET")
    post("/stripe", STRIPE.body, STRIPE.headers)
    post("/alipay", ALIPAY.body, ALIPAY.headers)
    post("/packed", gzip.compress(ALIPAY.body), {"Content-Encoding": "gzip"})
    post("/long", "a" * 70000)
    with Connection() as connection:
        connection.send(request("/small", ALIPAY.body).removesuffix(ALIPAY.body))
        assert connection.response().status == 413

    assert {record["path"]: (record["read_whole"], record["zone_assumed"])
            for record in tracer.finish(6)} == {
        "/page": (True, None), "/stripe": (True, False), "/alipay": (True, True),
        "/packed": (False, None), "/long": (False, None), "/small": (False, None)}


SECRET_TARGETS = [f"/pay/0;jsessionid={SECRET}", f"/pay;a={SECRET}/1", f"/pay/2%3Ba={SECRET}",
                  f"//user:{SECRET}@host/pay/3", f"//user%3A{SECRET}%40host/pay/4"]
RUN_ON_BODIES = [
    f"signMethod=01;respCode=00;queryId=E1;card={SECRET}",
    f"<xml><return_code>SUCCESS</return_code><transaction_id><![CDATA[E1]></transaction_id>"
    f"<openid>{SECRET}</openid><transaction_id><![CDATA[E2]]></transaction_id></xml>",
    f'{{"event_id":"E1,card:{SECRET},"event_type":"paid"}}']


@pytest.mark.parametrize("port", [443, 9000], ids=["at nginx", "at PHP-FPM"])
def test_a_secret_in_a_path_or_beside_an_id_is_kept_nowhere(rig, port):
    stacks.php_fpm(rig, 9000, workers=1)
    rig.nginx("include /etc/nginx/fastcgi_params; fastcgi_pass 127.0.0.1:9000;"
              f"fastcgi_param SCRIPT_FILENAME {stacks.RECEIVERS}/shop.php;", "443 ssl http2")
    tracer = rig.trace("--port", port, "--path", "/pay/", "--db", rig.dir / "records.db")
    # The one worker is held, so that the others' `held_by` names this path.
    held = rig.background(post, f"/pay/held;jsessionid={SECRET}?sleep=300")
    time.sleep(0.1)
    with Http2Connection() as connection:
        for target in SECRET_TARGETS:
            post(target)
            connection.post(target)
    for body in RUN_ON_BODIES:
        post("/pay/body", body)
    held.result()

    records = tracer.finish(2 * len(SECRET_TARGETS) + len(RUN_ON_BODIES) + 1)
    for number in range(len(SECRET_TARGETS)):
        assert len(tracer.records(path=f"/pay/{number}")) == 2
    assert [record["event_id"] for record in tracer.records(path="/pay/body")] == ["E1", None, None]
    assert {record["status"] for record in records} == {200}
    for record in records * (port == 443):
        assert_joined(record)
    stored = b"".join(path.read_bytes() for path in rig.dir.glob("records.db*"))
    assert b"/pay/held" in stored and SECRET.encode() not in stored
    assert SECRET not in tracer.stdout + tracer.stderr


def test_a_password_in_an_absolute_target_is_not_kept(rig):
    rig.shop()
    tracer = rig.trace("--port", 8080)
    post(f"http://user:{SECRET}@host/pay;a={SECRET}", port=8080)
    [record] = tracer.finish(1)
    assert record["path"] == "/pay" and SECRET not in json.dumps(record)


def test_woocommerces_callback_is_recognised_on_the_shops_front_page(rig):
    stacks.php_fpm(rig, 9000)
    stacks.nginx_for(rig, stacks.php_fpm, 9000)
    tracer = rig.trace("--port", 443)
    post("/?wc-api=wc_stripe", STRIPE.body, STRIPE.headers)
    post("/?wc-ajax=add_to_cart&status=302", "product_id=7&quantity=1")
    post("/", "", method="GET")
    callback, *others = tracer.wait(3)
    assert_joined(callback, path="/", provider="stripe", event_id="evt-stripe", acked=True,
                  is_callback=True)
    for record in others:
        assert_fields(record, path="/", provider=None, read_whole=True, is_callback=False)
