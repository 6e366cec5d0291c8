"""An RFC 3161 authority: `openssl ts` under a throwaway root, behind a loopback HTTP server."""

import subprocess

from mock_server import Response

CONFIG = """
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[stamping]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
certs = root.pem
"""


class TimeAuthority:
    def __init__(self, folder, server):
        folder.mkdir()
        self.folder, self.root = folder, folder / "root.pem"
        (folder / "openssl.cnf").write_text(CONFIG)
        new = "req -x509 -config openssl.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        self.openssl(f"{new} -extensions root -subj /CN=Root -keyout root.key -out root.pem")
        self.openssl(
            f"{new} -extensions stamping -subj /CN=Clock -keyout tsa.key -out tsa.pem -CA root.pem -CAkey root.key"
        )
        server.routes["/tsa"] = self.answer
        self.url = server.url.removesuffix("/v1") + "/tsa"

    def openssl(self, words, *more):
        return subprocess.run(
            ["openssl", *words.split(), *more], cwd=self.folder, check=True, capture_output=True
        ).stdout

    def answer(self, seen):
        (self.folder / "query.tsq").write_bytes(seen.body)
        return Response(body=self.openssl("ts -reply -config openssl.cnf -queryfile query.tsq"))
