"""The static program in a root with nothing else, or with only the files of another host."""
import json
import re
from pathlib import Path

import pytest
from harness import HOOKLAG, ROOT, post, wait_for
from harness.dns import NameServer
from harness.empty_root import EmptyRoot
from timeservers import Scripted

RECORDS = ROOT / "tests/released/0.1.0/records.db"
BILLS = ROOT / "tests/cases/bills"
HOSTS = "127.0.0.1 shop.test other.test\n"
URL = "https://shop.test/"
EXPORT = "export", "--otlp", URL, "/records.db"
# Each needs a library of the host, and none names the service `dns`.
NSSWITCH = ("passwd: compat sss systemd\n"
            "hosts: mdns4_minimal [NOTFOUND=return] resolve [!UNAVAIL=return] myhostname\n")
FIPS_ONLY = """openssl_conf = start
[start]
providers = providers
alg_section = algorithms
[providers]
fips = fips
[fips]
activate = 1
[algorithms]
default_properties = fips=yes
"""


@pytest.fixture
def root(rig):
    made = EmptyRoot(rig)
    made.add("/records.db", RECORDS)
    return made


@pytest.fixture
def cert(rig):
    """Serves HTTPS as shop.test, and gives the certificate, which is its own authority.

    Like a proxy that refuses a request, it answers before it has read the body.
    """
    path, key = rig.dir / "shop.pem", rig.dir / "shop.key"
    rig.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=shop.test", "-addext", "subjectAltName=DNS:shop.test",
            "-keyout", key, "-out", path)
    rig.nginx("return 200 '{}';", listen="443 ssl http2",
              server=f"ssl_certificate {path}; ssl_certificate_key {key};")
    return path


def probe(root, url=URL, *flags, **named):
    done = root.run("probe", "--json", *flags, url, **named)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def assert_reaches(root, **named):
    result = probe(root, **named)
    assert (result["status"], result["chain_ok"]) == (200, True), result
    exported = root.run(*EXPORT, **named)
    assert exported.returncode == 0, exported.stderr


def ask_time(root, server, name, **named):
    return root.run("clock", "--json", "--ntp", server.address.replace("127.0.0.1", name), **named)


def assert_resolves(root, **named):
    assert_reaches(root, **named)
    with Scripted() as server:
        done = ask_time(root, server, "shop.test", **named)
    assert abs(json.loads(done.stdout)["offset_ms"]) < 1000 and server.requests


def test_commands_that_read_files_print_what_the_dynamic_program_does(rig, root):
    event_id = next(filter(None, (json.loads(line).get("event_id") for line in
                                  RECORDS.with_suffix(".jsonl").read_text().splitlines())))
    bills = [root.add(each.name, each) for each in BILLS.iterdir()
             if each.name not in ("orders.csv", ".gitattributes")]
    for command in [
        ["--help"], ["rules"], ["report", "records.db"], ["diagnose", "records.db"],
        ["report", "--by", "hour", "--zone", "+08:00", "records.db"],
        ["show", event_id, "records.db"], ["export", "--csv", "records.db"],
        *(["reconcile", "--deliveries", bill, "--zone", "+08:00", "records.db"] for bill in bills),
    ]:
        inside = root.run(*command)
        outside = rig.run(HOOKLAG, *command, cwd=root.dir, check=False)
        assert inside.stdout and inside.returncode in (0, 1), inside
        assert (inside.stdout, inside.stderr) == (outside.stdout, outside.stderr)
    assert root.run("purge", "--event", event_id, "records.db").returncode == 0
    assert event_id.encode() not in (root.dir / "records.db").read_bytes()


def test_the_dynamic_program_cannot_start_there(rig, root):
    root.add("/hooklag", ROOT / "build/hooklag")
    assert root.run("--version").returncode == 127


def test_a_pipe_needs_a_folder_and_says_so(root):
    records = RECORDS.with_suffix(".jsonl").read_text()
    assert "set TMPDIR" in root.run("report", "-", input=records).stderr
    assert root.run("report", "-", input=records, env={"TMPDIR": "/"}).returncode == 0


@pytest.mark.static
def test_a_zone_works_or_says_what_is_missing(root):
    report = "report", "--by", "hour", "records.db", "--zone"
    refused = root.run(*report, "Asia/Manila")
    assert refused.returncode == 2 and "install tzdata" in refused.stderr
    root.add("/usr/share/zoneinfo/Asia/Manila", Path("/usr/share/zoneinfo/Asia/Manila"))
    by_name = root.run(*report, "Asia/Manila").stdout
    assert by_name == root.run(*report, "+08:00").stdout != root.run(*report, "UTC").stdout


@pytest.mark.static
def test_names_come_from_the_hosts_file(root, cert):
    root.add("/etc/ssl/certs/ca-certificates.crt", cert)
    root.add("/etc/hosts", HOSTS)
    assert_resolves(root)


@pytest.mark.static
def test_a_foreign_host_s_dns_is_asked_and_none_of_its_libraries_is_loaded(rig, root, cert):
    root.add("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", cert)
    root.add("/etc/nsswitch.conf", NSSWITCH)
    root.add("/usr/lib/ssl/openssl.cnf", FIPS_ONLY)
    log = rig.dir / "calls"
    with NameServer({"shop.test": "127.0.0.1"}) as dns:
        root.add("/etc/resolv.conf", f"nameserver {dns.host}\noptions edns0 trust-ad\nsearch .\n")
        assert_resolves(root, prefix=["strace", "-f", "-A", "-o", log, "-e", "trace=%file"])
        unknown = probe(root, "https://absent.test/")
    assert (unknown["problem"], unknown["error"]) == ("dns", "the name did not resolve")
    assert dns.asked == {"shop.test", "absent.test"}
    runs = [after.split("execve(")[0] for after in log.read_text().split('execve("/hooklag"')[1:]]
    assert len(runs) == 3 and all("/etc/resolv.conf" in calls for calls in runs)
    assert not re.findall(r".*(?:\.so\b|gconv|openssl\.cnf).*", "".join(runs))


def test_a_root_with_no_name_server_is_named(root):
    assert "no /etc/resolv.conf" in probe(root, "http://shop.test/")["error"]
    assert "no /etc/resolv.conf" in root.run("clock", "--ntp", "shop.test").stderr


@pytest.mark.parametrize("path", [
    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
    "/etc/ssl/certs/{hash}.0"])
def test_each_distribution_s_authorities_are_found(rig, root, cert, path):
    root.add("/etc/hosts", HOSTS)
    digest = rig.run("openssl", "x509", "-noout", "-subject_hash", "-in", cert).stdout.strip()
    root.add(path.format(hash=digest), cert)
    assert_reaches(root)


@pytest.mark.static
def test_a_certificate_is_refused_for_another_authority_or_another_name(rig, root, cert):
    root.add("/etc/hosts", HOSTS)
    root.add("/etc/ssl/cert.pem", rig.files.cert)
    trusting = {"SSL_CERT_FILE": root.add("/shop.pem", cert)}
    for url, env in (URL, None), ("https://other.test/", trusting):
        result = probe(root, url, env=env)
        assert (result["problem"], result["chain_ok"], result["status"]) == ("chain", False, None)
        refused = root.run("export", "--otlp", url, "/records.db", env=env)
        assert refused.returncode == 2 and "certificate" in refused.stderr
    assert_reaches(root, env=trusting)
    assert probe(root, URL, "--method", "POST", env=trusting)["status"] == 200


@pytest.mark.static
def test_with_no_authorities_the_server_is_not_blamed(root, cert):
    root.add("/etc/hosts", HOSTS)
    # As when only this folder of a Debian host is mounted into a container.
    (root.dir / "etc/ssl/certs").mkdir(parents=True)
    (root.dir / "etc/ssl/certs/0123abcd.0").symlink_to("/usr/share/ca-certificates/absent.crt")
    for command in ("probe", "--json", URL), EXPORT:
        done = root.run(*command)
        assert (done.returncode, done.stdout) == (2, "")
        assert "this host has no certificate authorities" in done.stderr
        mistyped = root.run(*command, env={"SSL_CERT_FILE": "/absent.pem"})
        assert mistyped.returncode == 2 and "/absent.pem" in mistyped.stderr
        assert root.run(*command, "--cacert", root.add("/shop.pem", cert)).returncode == 0


@pytest.mark.static
def test_a_trace_needs_only_proc_and_sys(rig, root):
    shop = rig.shop()
    rig.nginx()
    root.add("/etc/hosts", HOSTS)
    with Scripted() as server:
        tracer = root.trace("--port", 443, "--db", "/new.db", "--user", "4242:4343",
                            "--metrics", "127.0.0.1:9464",
                            "--ntp", server.address.replace("127.0.0.1", "shop.test"))
        wait_for(lambda: any(each["offset_source"] for each in tracer.records("clock")), "the time")
    post(body=b"notify_id=%D6%A7%B8%B6&notify_type=t&sign_type=RSA2&charset=gbk"
              b"&gmt_payment=2026-03-01+09%3A30%3A00")
    status = Path(f"/proc/{tracer.pid}/status").read_text()
    assert all(line in status for line in ("Uid:\t4242\t", "Gid:\t4343\t", "Seccomp:\t2"))
    assert post("/metrics", b"", port=9464, method="GET").status == 200
    [record] = tracer.finish(1)
    assert (record["event_id"], record["link"]) == ("支付", "exact") and len(shop.served()) == 1
    assert record["paid_at"].startswith("2026-03-01T01:30:00")
    assert "支付" in root.run("export", "--csv", "/new.db").stdout


@pytest.mark.parametrize("mount, advice", [("/sys", "/proc is mounted"), ("/proc", "mount /sys")])
def test_without_them_trace_and_doctor_say_so(rig, root, mount, advice):
    rig.shop()
    for command in "trace", "doctor":
        done = root.run(command, "--port", 8080, mounts=[mount])
        assert done.returncode and advice in done.stdout + done.stderr, done


@pytest.mark.long
def test_a_user_s_name_comes_from_the_password_file(rig, root):
    rig.shop()
    root.add("/etc/nsswitch.conf", NSSWITCH)
    root.add("/etc/passwd", "hooklag:x:4242:4242::/:/sbin/nologin\n")
    tracer = root.trace("--port", 8080, "--user", "hooklag")
    assert "Uid:\t4242\t" in Path(f"/proc/{tracer.pid}/status").read_text()
    tracer.finish()
