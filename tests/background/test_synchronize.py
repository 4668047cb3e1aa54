"""What becomes of a generated object when it, its trigger, its source or its rule changes.

Every case has a rule of its own, so that three sweeps serve them all.
"""

import pytest

from background.sweeps import Sweeper
from background.writing import NAME, config, generating, policy, trigger, with_labels

FIRST, EDITED, NEWER = {"key": "1"}, {"key": "edited", "more": "x"}, {"key": "2"}
# For each change, the object's data afterwards: with `synchronize`, and without it.
EXPECTED = {
    "nothing": (FIRST, FIRST),
    "delete-object": (FIRST, None),
    "edit-object": (FIRST, EDITED),
    "unlabel-object": (FIRST, EDITED),
    "delete-trigger": (None, FIRST),
    "delete-other-trigger": (FIRST, FIRST),
    "unmatch-trigger": (None, FIRST),
    "fail-precondition": (None, FIRST),
    "delete-object-and-update-trigger": (FIRST, FIRST),
    "edit-content": (NEWER, FIRST),
    "delete-source": (None, FIRST),
    "rename-in-rule": (FIRST, FIRST),
    "delete-rule": (FIRST, FIRST),
    "delete-policy": (FIRST, FIRST),
}
CASES = [
    (f"{form}-{'sync' if synchronize else 'once'}-{change}", form, synchronize, change)
    for change in EXPECTED
    for form in ("data", "clone", "list")
    for synchronize in (True, False)
    if (form, change) not in [("data", "delete-source"), ("list", "rename-in-rule")]
]
UNLESS_OFF = {
    "key": "{{ request.object.metadata.labels.off || '' }}",
    "operator": "NotEquals",
    "value": "yes",
}


def policy_of(case, form, synchronize, change, is_changed):
    value = "2" if is_changed and change == "edit-content" and form == "data" else "1"
    selector = {"matchLabels": {"for": case}}
    more = {
        "data": {},
        "clone": {"clone": {"namespace": "sources", "name": case}},
        "list": {
            "cloneList": {"namespace": "sources", "kinds": ["v1/ConfigMap"], "selector": selector}
        },
    }[form]
    if is_changed and change == "rename-in-rule":
        more["name"] = f"{NAME}-renamed"
    rule = {**generating(case, synchronize, value, **more), "preconditions": {"all": [UNLESS_OFF]}}
    if form == "list":
        for key in ("apiVersion", "kind", "name"):
            del rule["generate"][key]
    other = {**generating("no-such-case"), "name": "other"}
    if is_changed and change == "delete-policy":
        return []
    return [policy(case, *([other] if is_changed and change == "delete-rule" else [rule, other]))]


def make_change(api, case, form, change):
    generated, source = config(case), config(case, "sources")
    if change.startswith("delete-object"):
        api.delete(generated)
    if change == "edit-object":
        api.patch(generated, {"data": EDITED})
    if change == "unlabel-object":
        api.patch(generated, {"data": EDITED, "metadata": {"labels": None, "annotations": None}})
    if change in ("delete-trigger", "delete-other-trigger"):
        api.delete(trigger(case, case if change == "delete-trigger" else f"{case}-z"))
    labels = {
        "unmatch-trigger": {"case": None},
        "fail-precondition": {"off": "yes"},
        "delete-object-and-update-trigger": {"touched": "yes"},
    }
    if change in labels:
        api.patch(trigger(case), {"metadata": {"labels": labels[change]}})
    if change == "edit-content" and form != "data":
        api.patch(source, {"data": NEWER})
    if change == "delete-source":
        api.delete(source)


@pytest.fixture(scope="module")
def changed(cluster, tmp_path_factory):
    api, sweeper = cluster.api, Sweeper(cluster, tmp_path_factory.mktemp("policies"))
    sweeper.deploy(*(it for case in CASES for it in policy_of(*case, False)))
    assert sweeper.sweep().results == []
    for case, form, _, change in CASES:
        api.create(with_labels(config(case, "sources", **FIRST), **{"for": case}))
        api.create(trigger(case))
        if change == "delete-other-trigger" and form != "list":
            api.create(trigger(case, f"{case}-z"))
    created = sweeper.sweep().objects("created")
    assert {f"configmaps out/{case[0]}" for case in CASES} <= set(created)
    for case, form, _, change in CASES:
        make_change(api, case, form, change)
    sweeper.deploy(*(it for case in CASES for it in policy_of(*case, True)))
    sweeper.sweep()
    return sweeper


@pytest.mark.parametrize(
    ("case", "form", "synchronize", "change"), CASES, ids=[c[0] for c in CASES]
)
def test_the_object_afterwards(changed, case, form, synchronize, change):
    assert changed.data(case) == EXPECTED[change][0 if synchronize else 1]
    if change == "rename-in-rule":
        assert changed.data(f"{case}-renamed") == (FIRST if synchronize else None)
    if change == "delete-other-trigger" and form != "list":
        assert changed.data(f"{case}-z") == (None if synchronize else FIRST)


def test_a_generated_object_has_kyvernos_labels(changed, api):
    case = "clone-sync-nothing"
    labels = api.get(config(case))["metadata"]["labels"]
    kyvernos = {key.removeprefix("generate.kyverno.io/"): it for key, it in labels.items()}
    assert kyvernos.items() >= {
        ("policy-name", case),
        ("policy-namespace", ""),
        ("rule-name", "main"),
        ("trigger-kind", "ServiceAccount"),
        ("trigger-namespace", "in"),
        ("trigger-uid", api.get(trigger(case))["metadata"]["uid"]),
        ("source-namespace", "sources"),
        ("app.kubernetes.io/managed-by", "kyverno"),
    }


def test_the_next_sweep_writes_nothing(changed):
    assert changed.writes_of_a_sweep() == []
