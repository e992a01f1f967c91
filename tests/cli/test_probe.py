"""`hooklag probe` against servers on loopback."""
import contextlib
import http.server
import json
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import urllib.request

import pytest
from recordings import HOOKLAG

PHASES = ("dns_ms", "tcp_ms", "tls_ms", "wait_ms")
ANSWERS = {
    "/page": (200, {}, b"<!DOCTYPE html><title>Just a moment...</title>"),
    "/header": (202, {"x-amzn-waf-action": "challenge"}, b""),
    "/api": (200, {}, b'{"captcha": false}'),
    "/large": (200, {}, b"x" * 300_000),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.methods.append(self.command)
        time.sleep(0.4 * (self.path == "/slow"))
        status, headers, body = ANSWERS.get(self.path, (200, {}, b"ok"))
        self.send_response(int(self.path[1:]) if self.path[1:].isdigit() else status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    def get_request(self):
        connection, peer = super().get_request()
        time.sleep(self.pause_s)
        return self.tls.wrap_socket(connection, True) if self.tls else connection, peer


@contextlib.contextmanager
def serving(chain=None, pause_s=0):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.tls, server.pause_s, server.methods = None, pause_s, []
        server.address = f"127.0.0.1:{server.server_port}"
        if chain:
            server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.tls.load_cert_chain(chain, chain.with_name("leaf.key"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    """root signs middle, which signs leaf; full.pem is the chain that a server should send."""
    folder = tmp_path_factory.mktemp("pki")
    for name, signer in ("root", None), ("middle", "root"), ("leaf", "middle"):
        signing = f"-CA {signer}.pem -CAkey {signer}.key" if signer else ""
        subprocess.run(f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                       f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:shop.test "
                       f"-keyout {name}.key -out {name}.pem {signing}".split(),
                       cwd=folder, check=True, capture_output=True)
    (folder / "full.pem").write_text("".join((folder / f"{name}.pem").read_text()
                                             for name in ("leaf", "middle")))
    return folder


def run(*arguments, env=None):
    return subprocess.run([HOOKLAG, "probe", *map(str, arguments)], capture_output=True,
                          text=True, timeout=20, env=env)


def probe(*arguments, env=None):
    done = run("--json", *arguments, env=env)
    [result] = map(json.loads, done.stdout.splitlines())
    assert done.returncode == (result["problem"] is not None) == (result["error"] is not None)
    return result


@pytest.mark.parametrize("path, pause_s, phase", [("/slow", 0, "wait_ms"), ("/", 0.4, "tls_ms")])
def test_a_delay_shows_in_its_own_phase(pki, path, pause_s, phase):
    with serving(pki / "full.pem", pause_s) as server:
        result = probe("--cacert", pki / "root.pem", f"https://{server.address}{path}")
    assert (result["status"], result["chain_ok"], result["error"]) == (200, True, None)
    assert result["address"] == server.address
    assert max(PHASES, key=result.get) == phase and result[phase] > 300
    assert sum(result[each] for each in PHASES) <= result["total_ms"] + 0.01


@pytest.mark.parametrize("chain, trusted, name, words", [
    ("leaf.pem", True, "shop.test", "incomplete"),
    ("full.pem", False, "shop.test", "not trusted"),
    ("full.pem", True, "other.test", "other.test"),
])
def test_a_bad_chain_is_named_and_gets_no_request(pki, chain, trusted, name, words):
    with serving(pki / chain) as server:
        result = probe(*["--cacert", pki / "root.pem"] * trusted, "--connect-to", server.address,
                       f"https://{name}/")
    assert (result["chain_ok"], result["problem"], result["status"]) == (False, "chain", None)
    assert words in result["error"] and result["tcp_ms"] is not None
    assert not server.methods


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"])
def test_the_environment_names_authorities(pki, tmp_path, variable):
    shutil.copy(pki / "root.pem", tmp_path)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    env = {variable: f"/absent:{tmp_path}" if variable == "SSL_CERT_DIR" else pki / "root.pem"}
    with serving(pki / "full.pem") as server:
        url = f"https://{server.address}/"
        assert probe(url, env=env)["chain_ok"]
        assert probe("--cacert", "/etc/ssl/certs/ca-certificates.crt", url,
                     env=env)["problem"] == "chain"


def test_parsing_the_authorities_is_no_part_of_the_try(pki, tmp_path):
    (tmp_path / "many.pem").write_text((pki / "root.pem").read_text() * 2000)
    with serving(pki / "full.pem") as server:
        started_s = time.monotonic()
        result = probe("--cacert", tmp_path / "many.pem", f"https://{server.address}/")
        run_ms = (time.monotonic() - started_s) * 1000
    assert result["chain_ok"] and result["total_ms"] < run_ms / 2


@pytest.mark.parametrize("path, problem", [
    ("/403", "blocked"), ("/429", "rate_limited"), ("/502", "server_error"),
    ("/page", "challenge"), ("/header", "challenge"),
    ("/405", None), ("/301", None), ("/api", None), ("/large", None),
])
def test_answers(path, problem):
    with serving() as server:
        result = probe(f"http://{server.address}{path}")
    assert result["problem"] == problem
    assert result["status"] == (ANSWERS[path][0] if path in ANSWERS else int(path[1:]))
    assert result["tls_ms"] is None and result["chain_ok"] is None


def test_refusal_and_timeouts_are_results():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "%s:%d" % silent.getsockname()
        refused = probe(f"http://{address}/")
        silent.listen()
        hung = probe("--timeout", "500ms", f"http://{address}/")
        no_handshake = probe("--timeout", "500ms", f"https://{address}/")
    assert (refused["problem"], refused["address"], refused["tcp_ms"]) == ("connect", address, None)
    assert "refused" in refused["error"]
    assert "answer" in hung["error"] and hung["wait_ms"] is None and hung["total_ms"] >= 490
    assert "handshake" in no_handshake["error"] and no_handshake["chain_ok"] is None


def test_count_interval_and_method():
    with serving() as server:
        started = time.monotonic()
        done = run("--count", 3, "--interval", "200ms", "--method", "post",
                   f"http://{server.address}/403")
    assert time.monotonic() - started >= 0.4 and server.methods == ["POST"] * 3
    assert done.returncode == 1 and done.stdout.count("check the WAF") == 3
    assert done.stdout.count("STATUS") == 1


def test_metrics_are_served_until_a_signal():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = "%s:%d" % free.getsockname()
    with serving() as server, subprocess.Popen(
            [HOOKLAG, "probe", "--json", "--metrics", address, "--interval", "50ms",
             f"http://{server.address}/?token=hunter2"], stdout=subprocess.PIPE) as process:
        try:
            assert [json.loads(process.stdout.readline())["status"] for _ in "12"] == [200, 200]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(f"http://{address}/metrics").read().decode()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0
    assert "hooklag_probe_" in page and "hunter2" not in page


def test_bad_starts(tmp_path):
    (tmp_path / "junk").write_text("no certificate")
    with serving() as server:
        url = f"https://{server.address}/"
        for arguments, words in [
            ([], "one URL"), ([f"file://{tmp_path}/junk"], "http or https"),
            (["--cacert", tmp_path / "none", url], "cannot read"),
            (["--cacert", tmp_path / "junk", url], "PEM"),
            (["--interval", "0", url], "1ms or more"), (["--method", "DELETE", url], "POST"),
        ]:
            done = run(*arguments)
            assert (done.returncode, done.stdout) == (2, "") and words in done.stderr, done
