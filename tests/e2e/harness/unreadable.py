"""Servers whose bytes hooklag cannot read. Tomcat, with TLS of its own, is in stacks.py."""
from .files import RECEIVERS
from .stacks import address


def scgi(rig, listen, workers=4):
    return rig.spawn("/usr/bin/python3", RECEIVERS / "scgi_shop.py", listen,
                     workers).wait_listening(listen)


def scgi_pass(listen):
    """nginx's directives for that receiver."""
    return f"include /etc/nginx/scgi_params; scgi_pass {address(listen, 'unix:')};"


def gnutls(rig, port=443):
    """It answers every request with a page about the TLS session, and closes."""
    return rig.spawn("gnutls-serv", "--http", "--port", port, "--x509certfile", rig.files.cert,
                     "--x509keyfile", rig.files.key).wait_listening(port)


def jdk_https(rig, *ports):
    keys = rig.dir / "keys.p12"
    rig.run("openssl", "pkcs12", "-export", "-in", rig.files.cert, "-inkey", rig.files.key,
            "-out", keys, "-passout", "pass:sample")
    return rig.spawn("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                     RECEIVERS / "OwnTls.java", keys, "sample", *ports).wait_listening(ports[-1])
