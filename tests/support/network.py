"""A company's network on loopback: proxies that want a password, and a private certificate in front of other servers.

Its hosts have names that only the proxies know, so a request that passes them over gets nowhere.
"""

import base64
import contextlib
import datetime
import ipaddress
import select
import socket
import socketserver
import ssl
import threading
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

USER, PASSWORD = "pat", "c0rp/p@ss-w0rd"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
DOMAIN = "company.test"
PEM = serialization.Encoding.PEM


class Company:
    def __init__(self, folder):
        self.root = folder / "root.pem"
        self.carried = []  # the kind of proxy and the host, for each connection
        self._ports = {}  # by the host and port that a proxy is asked for
        self._servers = []
        self._tls = _issue(self.root, folder / "leaf.pem")
        self.http = f"127.0.0.1:{self._listen(self._http_proxy)}"
        self.socks = f"127.0.0.1:{self._listen(self._socks_proxy)}"

    def publish(self, name, url):
        """The https address at which the proxies find a plain loopback server."""
        self._ports[f"{name}.{DOMAIN}", 443] = urlsplit(self.behind_tls(url)).port
        return f"https://{name}.{DOMAIN}"

    def publish_plain(self, name, url):
        self._ports[f"{name}.{DOMAIN}", 80] = urlsplit(url).port
        return f"http://{name}.{DOMAIN}:80"

    def behind_tls(self, url):
        def front(client):
            with self._tls.wrap_socket(client, server_side=True) as secured:
                _relay(secured, urlsplit(url).port)

        return f"https://127.0.0.1:{self._listen(front)}"

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _listen(self, serve):
        def handle(client, *_):
            with contextlib.suppress(OSError):
                serve(client)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self._servers.append(server)
        return server.server_address[1]

    def _http_proxy(self, client):
        head = client.recv(65536).decode("latin-1")
        if not head.startswith("CONNECT "):
            client.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            return
        if f"Basic {BASIC}\r\n" not in head:
            client.sendall(b'HTTP/1.1 407 Log in\r\nProxy-Authenticate: Basic realm="x"\r\nContent-Length: 0\r\n\r\n')
            self._http_proxy(client)
            return
        host, _, port = head.split()[1].rpartition(":")
        self._carry(client, "http", host, int(port), b"HTTP/1.1 200 OK\r\n\r\n")

    def _socks_proxy(self, client):
        client.recv(257)
        client.sendall(b"\5\2")
        if client.recv(513) != b"\1%c%b%c%b" % (len(USER), USER.encode(), len(PASSWORD), PASSWORD.encode()):
            client.sendall(b"\1\1")
            return
        client.sendall(b"\1\0")
        asked = client.recv(262)
        host = asked[5:-2].decode() if asked[3] == 3 else str(ipaddress.ip_address(asked[4:-2]))
        self._carry(client, "socks", host, int.from_bytes(asked[-2:]), b"\5\0\0\1" + bytes(6))

    def _carry(self, client, kind, host, port, agreement):
        self.carried.append((kind, host))
        if (host, port) in self._ports:
            client.sendall(agreement)
            _relay(client, self._ports[host, port])


def _relay(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                (server if ready is client else client).sendall(data)


def _issue(root_path, leaf_path):
    now, hour = datetime.datetime.now(datetime.UTC), datetime.timedelta(hours=1)
    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Company root", DOMAIN))
    root = x509.CertificateBuilder(issuer, issuer, root_key.public_key(), 1, now - hour, now + hour)
    root = root.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    names = [x509.DNSName(f"*.{DOMAIN}"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    leaf = x509.CertificateBuilder(issuer, subject, key.public_key(), 2, now - hour, now + hour)
    leaf = leaf.add_extension(x509.SubjectAlternativeName(names), critical=False)
    root_path.write_bytes(root.sign(root_key, hashes.SHA256()).public_bytes(PEM))
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    leaf_path.write_bytes(leaf.sign(root_key, hashes.SHA256()).public_bytes(PEM) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(leaf_path)
    return tls
