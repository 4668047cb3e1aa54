"""The functions' code: what the stand-in for `sam` builds, and the bucket that it uploads to."""

import hashlib
import struct
from dataclasses import dataclass, field
from pathlib import Path

from samcli.yamlhelper import yaml_parse

from aws.cloudformation import Json, functions_of, logical_id

ELF_HEADER = struct.Struct("<16sHHI40x")
MACHINES = {"x86_64": 62, "arm64": 183}


def bootstrap(text: str, architecture: str) -> bytes:
    return ELF_HEADER.pack(b"\x7fELF\2\1\1", 2, MACHINES[architecture], 1) + text.encode()


@dataclass
class Bucket:
    """By the address of each upload: the text in its `bootstrap`, and its bundle."""

    programs: dict[str, str] = field(default_factory=dict)
    bundles: dict[str, str] = field(default_factory=dict)

    def package(self, path: Path, folder: str) -> Json:
        """Uploads what the template at `path` refers to, and gives it with the new addresses."""
        template: Json = yaml_parse(path.read_text())
        for function in functions_of(template):
            properties = template["Resources"][logical_id(function)]["Properties"]
            if not properties["CodeUri"].startswith("s3://"):
                properties["CodeUri"] = self._upload(path.parent / properties["CodeUri"], folder)
        reader = template["Resources"]["Reader"]["Properties"]
        if not reader["Location"].startswith("https://"):
            assert (path.parent / reader["Location"]).is_file()
            reader["Location"] = f"https://s3.amazonaws.com/{folder}/reader.template"
        return template

    def _upload(self, code: Path, folder: str) -> str:
        # The real `sam` would upload a folder of source without a word.
        program = (code / "bootstrap").read_bytes()
        file = code / "bundle.json"
        bundle = file.read_text() if file.exists() else ""
        digest = hashlib.sha256(f"{code.name}{bundle}".encode() + program)
        address = f"s3://{folder}/{digest.hexdigest()}"
        self.programs[address] = program[ELF_HEADER.size :].decode()
        self.bundles[address] = bundle
        return address
