"""The Pods may read CRDs only if a mutation may merge into a custom kind."""

import pytest

from chart.release import install, rendered
from mutations.writing import apply, map_, op, patch
from policies.writing import rule, write

MERGE = apply(spec={"size": 1})


@pytest.mark.parametrize(
    ("mutation", "group", "may_read"),
    [
        (MERGE, "example.com", True),
        (MERGE, "*", True),
        (MERGE, "apps", False),
        (patch(op("add", "/spec/size", "1")), "example.com", False),
    ],
)
def test_crds_are_readable_for_a_merge_into_a_custom_kind(tmp_path, mutation, group, may_read):
    resource = "deployments" if group == "apps" else "widgets"
    file = write(tmp_path / "p.yaml", map_("p", mutation, on=rule(resource, group, "CREATE")))
    roles = [it for it in rendered(tmp_path, install("--policies", file)) if "rules" in it]
    assert ("customresourcedefinitions" in str(roles)) == may_read
