"""Image policies in both of Kyverno's formats, with signed and unsigned images on loopback."""

import random
from collections.abc import Iterator

from harness import Json
from images.cosign import BUNDLES, TAGS, Cosign
from images.policies import CEL, CLASSIC, signed_by
from images.registry import Registry
from soak.languages import pod, relabel
from soak.writes import Write, create, delete

REFUSALS = {CLASSIC: "no signatures found", CEL: "not signed"}


class Images:
    """Each format has a repository of its own, which has a signature in each layout."""

    name = "images"

    def __init__(self, registry: Registry, cosign: Cosign) -> None:
        self._host, self._key = registry.host, cosign.key()
        self._signed = {
            format: [
                cosign.sign(registry.push(f"{format.lower()}/app", layout), self._key, layout)
                for layout in (TAGS, BUNDLES)
            ]
            for format in REFUSALS
        }
        self._unsigned = {it: registry.push(f"{it.lower()}/app", "unsigned") for it in REFUSALS}

    def policies(self, edition: int) -> list[Json]:
        classic, cel = (
            signed_by(it, f"{self._host}/{it.lower()}/*", self._key.public) for it in REFUSALS
        )
        cel["metadata"]["name"] = "signed-in-cel"
        cel["spec"]["validations"][0]["message"] = f"{REFUSALS[CEL]} ({edition})"
        return [classic, cel]

    def story(self, name: str, rng: random.Random) -> Iterator[Write]:
        format = rng.choice(list(REFUSALS))
        signed, unsigned = rng.choice(self._signed[format]), self._unsigned[format]
        good = pod(name, self.name, image=rng.choice([signed.tagged, signed.pinned]))
        bad = pod(name, self.name, image=rng.choice([unsigned.tagged, unsigned.pinned]))
        yield create(bad, REFUSALS[format])
        yield create(good)
        yield relabel(good, stage="live")
        yield delete(good)

    def is_valid(self, stored: Json) -> bool:
        (container,) = stored["spec"]["containers"]
        return any(container["image"] == it.pinned for each in self._signed.values() for it in each)
