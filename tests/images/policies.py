"""The same requirements in both of Kyverno's formats, and what admitctl makes of them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness import Json, admitctl, objects
from policies.writing import KYVERNO, rule, write

from .cosign import PREDICATE_TYPE

CLASSIC, CEL = FORMATS = ("ClusterPolicy", "ImageValidatingPolicy")
ALL_IMAGES = "(images.initContainers + images.containers + images.ephemeralContainers)"
NO_LOG = {"rekor": {"ignoreTlog": True}, "ctlog": {"ignoreSCT": True}}
CEL_NO_LOG = {"ctlog": {"insecureIgnoreTlog": True, "insecureIgnoreSCT": True}}


def classic(pattern: str, name: str = "signed", **verification: Any) -> Json:
    verifications = [{"imageReferences": [pattern], "failureAction": "Enforce"} | verification]
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    rules = [{"name": "verify", "match": match, "verifyImages": verifications}]
    return objects.manifest("kyverno.io/v1", CLASSIC, name, spec={"rules": rules})


def keys(*public: str, **more: Any) -> list[Json]:
    """A classic rule's `attestors`, with one set."""
    return [{"entries": [{"keys": {"publicKeys": it} | NO_LOG} for it in public]} | more]


def cel(pattern: str, cosign: Json, check: str = "", name: str = "signed", **more: Any) -> Json:
    check = check or "verifyImageSignatures(image, [attestors.a]) > 0"
    spec = {
        "matchConstraints": {
            "resourceRules": [rule("pods", operations="CREATE UPDATE", apiVersions=["v1"])]
        },
        "matchImageReferences": [{"glob": pattern}],
        "attestors": [{"name": "a", "cosign": cosign}],
        "validations": [{"expression": f"{ALL_IMAGES}.all(image, {check})", "message": "no"}],
    }
    return objects.manifest(KYVERNO, CEL, name, spec=spec | more)


def signed_by(format: str, pattern: str, public: str) -> Json:
    if format == CLASSIC:
        return classic(pattern, attestors=keys(public))
    return cel(pattern, {"key": {"data": public}} | CEL_NO_LOG)


def scanned_by(format: str, pattern: str, public: str) -> Json:
    """The attestation's predicate must be `{"critical": 0}`."""
    if format == CLASSIC:
        conditions = [{"all": [{"key": "{{ critical }}", "operator": "Equals", "value": 0}]}]
        attestation = {"type": PREDICATE_TYPE, "attestors": keys(public), "conditions": conditions}
        return classic(pattern, attestations=[attestation])
    check = (
        "verifyAttestationSignatures(image, attestations.scan, [attestors.a]) > 0"
        " && extractPayload(image, attestations.scan).predicate.critical == 0"
    )
    attestations = [{"name": "scan", "intoto": {"type": PREDICATE_TYPE}}]
    return cel(pattern, {"key": {"data": public}} | CEL_NO_LOG, check, attestations=attestations)


def pod(name: str, *images: str, namespace: str = "default") -> Json:
    containers = [{"name": f"c{place}", "image": it} for place, it in enumerate(images)]
    return objects.manifest("v1", "Pod", name, namespace, spec={"containers": containers})


def flags(folder: Path, policies: Iterable[Json], **settings: Any) -> list[str | Path]:
    settings_file = write(folder / "settings.yaml", [{"builtins": False} | settings])
    return ["--policies", write(folder / "policies.yaml", policies), "--settings", settings_file]


def denials(
    folder: Path,
    policy: Json,
    images: Mapping[str, str],
    *more: str | Path,
    env: Mapping[str, str] | None = None,
    **settings: Any,
) -> dict[str, str]:
    """By the name of each image that `check --registry` denies, the reason."""
    pods = write(folder / "pods.yaml", (pod(name, image) for name, image in images.items()))
    options = [*flags(folder, [policy], **settings), "--registry", "--strict", "-ojson", *more]
    checked = admitctl("check", pods, *options, env=env, check=False)
    assert checked.code in (0, 1), checked.stdout + checked.stderr
    results = checked.json()["results"]
    assert len(results) == len(images)
    return {it["name"]: it["findings"][0]["message"] for it in results if not it["allowed"]}
