"""TLS handshakes that the provider cannot finish, while the shop's browsers can."""
import ssl
from pathlib import Path

from harness import stacks
from harness.sender import tls_context

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from ..scene import COUNT

UNTRUSTED = {"advice": ["intermediate"], "never": ["the server gave up"], "required": True}
NO_CIPHER = {"evidence": ["the server gave up", "handshake.failure"], "advice": ["cipher"],
             "never": ["the sender gave up"], "required": True}


def issue(rig, name, issuer=None):
    """Makes NAME.key, and returns the path of its certificate."""
    stem = rig.dir / name
    signing = ["-CA", issuer, "-CAkey", issuer.with_suffix(".key")] if issuer else []
    rig.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}",
            "-keyout", f"{stem}.key", "-out", f"{stem}.pem", *signing)
    return Path(f"{stem}.pem")


def deliver_with(scene, context):
    """Every handshake must fail under the fault, and none in the control."""
    def send(connection, data):
        connection.handshake(context=context).send(data)
        return connection.response().status

    def attempt():
        try:
            return scene.deliver(stripe(), send)
        except ssl.SSLError:
            return None
    assert scene.spread(attempt) == [scene.fault(None, 200)] * COUNT


def serve_a_chain(scene, version):
    rig = scene.rig
    root = issue(rig, "root")
    intermediate = issue(rig, "intermediate", root)
    leaf = issue(rig, "localhost", intermediate)
    chain = rig.write("chain.pem", leaf.read_text() + scene.fault("", intermediate.read_text()))
    sites.serve(rig, sites.nginx, stacks.php_fpm,
                server=f"ssl_certificate {chain}; ssl_certificate_key {leaf.with_suffix('.key')};")
    scene.trace()
    verifying = ssl.create_default_context(cafile=root)
    verifying.maximum_version = version
    deliver_with(scene, verifying)


@incident("tls_failing", evidence=["the sender gave up", "unknown.ca"], **UNTRUSTED, quick=True)
def missing_intermediate(scene):
    """nginx sends its certificate without the intermediate one. The provider speaks TLS 1.2."""
    serve_a_chain(scene, ssl.TLSVersion.TLSv1_2)


@incident("tls_failing", evidence=["the sender gave up"], **UNTRUSTED)
def missing_intermediate_under_tls_1_3(scene):
    """The same under TLS 1.3, which may encrypt the alert."""
    serve_a_chain(scene, ssl.TLSVersion.TLSv1_3)


def offer_one_cipher(scene, proxy, app):
    """The servers' certificate has an ECDSA key, which no RSA suite can use."""
    sites.serve(scene.rig, proxy, app)
    scene.trace()
    context = tls_context(ssl.TLSVersion.TLSv1_2)
    context.set_ciphers(f"ECDHE-{scene.fault('RSA', 'ECDSA')}-AES128-GCM-SHA256")
    deliver_with(scene, context)


@incident("tls_failing", **NO_CIPHER)
def no_shared_cipher(scene):
    """The provider offers only a cipher that HAProxy cannot use."""
    offer_one_cipher(scene, sites.haproxy, stacks.go)


@incident("tls_failing", **NO_CIPHER)
def no_shared_cipher_with_caddy(scene):
    """The same with Caddy, whose TLS is Go's."""
    offer_one_cipher(scene, sites.caddy, stacks.go)


@incident("tls_slow", delay_ms=800)
def slow_handshake(scene):
    """The provider takes 800 ms over its side of the handshake."""
    def send(connection, data):
        connection.handshake(pause_s=scene.fault(0.8, 0)).send(data)
        return connection.response().status

    sites.serve(scene.rig, sites.haproxy, stacks.node)
    scene.trace()
    scene.deliver_many(stripe, send=send)
