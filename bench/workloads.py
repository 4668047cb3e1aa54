"""The reviews that are sent: captured ones, padded to size, with the answers that they must get."""

import base64
import json
from dataclasses import dataclass

from harness import POLICIES, ROOT, Json, path_of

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


def payload(function: str, review: str) -> Payload:
    event = captured("deployment-validate" if function == POLICIES else function, "create")
    event |= {"rawPath": f"{path_of(function)}/{PATH_SECRET}", "body": review}
    return Payload(function, review.encode(), compact(event).encode())


def review(function: str, case: str = "create", size: int = 0) -> Json:
    """A captured review, grown to `size` with environment variables, as real ones grow."""
    found: Json = json.loads(captured(function, case)["body"])
    missing = size - len(compact(found))
    if missing > 0 and "template" in (spec := found["request"]["object"]["spec"]):
        variables = [{"name": f"SETTING_{n:06}", "value": "v" * 27} for n in range(missing // 64)]
        spec["template"]["spec"]["containers"][0]["env"] = variables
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
