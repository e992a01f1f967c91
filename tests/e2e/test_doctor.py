"""`hooklag doctor` against running servers."""
import os
import socket
import sys
import time
from pathlib import Path

import pytest

from doctor_answers import WITHOUT_BTF, WITHOUT_UPROBES, codes, doctor, quality, servers
from harness import Connection, apache, post, request, stacks, wait_for
from harness.container import Container

NGINX = ("nginx", "proxy", "edge")
SHOP_BEHIND = ("shop", "app", "behind")
FPM_BEHIND = ("php-fpm8.2", "app", "behind")
KEEP_ALIVE = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'


def connected_nginx(rig, upstream):
    nginx = rig.nginx(KEEP_ALIVE, http=f"upstream app {{ server {upstream}; keepalive 2; }}")
    with Connection() as sender:
        assert sender.post().status == 200
    return nginx


def is_patched(pid):
    """A uprobe leaves a private, written copy of the page of code that it is on."""
    executable = False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            executable = "x" in words[1]
        elif executable and words[0] == "Anonymous:" and words[1] != "0":
            return True
    return False


@pytest.mark.vm
def test_a_proxy_and_its_app(rig):
    shop = rig.shop(workers=2)
    nginx = connected_nginx(rig, "127.0.0.1:8080")
    report = doctor(rig, "--port", 443, "--entry", shop.entry, "--visible", shop.visible)

    found = servers(report)
    assert set(found) == {NGINX, SHOP_BEHIND}
    assert set(found[NGINX]["pids"]) == {nginx.pid, *nginx.children()}
    assert set(found[SHOP_BEHIND]["pids"]) == {shop.pid, *shop.children()}
    assert found[NGINX]["tls_file"] == str(rig.files.libssl)
    assert [each["address"] for each in report["listeners"]] == ["0.0.0.0:443", "127.0.0.1:8080"]
    assert {shop.entry, shop.done, shop.visible} <= set(report["usdt"])
    assert {name: stamp["quality"] for name, stamp in report["stamps"].items()} == {
        "arrived_at": "exact", "first_byte_at": "exact", "tls_at": "inferred", "edge_at": "exact",
        "received_at": "exact", "replied_at": "exact", "handled_at": "inferred",
        "visible_at": "exact"}
    assert all(report["checks"].values()) and report["waiting"] == []
    assert len(shop.served()) == 1


def test_the_text_is_for_people(rig):
    shop = rig.shop()
    rig.nginx()
    done = rig.hooklag("doctor", "--port", 443)
    assert done.returncode == 0
    for words in ("nginx", "proxy", "libssl.so.3", shop.entry, "inferred", "No problem found"):
        assert words in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 100 and "\x1b" not in done.stdout


def test_it_attaches_nothing_and_sends_nothing(rig):
    nginx = rig.nginx()
    doctor(rig, "--port", 443)
    assert not any(map(is_patched, nginx.children()))
    assert rig.run("ss", "-Htan", "exclude", "listening").stdout == ""
    rig.trace("--port", 443)
    assert all(map(is_patched, nginx.children()))


@pytest.mark.parametrize("start, name, role, tls_file, handshake, entry", [
    (stacks.haproxy, "haproxy", "proxy", "libssl.so.3", "inferred", "inferred"),
    (stacks.caddy, "caddy", "proxy", "caddy", "inferred", "inferred"),
    (stacks.node, "node", "app", ("node", "libssl.so.3"), "inferred", "inferred"),
    (stacks.gunicorn_sync, "gunicorn", "app", "libssl.so.3", "inferred", "inferred"),
    (stacks.go, "shop-go", "app", "shop-go", "inferred", "exact"),
])
def test_servers_that_end_tls(rig, start, name, role, tls_file, handshake, entry):
    start(rig) if role == "proxy" else start(rig, 443, tls=True)
    report = doctor(rig, "--port", 443)
    assert servers(report)[name, role, "edge"]["tls_file"].endswith(tls_file)
    assert (quality(report, "tls_at"), quality(report, "received_at")) == (handshake, entry)


def test_php_is_found_behind_an_idle_proxy(rig):
    stacks.php_fpm(rig, rig.dir / "php.sock")
    stacks.nginx_for(rig, stacks.php_fpm, rig.dir / "php.sock")
    report = doctor(rig, "--port", 443)
    assert set(servers(report)) == {NGINX, FPM_BEHIND}
    assert quality(report, "received_at") == "exact"
    assert any(probe.endswith(":php:request__startup") for probe in report["usdt"])


def upstreams(report):
    return {each["address"]: (each["protocol"], each["outlook"]) for each in report["upstreams"]}


def notes(report):
    return {note["code"]: note["text"] for note in report["notes"]}


@pytest.mark.parametrize("proxy, name", [
    (stacks.nginx, "nginx"), (stacks.haproxy, "haproxy"), (stacks.caddy, "caddy"),
    (lambda rig: apache.start(rig, apache.proxy_http("localhost:8080")), "apache2")])
def test_an_idle_proxys_app_is_listed_and_no_bystander(rig, proxy, name):
    shop = rig.shop()
    stacks.php_fpm(rig, 9000)
    proxy(rig)
    report = doctor(rig, "--port", 443)
    assert set(servers(report)) == {(name, "proxy", "edge"), SHOP_BEHIND}
    assert [each["address"] for each in report["listeners"][1:]] == ["127.0.0.1:8080"]
    assert upstreams(report) == {"127.0.0.1:8080": ("HTTP", "followed")}
    assert shop.entry in report["usdt"] and report["notes"] == []


def test_the_app_of_another_port_is_left_out_though_it_is_connected(rig):
    rig.shop()
    stacks.go(rig, 8081)
    other = rig.write("other.conf", f"""
        upstream app {{ server 127.0.0.1:8081; keepalive 2; }}
        server {{ location / {{ {KEEP_ALIVE} }} listen 81; }}""")
    rig.nginx(http=f"include {other.parent}/oth*.conf;")
    assert post(port=81).status == 200
    assert set(servers(doctor(rig, "--port", 443))) == {NGINX, SHOP_BEHIND}
    assert set(servers(doctor(rig, "--port", 81))) == {NGINX, ("shop-go", "app", "behind")}


def test_where_it_cannot_tell_it_lists_the_neighbours_as_no_more_than_that(rig):
    shop = rig.shop()
    stacks.go(rig, 5432)
    rig.nginx("set $app 127.0.0.1:8080; proxy_pass http://$app;")
    report = doctor(rig, "--port", 443)
    assert set(servers(report)) == {NGINX, ("shop", "app", "nearby")}
    assert codes(report["notes"]) == ["app_not_connected", "path_unknown"]
    assert shop.entry in report["usdt"] and quality(report, "received_at") == "inferred"


def test_each_hop_that_is_not_followed_is_named_with_a_way_on(rig):
    for port in 8080, 8081, 8443:
        rig.shop(listen=port)
    rig.nginx(server="""
        location /scgi { scgi_pass 127.0.0.1:8081; }
        location /tls { proxy_pass https://127.0.0.1:8443; }
        location /far { uwsgi_pass 192.0.2.7:3031; }
        location /dead { proxy_pass http://127.0.0.1:8082; }""")
    report = doctor(rig, "--port", 443)
    assert upstreams(report) == {
        "127.0.0.1:8080": ("HTTP", "followed"), "127.0.0.1:8081": ("SCGI", "timed"),
        "127.0.0.1:8443": ("TLS", "timed"), "192.0.2.7:3031": ("uwsgi", "remote"),
        "127.0.0.1:8082": ("HTTP", "refused")}
    said = notes(report)
    assert set(said) == {"hop_opaque", "hop_over_tls", "hop_elsewhere", "hop_not_listening"}
    assert "--port 3031" in said["hop_elsewhere"] and "--port 8443" in said["hop_over_tls"]
    assert not any("doctor" in text for text in said.values())


def test_a_balancer_that_passes_tls_through_points_at_the_port_behind(rig):
    rig.shop()
    rig.nginx(listen="8443 ssl")
    stacks.haproxy(rig, "127.0.0.1:8443", mode="tcp")
    report = doctor(rig, "--port", 443)
    assert "--port 8443" in notes(report)["hop_passes_bytes"]
    assert SHOP_BEHIND in servers(report)


def test_no_text_of_a_configuration_is_shown(rig):
    stacks.go(rig, 8009)
    apache.start(rig, apache.proxy_ajp("127.0.0.1:8009", path="/a/", options="secret=hunter2"),
                 apache.proxy_http("hunter2:hunter2@192.0.2.7:80", path="/hunter2/"),
                 apache.proxy_http("hunter2.example", path="/b/"),
                 apache.proxy_http(f"unix:{rig.dir}/hunter2.sock", path="/c/"))
    assert len(doctor(rig, "--port", 443)["upstreams"]) == 4
    for flags in (), ("--json",):
        done = rig.hooklag("doctor", "--port", 443, *flags)
        assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("servings, also, role, by_request, behind", [
    ([apache.MOD_PHP], apache.PROXY_MODULES, "app", False, set()),
    ([apache.MOD_PHP, apache.proxy_fcgi("127.0.0.1:9000")], (), "proxy", True, {FPM_BEHIND}),
    ([apache.proxy_http("127.0.0.1:8080", path="/api/"), apache.MOD_PHP], (), "app", True,
     {SHOP_BEHIND})])
def test_an_apache_with_modules_for_both_roles(rig, servings, also, role, by_request, behind):
    rig.shop()
    stacks.php_fpm(rig, 9000)
    apache.start(rig, *servings, also=also, workers=2)
    report = doctor(rig, "--port", 443)
    assert set(servers(report)) == {("apache2", role, "edge"), *behind}
    assert report["processes"][0]["role_by_request"] == by_request
    assert ("role_by_request" in notes(report)) == by_request


def test_a_configuration_is_read_in_its_container(rig):
    first, second = Container(rig), Container(rig, 1)
    rig.shop(listen="0.0.0.0:8080", prefix=first.prefix)
    stacks.go(rig, 8080)
    [pid] = rig.nginx(f"proxy_pass http://{first.ip}:8080;", prefix=second.prefix).children()
    assert set(servers(doctor(rig, "--pid", pid))) == {NGINX, SHOP_BEHIND}


def test_an_app_on_a_unix_socket(rig):
    path = rig.dir / "shop.sock"
    rig.shop(listen=path)
    connected_nginx(rig, f"unix:{path}")
    report = doctor(rig, "--port", 443)
    assert set(servers(report)) == {NGINX, SHOP_BEHIND}
    assert report["listeners"][1]["address"] == f"unix:{path}"


def test_a_chain_of_proxies_over_ipv6_and_a_given_role(rig):
    rig.shop(listen="[::1]:8080")
    rig.nginx(KEEP_ALIVE, listen="[::]:81 ipv6only=off",
              http="upstream app { server [::1]:8080; keepalive 2; }")
    connected_nginx(rig, "127.0.0.1:81")
    assert set(servers(doctor(rig, "--port", 443))) == {
        NGINX, ("nginx", "proxy", "behind"), SHOP_BEHIND}
    assert set(servers(doctor(rig, "--port", 443, "--role", "nginx=app"))) == {
        ("nginx", "app", "edge")}


def test_an_app_in_a_container(rig):
    container = Container(rig)
    [pid] = rig.shop(listen="0.0.0.0:8080", prefix=container.prefix).children()
    connected_nginx(rig, f"{container.ip}:8080")

    assert SHOP_BEHIND in servers(doctor(rig, "--port", 443))
    [problem] = doctor(rig, "--port", 8080, status=1)["problems"]
    assert problem["code"] == "no_listener" and "--pid" in problem["text"]
    for flags in (("--pid", pid), ("--port", 8080, "--netns", container.netns)):
        assert set(servers(doctor(rig, *flags))) == {("shop", "app", "edge")}


def test_waiting_connections_and_their_ages(rig):
    nginx = rig.nginx("return 200;", listen=80)
    with Connection(80) as kept, Connection(80) as idle:
        assert kept.post().status == idle.post().status == 200
        with nginx.paused():
            started = time.monotonic()
            with Connection(80) as queued:
                kept.send(request(body="a"))
                time.sleep(1.1)
                queued.send(b"POST")
                report = doctor(rig, "--port", 80, status=1)
                elapsed_ms = (time.monotonic() - started) * 1000
                text = rig.hooklag("doctor", "--port", 80).stdout

    assert {(each["peer"], each["state"], each["unread_bytes"]) for each in report["waiting"]} == {
        (queued.peer, "not_accepted", 4), (kept.peer, "unread", len(request(body="a")))}
    assert all(1050 <= each["age_ms"] <= elapsed_ms + 20 for each in report["waiting"])
    assert codes(report["problems"]) == ["waiting"] and queued.peer in text


def test_a_full_queue_behind_the_proxy(rig):
    path = rig.dir / "full.sock"
    with socket.socket(socket.AF_UNIX) as app:
        app.bind(str(path))
        app.listen(0)
        rig.nginx(f"proxy_pass http://unix:{path};")
        with Connection() as sender:
            sender.send(request())
            wait_for(lambda: rig.run("ss", "-Hxl", "src", path).stdout.split()[2] == "1", "nginx")
            report = doctor(rig, "--port", 443, status=1)
    assert codes(report["problems"]) == ["backlog_full"]
    assert report["listeners"][1] | {"pid": os.getpid(), "queued": 1} == report["listeners"][1]


def test_a_listener_behind_many_descriptors_with_a_hostile_name(rig):
    script = ("import os, socket, time; [os.dup(0) for _ in range(500)];"
              "open('/proc/self/comm', 'wb').write(b'a) \\x1b[2J\\xff\"');"
              "s = socket.create_server(('127.0.0.1', 8080)); time.sleep(60)")
    server = rig.spawn(sys.executable, "-c", script).wait_listening(8080)
    [found] = doctor(rig, "--port", 8080)["processes"]
    assert (found["name"], found["pids"]) == ('a) \x1b[2J\ufffd"', [server.pid])
    assert "\x1b" not in rig.hooklag("doctor", "--port", 8080, errors="replace").stdout


def test_a_missing_probe_is_a_problem(rig):
    shop = rig.shop()
    report = doctor(rig, "--port", 8080, "--done", f"usdt:{shop.binary}:shop:paid", status=1)
    [problem] = report["problems"]
    assert problem["code"] == "probe_missing" and "shop:done" in problem["text"]
    assert quality(report, "handled_at") == "missing"


@pytest.mark.parametrize("prefix, check, stamp", [(WITHOUT_BTF, "btf", "arrived_at"),
                                                  (WITHOUT_UPROBES, "uprobes", "tls_at")])
def test_a_kernel_that_lacks_something(rig, prefix, check, stamp):
    rig.nginx()
    report = doctor(rig, "--port", 443, prefix=prefix, status=1)
    assert codes(report["problems"]) == [check] and not report["checks"][check]
    assert quality(report, stamp) == "missing"


def test_a_running_trace_does_not_change_what_is_found(rig):
    flags = ("--port", 443, "--entry", rig.shop().entry)
    rig.nginx()
    before = doctor(rig, *flags)
    rig.trace(*flags)
    assert doctor(rig, *flags) == before
