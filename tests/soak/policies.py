"""The soak's policies, which are in both places, and move between them."""

import itertools
from collections.abc import Iterable

import yaml

from harness import MUTATIONS, POLICIES, Json, Stack
from mutations.writing import annotate, map_
from policies.writing import rule, vap, write

WRITES = rule(operations="CREATE UPDATE")
HAS_OWNER = "resource.Get('v1', 'serviceaccounts', request.namespace, object.data.owner) != null"
OURS = {"objectSelector": {"matchLabels": {"for": "soak"}}}
FUNCTIONS = ("--webhook", f"{MUTATIONS},{POLICIES}")


def documents(edition: int) -> list[Json]:
    small = {"expression": "size(object.data) <= 3", "message": f"too many keys ({edition})"}
    owned = {"expression": HAS_OWNER, "message": f"no such owner ({edition})"}
    return [
        *vap("small", small, on=WRITES, match=OURS),
        *vap("owned", owned, on=WRITES, match=OURS),
        *map_("noted", annotate("owner", "object.data.owner"), on=WRITES, label="soak"),
    ]


class Deployer:
    """Takes `admitctl deploy`'s steps in its order, with `bundle` and `manifests`."""

    def __init__(self, survivors: Stack, victims: Stack) -> None:
        self._survivors, self._victims = survivors, victims
        self._editions = itertools.count()
        survivors.placement = "auto"
        survivors.run_policies([write(survivors.folder / "policies.yaml", documents(0))])

    def redeploy(self) -> None:
        """A new edition, in which `small` changes places. Only the victims get new bundles."""
        edition, stack = next(self._editions), self._survivors
        stack.placement = self._victims.placement = "function" if edition % 2 else "auto"
        file = write(stack.folder / "policies.yaml", documents(edition))
        wanted = list(yaml.safe_load_all(stack.manifests(*FUNCTIONS)))
        self._apply(it for it in wanted if "webhooks" not in it)
        stack.cluster.await_policies()
        stack.cluster.await_permission(verb="get", resource="serviceaccounts")
        self._victims.run_policies([file])
        self._apply(it for it in wanted if "webhooks" in it)
        stack.cluster.await_registrations()
        if stack.placement == "function":
            stack.cluster.delete_policies()

    def _apply(self, documents: Iterable[Json]) -> None:
        text = yaml.safe_dump_all(documents)
        self._survivors.cluster.kubectl.apply(text, "--server-side", "--force-conflicts")
