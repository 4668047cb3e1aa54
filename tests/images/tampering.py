"""Moves and changes what cosign has signed, as whoever can push to a registry could."""

import base64
import json
from collections.abc import Callable
from typing import Any

from harness import Json

from .cosign import TAGS
from .registry import Image, Registry
from .sigstore import PAYLOAD, SIGNATURE, b64, dsse_message, push_bundle


def copy_signature(
    registry: Registry,
    signed: Image,
    to: Image,
    layout: str,
    changes_payload: bool = False,
    suffix: str = "sig",
    sign: Callable[[bytes], bytes] | None = None,
) -> None:
    """Puts what was signed about one image beside another. A changed payload names that one.

    `sign` makes a new signature of the message.
    """

    def edit(payload: bytes) -> bytes:
        old, new = (it.digest.removeprefix("sha256:").encode() for it in (signed, to))
        assert old in payload
        return payload.replace(old, new) if changes_payload else payload

    def layers(reference: str) -> Any:
        return registry.read(signed.repository, f"manifests/{reference}")["layers"]

    def blob(layer: Json) -> bytes:
        return registry.send("GET", f"/v2/{signed.repository}/blobs/{layer['digest']}")[1]

    if layout == TAGS:
        (layer,) = layers(f"{signed.referrers_tag}.{suffix}")
        content = edit(blob(layer)) if layer["mediaType"] == PAYLOAD else blob(layer)
        layer |= registry.put_blob(to.repository, layer["mediaType"], content)
        if sign:
            layer["annotations"][SIGNATURE] = b64(sign(content))
        registry.put_layers(to.repository, f"{to.referrers_tag}.{suffix}", [layer])
    else:
        index = registry.read(signed.repository, f"manifests/{signed.referrers_tag}")
        bundle = json.loads(blob(*layers(index["manifests"][0]["digest"])))
        envelope = bundle["dsseEnvelope"]
        payload = edit(base64.b64decode(envelope["payload"]))
        envelope["payload"] = b64(payload)
        if sign:
            envelope["signatures"] = [{"sig": b64(sign(dsse_message(payload)))}]
        push_bundle(registry, to, bundle)
