"""The reviews that are sent: captured ones, padded to size, with the answers that they must get."""

import base64
import json
from dataclasses import dataclass

from harness import PATHS, ROOT, Json, path_of

from .programs import Payload

SIZES = {"3 KB": 3_000, "30 KB": 30_000, "1 MB": 1_000_000}
PATH_SECRET = "0123456789abcdefghijklmnopqrstuvwxyzABCD"
# The first case is timed. The others show that a peer has the rules, and not only the answer.
CASES = {
    "deployment-validate": ["create", "create-unset", "create-as-root"],
    "deployment-mutate": ["create", "create-without-annotations"],
    "neoset-validate": ["create", "create-invalid", "create-over-pod-cap", "create-explicit-zeros"],
    "neoset-mutate": ["create", "create-explicit-zeros"],
    "nodemaintenance-validate": ["create", "create-unknown-node"],
}


@dataclass(frozen=True)
class Workload:
    payload: Payload
    expected: Json


def captured(function: str, case: str, suffix: str = "") -> Json:
    found: Json = json.loads((ROOT / "events" / function / f"{case}{suffix}.json").read_text())
    return found


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def payload(function: str, review: str, timeout: int | None = None) -> Payload:
    event = captured(function if function in PATHS else "deployment-validate", "create")
    event |= {"rawPath": f"{path_of(function)}/{PATH_SECRET}", "body": review}
    if timeout:
        event["rawQueryString"] = f"timeout={timeout}s"
    return Payload(function, review.encode(), compact(event).encode())


def variables(size: int) -> list[Json]:
    return [{"name": f"SETTING_{n:06}", "value": "v" * 27} for n in range(size // 64)]


def review(function: str, case: str = "create", size: int = 0) -> Json:
    """A captured review, grown to `size` with environment variables, as real ones grow."""
    found: Json = json.loads(captured(function, case)["body"])
    missing = size - len(compact(found))
    if missing > 0 and "template" in (spec := found["request"]["object"]["spec"]):
        spec["template"]["spec"]["containers"][0]["env"] = variables(missing)
    return found


def pod_review(size: int) -> Json:
    """The review of a Pod from the captured Deployment's template."""
    found = review("deployment-validate")
    request = found["request"]
    pod = request["object"]["spec"]["template"]
    pod["metadata"] |= {"name": request["name"], "namespace": request["namespace"]}
    request["object"] = {"apiVersion": "v1", "kind": "Pod", **pod}
    for key in ("kind", "requestKind"):
        request[key] |= {"group": "", "kind": "Pod"}
    for key in ("resource", "requestResource"):
        request[key] |= {"group": "", "resource": "pods"}
    pod["spec"]["containers"][0]["env"] = variables(size - len(compact(found)))
    return found


def workload(function: str, case: str = "create", size: int = 0) -> Workload:
    expected = captured(function, case, ".expected")["response"]
    return Workload(payload(function, compact(review(function, case, size))), verdict(expected))


def verdict(response: Json) -> Json:
    """What every program must agree on: the decision, the fields at fault, and what is patched."""
    status = response.get("status", {})
    causes = status.get("details", {}).get("causes", [])
    patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    return {
        "uid": response["uid"],
        "allowed": response["allowed"],
        "code": status.get("code"),
        "fields": sorted(cause["field"] for cause in causes),
        "patched": sorted(operation["path"] for operation in patch),
    }
