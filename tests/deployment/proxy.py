"""A CONNECT proxy on loopback that leads to one port, whatever it is asked for."""

import select
import socket
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.deployment.federation import HOST

LOGIN = "steward:s3cret"


@contextmanager
def proxy_to(port):
    """Yields its HOST:PORT, and the list of targets that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            if self.headers["Proxy-Authorization"] != f"Basic {b64encode(LOGIN.encode()).decode()}":
                return self.send_error(407)
            asked.append(self.path)
            if not self.path.endswith(f":{port}"):
                return self.send_error(403)
            with suppress(OSError), socket.create_connection((HOST, port)) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (end := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[end].sendall(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"{HOST}:{server.server_port}", asked
        server.shutdown()
