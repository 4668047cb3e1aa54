"""A Sigstore of the tests' own: Fulcio, its certificate transparency log and Rekor, as functions.

cosign verifies what this signs, so both are checked against each other.
"""

import base64
import hashlib
import json
import struct
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness import Json

from .cosign import TAGS, public_pem
from .registry import MANIFEST, Image, Registry

ISSUER = "https://token.actions.example.com"
SUBJECT = "https://git.example.com/shop/app/.github/workflows/release.yaml@refs/heads/main"
BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
PAYLOAD = "application/vnd.dev.cosign.simplesigning.v1+json"
SIGNATURE = "dev.cosignproject.cosign/signature"
IN_TOTO = "application/vnd.in-toto+json"
DER, PEM = serialization.Encoding.DER, serialization.Encoding.PEM
NOW = datetime.now(timezone.utc).replace(microsecond=0)
YEAR = timedelta(days=365)

Key = ec.EllipticCurvePrivateKey


def b64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def dsse_message(payload: bytes) -> bytes:
    return f"DSSEv1 {len(IN_TOTO)} {IN_TOTO} {len(payload)} ".encode() + payload


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _sign(key: Key, message: bytes) -> bytes:
    return key.sign(message, ec.ECDSA(hashes.SHA256()))


def _spki(key: Key) -> bytes:
    return key.public_key().public_bytes(DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _canonical(value: Json) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _hash_of(content: bytes) -> Json:
    return {"algorithm": "sha256", "value": _sha256(content).hex()}


def _extension(oid: str, value: bytes) -> x509.UnrecognizedExtension:
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), value)


def _usage(signs_certificates: bool) -> x509.KeyUsage:
    usages = [not signs_certificates, *[False] * 4, signs_certificates, *[False] * 3]
    return x509.KeyUsage(*usages)


@dataclass
class Signing:
    """How one signature is made. By default it was a day ago, so its certificate has expired."""

    subject: str = SUBJECT
    issued: datetime = NOW - timedelta(days=1)
    lifetime: timedelta = timedelta(minutes=10)
    logged: datetime | None = NOW - timedelta(days=1, minutes=-1)
    has_sct: bool = True
    has_certificate: bool = True
    # The entry's time is changed after the log has signed it.
    alters_entry: bool = False
    # The entry is a true one, of other content.
    borrows_entry: bool = False
    key: Key = field(default_factory=_new_key)


class Sigstore:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.fulcio, self.ct_log, self.rekor = _new_key(), _new_key(), _new_key()
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "test-fulcio")])
        builder = self._builder(self._name, self.fulcio, NOW - YEAR, 2 * YEAR)
        builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
        builder = builder.add_extension(_usage(True), critical=True)
        self.root = builder.sign(self.fulcio, hashes.SHA256())
        self.root_pem = self.root.public_bytes(PEM).decode()

    def trusted_root(self) -> Json:
        valid = {"validFor": {"start": (NOW - YEAR).isoformat()}}

        def log(key: Key) -> Json:
            public = {"rawBytes": b64(_spki(key)), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
            return {
                "baseUrl": "https://log.test",
                "hashAlgorithm": "SHA2_256",
                "publicKey": public | valid,
                "logId": {"keyId": b64(_sha256(_spki(key)))},
            }

        chain = {"certificates": [{"rawBytes": b64(self.root.public_bytes(DER))}]}
        return {
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{"uri": "https://ca.test", "certChain": chain} | valid],
            "tlogs": [log(self.rekor)],
            "ctlogs": [log(self.ct_log)],
        }

    def certificate(self, signing: Signing) -> x509.Certificate:
        builder = self._builder(x509.Name([]), signing.key, signing.issued, signing.lifetime)
        names = x509.SubjectAlternativeName([x509.UniformResourceIdentifier(signing.subject)])
        for extension, is_critical in [
            (names, True),
            (_usage(False), True),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (_extension("1.3.6.1.4.1.57264.1.1", ISSUER.encode()), False),
            (_extension("1.3.6.1.4.1.57264.1.5", b"shop/app"), False),
        ]:
            builder = builder.add_extension(extension, is_critical)
        certificate = builder.sign(self.fulcio, hashes.SHA256())
        if not signing.has_sct:
            return certificate
        builder = builder.add_extension(self._sct(certificate), critical=False)
        return builder.sign(self.fulcio, hashes.SHA256())

    def sign(self, image: Image, layout: str, signing: Signing) -> Image:
        certificate = self.certificate(signing)
        pem = certificate.public_bytes(PEM).decode()
        signer = b64((pem if signing.has_certificate else public_pem(signing.key)).encode())
        if layout == TAGS:
            self._push_tag(image, signing, pem, signer)
        else:
            self._push_bundle(image, signing, certificate, signer)
        return image

    def _push_tag(self, image: Image, signing: Signing, pem: str, signer: str) -> None:
        critical = {
            "identity": {"docker-reference": image.by_digest},
            "image": {"docker-manifest-digest": image.digest},
            "type": "cosign container image signature",
        }
        payload = _canonical({"critical": critical, "optional": None})
        signature = b64(_sign(signing.key, payload))
        annotations = {SIGNATURE: signature}
        if signing.has_certificate:
            annotations["dev.sigstore.cosign/certificate"] = pem
        layer = self._registry.put_blob(image.repository, PAYLOAD, payload)
        if signing.borrows_entry:
            payload, signature = b"other", b64(_sign(signing.key, b"other"))
        if signing.logged:
            spec = {
                "data": {"hash": _hash_of(payload)},
                "signature": {"content": signature, "publicKey": {"content": signer}},
            }
            entry, promise = self._log("hashedrekord", spec, signing)
            bundle = {"SignedEntryTimestamp": promise, "Payload": entry}
            annotations["dev.sigstore.cosign/bundle"] = json.dumps(bundle)
        layers = [layer | {"annotations": annotations}]
        self._registry.put_layers(image.repository, f"{image.referrers_tag}.sig", layers)

    def _push_bundle(
        self, image: Image, signing: Signing, certificate: x509.Certificate, signer: str
    ) -> None:
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"digest": {"sha256": image.digest.removeprefix("sha256:")}}],
            "predicateType": "https://sigstore.dev/cosign/sign/v1",
        }
        payload = _canonical(statement)
        signature = b64(_sign(signing.key, dsse_message(payload)))
        signatures = [{"sig": signature}]
        envelope = {"payloadType": IN_TOTO, "payload": b64(payload), "signatures": signatures}
        material: Json = {"publicKey": {"hint": b64(_sha256(_spki(signing.key)))}}
        if signing.has_certificate:
            material = {"certificate": {"rawBytes": b64(certificate.public_bytes(DER))}}
        if signing.borrows_entry:
            payload, signature = b"other", b64(_sign(signing.key, dsse_message(b"other")))
        if signing.logged:
            spec = {
                "envelopeHash": _hash_of(_canonical(envelope)),
                "payloadHash": _hash_of(payload),
                "signatures": [{"signature": signature, "verifier": signer}],
            }
            material["tlogEntries"] = [self._proven_entry(*self._log("dsse", spec, signing))]
        bundle = {"mediaType": BUNDLE, "verificationMaterial": material, "dsseEnvelope": envelope}
        push_bundle(self._registry, image, bundle)

    def _log(self, kind: str, spec: Json, signing: Signing) -> tuple[Json, str]:
        """An entry of Rekor v1, and the log's promise for it."""
        assert signing.logged
        entry: Json = {
            "body": b64(_canonical({"apiVersion": "0.0.1", "kind": kind, "spec": spec})),
            "integratedTime": int(signing.logged.timestamp()),
            "logIndex": 0,
            "logID": _sha256(_spki(self.rekor)).hex(),
        }
        promise = b64(_sign(self.rekor, _canonical(entry)))
        entry["integratedTime"] += signing.alters_entry
        return entry, promise

    def _proven_entry(self, entry: Json, promise: str) -> Json:
        """With the proof that it is the only leaf of a tree."""
        root, log_id = b64(_sha256(b"\0" + base64.b64decode(entry["body"]))), entry["logID"]
        note = f"log.test - 1\n1\n{root}\n"
        signature = b64(bytes.fromhex(log_id[:8]) + _sign(self.rekor, note.encode()))
        checkpoint = {"envelope": f"{note}\n\N{EM DASH} log.test {signature}\n"}
        return {
            "logId": {"keyId": b64(bytes.fromhex(log_id))},
            "kindVersion": {"kind": "dsse", "version": "0.0.1"},
            "integratedTime": str(entry["integratedTime"]),
            "inclusionPromise": {"signedEntryTimestamp": promise},
            "inclusionProof": {"rootHash": root, "treeSize": "1", "checkpoint": checkpoint},
            "canonicalizedBody": entry["body"],
        }

    def _sct(self, certificate: x509.Certificate) -> x509.UnrecognizedExtension:
        """RFC 6962's timestamp, for a certificate that has none yet."""
        time = struct.pack(">Q", int(certificate.not_valid_before_utc.timestamp() * 1000))
        content = certificate.tbs_certificate_bytes
        entry = b"\0\1" + _sha256(_spki(self.fulcio)) + len(content).to_bytes(3, "big") + content
        signature = _sign(self.ct_log, b"\0\0" + time + entry + b"\0\0")
        sct = b"\0" + _sha256(_spki(self.ct_log)) + time + b"\0\0\4\3" + _sized(signature)
        listed = _sized(_sized(sct))
        return _extension("1.3.6.1.4.1.11129.2.4.2", bytes([4, len(listed)]) + listed)

    def _builder(
        self, subject: x509.Name, key: Key, start: datetime, lifetime: timedelta
    ) -> x509.CertificateBuilder:
        serial = x509.random_serial_number()
        return x509.CertificateBuilder(
            self._name, subject, key.public_key(), serial, start, start + lifetime
        )


def _sized(content: bytes) -> bytes:
    return struct.pack(">H", len(content)) + content


def push_bundle(registry: Registry, image: Image, bundle: Json) -> None:
    """Makes it the image's only referrer, under the fallback tag."""
    repository = image.repository
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "artifactType": BUNDLE,
        "config": registry.put_blob(repository, "application/vnd.oci.empty.v1+json", b"{}"),
        "layers": [registry.put_blob(repository, BUNDLE, json.dumps(bundle).encode())],
    }
    referrer = registry.put_manifest(repository, "", manifest) | {"artifactType": BUNDLE}
    registry.put_index(repository, image.referrers_tag, [referrer])
