"""TLS for servers on loopback."""

import ipaddress
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificate(folder, host="127.0.0.1"):
    """For that address only, and signed by itself. The file holds its key too."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    address = x509.IPAddress(ipaddress.ip_address(host))
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        )
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, folder / "both.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@contextmanager
def front(url, certificate):
    """Gives an https URL that passes each request on to the plain server at `url`.

    It keeps its connections open, as AWS does. moto closes each after one reply, so a client would
    pay for a handshake with every request.
    """
    context, behind = server_context(certificate), urlsplit(url)

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(behind.hostname, behind.port)) as inner:
                inner.request(self.command, self.path, body, dict(self.headers))
                reply = inner.getresponse()
                data = reply.read()
            self.send_response_only(reply.status)
            headers = {"Content-Length": len(data)} | dict(reply.getheaders())
            for name in headers.keys() - {"Connection", "Transfer-Encoding"}:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(data)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay

        def handle(self):
            with suppress(OSError):
                super().handle()

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
