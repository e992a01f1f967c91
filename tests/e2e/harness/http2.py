"""A sender that multiplexes requests on one HTTP/2 connection."""
import json

import h2.connection
import h2.events

from .sender import Connection, tls_context


class Http2Connection(Connection):
    def __init__(self, port=443):
        super().__init__(port, tls=False)
        self.handshake(context=tls_context(alpn="h2"))
        assert self.tls.selected_alpn_protocol() == "h2"
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.statuses, self.ended = {}, set()

    def _send_frames(self):
        if frames := self.h2.data_to_send():
            self.send(frames)

    def open(self, target):
        """Sends a request's headers. Returns its stream."""
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, {":method": "POST", ":scheme": "https", ":path": target,
                                      ":authority": "localhost",
                                      "content-type": "application/json"}.items())
        self._send_frames()
        return stream

    def end(self, stream):
        """Sends its body, whose "id" is evt_STREAM. Returns the stream."""
        self.h2.send_data(stream, json.dumps({"id": f"evt_{stream}"}).encode(), end_stream=True)
        self._send_frames()
        return stream

    def start(self, target):
        return self.end(self.open(target))

    def post(self, target, body=b"{}", headers=None, method="POST"):
        """Sends a whole request, and returns its status."""
        stream = self.h2.get_next_available_stream_id()
        fields = {":method": method, ":scheme": "https", ":path": target,
                  ":authority": "localhost", **(headers or {})}
        self.h2.send_headers(stream, [(name, str(value)) for name, value in fields.items()],
                             end_stream=not body)
        if body:
            self.h2.send_data(stream, body, end_stream=True)
        self._send_frames()
        return self.status(stream)

    def cancel(self, stream):
        self.h2.reset_stream(stream)
        self._send_frames()

    def status(self, stream):
        """Reads until this stream's response has ended."""
        while stream not in self.ended:
            data = self.recv()
            assert data, "the server closed the connection"
            for event in self.h2.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    self.statuses[event.stream_id] = int(dict(event.headers)[b":status"])
                elif isinstance(event, h2.events.StreamEnded):
                    self.ended.add(event.stream_id)
            self._send_frames()
        return self.statuses[stream]
