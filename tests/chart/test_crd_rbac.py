"""The Pods may read CRDs only if a mutation may merge into a custom kind."""

import pytest
import yaml

from chart.release import rendered
from mutations.writing import apply, map_, op, patch
from policies.writing import rule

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
    text = yaml.safe_dump_all(map_("p", mutation, on=rule("widgets", group, "CREATE")))
    roles = [it for it in rendered(tmp_path, {"policies": {"p": text}}) if "rules" in it]
    assert ("customresourcedefinitions" in str(roles)) == may_read
