"""The provider's side: an HTTP/1 client that sends exactly the bytes it is given, when told."""
import itertools
import socket
import ssl
import struct
import time
from typing import NamedTuple

from .process import TIMEOUT_S

BODY = object()  # stands for a small JSON body that differs from every other
TLS_PORTS = (443, 8443)
_serials = itertools.count(1)


class Response(NamedTuple):
    status: int
    headers: dict  # with lower-case names
    body: bytes


def chunked(*pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*pieces, b""))


def request(target="/callback", body=BODY, headers=None, method="POST", version="1.1"):
    """A request's bytes. A header given as None is left out."""
    if body is BODY:
        body = '{"serial": %d}' % next(_serials)
    if isinstance(body, str):
        body = body.encode()
    fields = {"Host": "localhost", "Content-Type": "application/json", **(headers or {})}
    if "Transfer-Encoding" not in fields and (body or method != "GET"):
        fields.setdefault("Content-Length", len(body))
    lines = [f"{name}: {value}\r\n" for name, value in fields.items() if value is not None]
    return f"{method} {target} HTTP/{version}\r\n{''.join(lines)}\r\n".encode() + body


def tls_context(version=None, alpn=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if version:
        context.minimum_version = context.maximum_version = version
    if alpn:
        context.set_alpn_protocols([alpn])
    return context


class Connection:
    """Connects at once. `tls` is true by default on ports 443 and 8443.

    For TLS in steps, pass tls=False and call handshake(). `prepared` is a socket to connect.
    """

    def __init__(self, port=443, host="127.0.0.1", tls=None, source=None, prepared=None):
        self.tls = None
        if prepared:
            prepared.settimeout(TIMEOUT_S)
            prepared.connect((host, port))
        self.socket = prepared or socket.create_connection((host, port), TIMEOUT_S,
                                                           source and (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ip, own_port = self.socket.getsockname()[:2]
        self.peer = f"[{ip}]:{own_port}" if ":" in ip else f"{ip}:{own_port}"  # as in a record
        self.unread = b""
        if port in TLS_PORTS if tls is None else tls:
            self.handshake()

    def handshake(self, pause_s=0, context=None):
        """Shakes hands, holding back the flight that follows the ClientHello for `pause_s`."""
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = (context or tls_context()).wrap_bio(self.incoming, self.outgoing,
                                                       server_hostname="localhost")
        self.pauses_s = [0, pause_s]
        self._drive(self.tls.do_handshake)
        return self

    def _flush(self):
        if self.outgoing.pending:
            if self.pauses_s:
                time.sleep(self.pauses_s.pop(0))
            self._send_records(self.outgoing.read())

    def _send_records(self, data):
        self.socket.sendall(data)

    def _drive(self, step, *arguments):
        while True:
            try:
                result = step(*arguments)
            except ssl.SSLWantReadError:
                self._flush()
                if not (data := self.socket.recv(65536)):
                    raise ssl.SSLZeroReturnError("the server closed the connection") from None
                self.incoming.write(data)
            except ssl.SSLCertVerificationError:
                self._flush()  # the alert
                raise
            else:
                self._flush()
                return result

    def send(self, data):
        if self.tls:
            self._drive(self.tls.write, data)
        else:
            self.socket.sendall(data)

    def recv(self):
        """The next bytes, or none once the server has closed."""
        try:
            return self._drive(self.tls.read, 65536) if self.tls else self.socket.recv(65536)
        except ssl.SSLZeroReturnError:
            return b""

    def _more(self):
        if not (data := self.recv()):
            raise ConnectionError("the server closed the connection")
        self.unread += data

    def _take(self, size):
        while len(self.unread) < size:
            self._more()
        taken, self.unread = self.unread[:size], self.unread[size:]
        return taken

    def _line(self):
        while b"\r\n" not in self.unread:
            self._more()
        return self._take(self.unread.index(b"\r\n") + 2)[:-2].decode("latin-1")

    def _body(self, headers):
        if "content-length" in headers:
            return self._take(int(headers["content-length"]))
        if headers.get("transfer-encoding") != "chunked":
            return self._take(len(self.unread)) + b"".join(iter(self.recv, b""))
        body = b""
        while size := int(self._line(), 16):
            body += self._take(size + 2)[:-2]
        self._line()
        return body

    def response(self, head_only=False):
        """Reads one response, which may be an interim one."""
        status = int(self._line().split()[1])
        fields = (line.partition(":") for line in iter(self._line, ""))
        headers = {name.lower(): value.strip() for name, _, value in fields}
        empty = head_only or status < 200 or status in (204, 304)
        return Response(status, headers, b"" if empty else self._body(headers))

    def post(self, *arguments, **named):
        """Sends request(...) and returns its response."""
        self.send(request(*arguments, **named))
        return self.response(head_only=named.get("method") == "HEAD")

    def reset(self):
        """Closes with an RST."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Piecemeal(Connection):
    """Sends each TLS flight in two pieces, as a path does with a post-quantum ClientHello."""

    def _send_records(self, data):
        self.socket.sendall(data[:len(data) // 2])
        time.sleep(0.01)
        self.socket.sendall(data[len(data) // 2:])


def post(*arguments, port=443, host="127.0.0.1", tls=None, **named):
    """Sends request(...) on a connection of its own and returns the response."""
    with Connection(port, host, tls) as connection:
        return connection.post(*arguments, **named)
