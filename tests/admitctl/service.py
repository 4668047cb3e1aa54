"""A stand-in for a Kubernetes Service, which has no kube-proxy here."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from harness.process import LOOPBACK


class Service(socketserver.ThreadingTCPServer):
    """Sends new connections to the port `endpoint`. Open ones stay where they are."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, endpoint: int) -> None:
        super().__init__((LOOPBACK, 0), _Relay)
        self.endpoint = endpoint
        self.url = f"https://{LOOPBACK}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Relay(socketserver.BaseRequestHandler):
    server: Service

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.endpoint)) as pod:
            peers = {self.request: pod, pod: self.request}
            for peer in peers:
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select(list(peers), [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    peers[source].sendall(data)
