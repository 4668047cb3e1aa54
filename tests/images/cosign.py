"""cosign, kept from every host but loopback."""

import json
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness import Json, Result, clean_env, run, tool

from .registry import Image

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey

TAGS, BUNDLES = LAYOUTS = ("tags", "bundles")
KINDS = ("p256", "p384", "rsa", "ed25519")
PREDICATE_TYPE = "https://example.com/scan/v1"


def new_key(kind: str = "p256") -> PrivateKey:
    if kind == "rsa":
        return rsa.generate_private_key(65537, 2048)
    if kind == "ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(ec.SECP256R1() if kind == "p256" else ec.SECP384R1())


def public_pem(key: PrivateKey) -> str:
    formats = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(*formats).decode()


@dataclass(frozen=True)
class Key:
    private: PrivateKey
    file: Path

    @property
    def public(self) -> str:
        return public_pem(self.private)


class Cosign:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # With this, a call to a public service would go to a port that refuses it.
        nowhere = clean_env()["AWS_ENDPOINT_URL"]
        self._env = {"HOME": str(folder), "COSIGN_PASSWORD": "", "HTTPS_PROXY": nowhere}
        self._files = 0
        self.empty_root = self.file(self("trusted-root", "create").stdout)

    def __call__(self, *args: str | Path, check: bool = True) -> Result:
        return run(tool("cosign"), *args, env=self._env, cwd=self.folder, check=check)

    def file(self, content: str | Json) -> Path:
        self._files += 1
        path = self.folder / f"cosign-{self._files}"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def key(self, kind: str = "p256") -> Key:
        private = new_key(kind)
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        file = self.file(private.private_bytes(*formats, serialization.NoEncryption()).decode())
        self("import-key-pair", "--key", file, "--output-key-prefix", file)
        return Key(private, file.with_suffix(".key"))

    def sign(self, image: Image, key: Key, layout: str = TAGS, *flags: str | Path) -> Image:
        self("sign", *_offline(key, layout), *flags, image.by_digest)
        return image

    def attest(self, image: Image, key: Key, layout: str, predicate: Json, *flags: str) -> Image:
        statement = ("--type", PREDICATE_TYPE, "--predicate", self.file(predicate))
        self("attest", *_offline(key, layout), *statement, *flags, image.by_digest)
        return image

    def verifies(self, image: Image, *flags: str | Path, command: str = "verify") -> bool:
        return self(command, *flags, image.tagged, check=False).code == 0

    def with_key(self, public: str) -> tuple[str | Path, ...]:
        """The flags that verify with a key, and no log."""
        root = ("--trusted-root", self.empty_root)
        return "--key", self.file(public), "--insecure-ignore-tlog", *root


def _offline(key: Key, layout: str) -> tuple[str | Path, ...]:
    flags = ("--yes", "--use-signing-config=false", "--tlog-upload=false")
    return *flags, f"--new-bundle-format={layout == BUNDLES}", "--key", key.file
