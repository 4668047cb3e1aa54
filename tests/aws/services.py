"""What Lambda and EKS would answer, and which stacks they would refuse."""

import json
from dataclasses import dataclass, field

from aws.cloudformation import Json, Refused, Stack, logical_id
from aws.stack_api import ApiError

ALWAYS_UNRESERVED = 100


def reserved(stack: Stack | None) -> int:
    functions = stack.of_type("AWS::Lambda::Function").values() if stack else []
    return sum(int(function.get("ReservedConcurrentExecutions", 0)) for function in functions)


@dataclass
class Services:
    """`clusters` has each EKS cluster's authentication mode. With `denied`, no read is allowed."""

    concurrency: int = 1000
    clusters: dict[str, str] = field(default_factory=lambda: {"prod": "API_AND_CONFIG_MAP"})
    denied: bool = False
    _versions: dict[str, list[str]] = field(default_factory=dict)

    def get(self, path: str, stack: Stack | None) -> Json:
        if self.denied:
            raise ApiError("AccessDeniedException", "not authorized")
        match path.strip("/").split("/"):
            case [_, "account-settings"]:
                unreserved = self.concurrency - reserved(stack)
                return {"AccountLimit": {"UnreservedConcurrentExecutions": unreserved}}
            case ["clusters", name] if name in self.clusters:
                return {"cluster": {"accessConfig": {"authenticationMode": self.clusters[name]}}}
        raise ApiError("ResourceNotFoundException", f"{path} was not found")

    def update(self, before: Stack | None, after: Stack) -> None:
        if reserved(after) and self.concurrency - reserved(after) < ALWAYS_UNRESERVED:
            raise Refused("the reservations leave less than the minimum of 100 unreserved")
        if "Reader" in after.resources:
            mode = self.clusters.get(after.parameters["EksClusterName"])
            if mode not in ("API", "API_AND_CONFIG_MAP"):
                raise Refused("the cluster takes no access entry")
        self._versions = {name: self._publish(name, before, after) for name in after.installed()}

    def _publish(self, function: str, before: Stack | None, after: Stack) -> list[str]:
        """The versions that Lambda keeps. It is taken at its strictest: no two may be equal."""
        kept = list(self._versions.get(function, []))
        old, new = before.versions().get(function) if before else None, after.versions()[function]
        if old == new:
            return kept
        properties = after.properties(logical_id(function)) | {"ReservedConcurrentExecutions": 0}
        version = json.dumps(properties, sort_keys=True)
        if version in kept:
            raise Refused(f"A version for this Lambda function exists: {function}")
        if before and old:
            resource = before.resources[old.strip("<>").removesuffix(".Version")]
            if resource["DeletionPolicy"] == "Delete":
                kept.pop()
        return [*kept, version]

    def forget(self) -> None:
        self._versions.clear()
