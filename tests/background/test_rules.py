"""Each kind of background rule, in sweeps under its own RBAC."""

import json

from background.sweeps import RECORDS
from background.writing import (
    NAME,
    NAMESPACE,
    cel,
    config,
    generating,
    labelled,
    matching,
    policy,
    secret,
    trigger,
    with_labels,
)
from harness import objects
from harness.api import object_path

ONE = {"key": "1"}
STATE = f"{RECORDS}/lambda-admission-record-rules"


def touch(api, obj, **labels):
    api.patch(obj, {"metadata": {"labels": labels or {"touched": "yes"}}})


def test_an_older_trigger_gets_objects_only_with_generate_existing(sweeper, api):
    cases = ["by-rule", "by-policy", "rule-wins", "neither", "precondition"]
    for case in cases:
        api.create(trigger(case))
    never = {"all": [{"key": NAME, "operator": "Equals", "value": "another"}]}
    wildcard = {"match": matching("ServiceAccount", names=["by-r*"])}
    sweeper.deploy(
        policy("a", generating("", generateExisting=True) | wildcard),
        policy("b", generating("by-policy"), generateExisting=True),
        policy("c", generating("rule-wins", generateExisting=False), generateExisting=True),
        policy("d", generating("neither")),
        policy("e", generating("precondition", generateExisting=True) | {"preconditions": never}),
    )
    expected = ["configmaps out/by-rule", "configmaps out/by-policy"]
    assert sweeper.writes_of_a_sweep("--dry-run") == []
    assert sweeper.sweep("--dry-run").objects("created") == expected
    assert sweeper.sweep().objects("created") == expected
    touch(api, trigger("neither"))
    assert sweeper.sweep().objects("created") == ["configmaps out/neither"]

    added = generating("rule-wins", generateExisting=True) | {"name": "added"}
    sweeper.deploy(policy("d", generating("neither"), added))
    assert sweeper.sweep().objects("created") == ["configmaps out/rule-wins"]


def test_a_rule_that_fails_for_a_trigger_is_tried_again_unless_it_is_older_or_gone(sweeper, api):
    rule = generating("failing", value="{{request.object.metadata.labels.team}}")
    on_deletion = {"match": matching("ServiceAccount", names=["gone"], operations=["DELETE"])}
    for name in ("older", "gone"):
        api.create(trigger("failing", name))
    sweeper.deploy(policy("failing", rule, rule | on_deletion | {"name": "on-deletion"}))
    assert sweeper.sweep().results == []
    api.delete(trigger("failing", "gone"))
    api.create(trigger("failing"))
    assert len(sweeper.sweep(code=2).objects("failed")) == 2
    assert 'Unknown key "team"' in sweeper.sweep(code=2).messages("failed")
    touch(api, trigger("failing"), team="1")
    assert sweeper.sweep().objects("created") == ["configmaps out/failing"]


def test_a_trigger_made_since_the_export_counts_as_new(sweeper, api):
    since = api.create(trigger("since"))["metadata"]["creationTimestamp"]
    rule = policy("since", generating("since", synchronize=False))
    later = policy("later", generating("since", name="later"))
    section = {"policy-background": {"newTriggersSince": since, "migratedPolicies": ["since"]}}
    sweeper.deploy(rule, mode="warn", **section)
    assert sweeper.writes_of_a_sweep() == []
    sweeper.deploy(rule, later, **section)
    assert sweeper.sweep().objects("created") == ["configmaps out/since"]


def test_server_side_apply_keeps_the_fields_of_others(sweeper, api):
    api.create(secret("applied", "sources", key="1"))
    clone = {"kind": "Secret", "clone": {"namespace": "sources", "name": "applied"}}
    rule = generating("applied", generateExisting=True, **clone)
    sweeper.deploy(policy("applied", rule, useServerSideApply=True), allowSecrets=["*/applied"])
    api.create(trigger("applied"))
    sweeper.sweep()
    api.patch(secret("applied", "out"), secret("applied", "out", key="2", more="3"))
    assert sweeper.sweep().objects("updated") == ["secrets out/applied"]
    assert sweeper.data("applied", kind="Secret") == secret("", "", key="1", more="3")["data"]
    assert sweeper.writes_of_a_sweep() == []


def test_a_list_of_clones_follows_its_selector_and_its_kinds(sweeper, api):
    for source in (config("shared", "sources", **ONE), secret("shared", "sources", **ONE)):
        api.create(with_labels(source, clone="me"))
    api.create(secret("private", "sources", **ONE))
    api.create(trigger("listed"))

    def deploy(*kinds):
        sources = {"namespace": "sources", "selector": {"matchLabels": {"clone": "me"}}}
        generate = {"namespace": "out", "synchronize": True, "generateExisting": True}
        generate["cloneList"] = {**sources, "kinds": kinds}
        rule = {"match": labelled("ServiceAccount", "listed"), "generate": generate}
        sweeper.deploy(policy("listed", rule), allowSecrets=["sources/*", "out/*"])

    deploy("v1/Secret", "v1/ConfigMap")
    assert sweeper.sweep().objects("created") == ["configmaps out/shared", "secrets out/shared"]
    deploy("v1/Secret")
    api.patch(config("shared", "sources"), {"data": {"key": "2"}})
    sweeper.sweep()
    assert sweeper.data("shared") == ONE


def test_foreach_generates_an_object_for_each_element(sweeper, api):
    each = {
        "list": "split(request.object.metadata.labels.names, '.')",
        "preconditions": {"all": [{"key": "{{element}}", "operator": "NotEquals", "value": "no"}]},
        **{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "out"},
        **{"name": "each-{{element}}", "data": {"data": {"index": "at {{elementIndex}}"}}},
    }
    generate = {"synchronize": True, "generateExisting": True, "foreach": [each]}
    sweeper.deploy(policy("each", {**generating("each"), "generate": generate}))
    api.create(with_labels(trigger("each"), names="a.no.b"))
    assert sweeper.sweep().objects("created") == ["configmaps out/each-a", "configmaps out/each-b"]
    assert sweeper.data("each-b") == {"index": "at 2"}
    touch(api, trigger("each"), names="a")
    assert sweeper.sweep().objects("deleted") == ["configmaps out/each-b"]


def test_defaults_and_random_values_are_not_written_again(sweeper, api):
    service = {"kind": "Service", "data": {"spec": {"ports": [{"port": 80}]}}}
    password = {"kind": "Secret", "data": {"stringData": {"key": "{{ random('[a-z]{12}') }}"}}}
    rules = [service, password, {"name": "random-{{ random('[a-z]{8}') }}"}]
    rules = [generating("steady", **it) | {"name": f"r{n}"} for n, it in enumerate(rules)]
    sweeper.deploy(policy("steady", *rules, generateExisting=True), allowSecrets=["out/steady"])
    api.create(trigger("steady"))
    assert len(sweeper.sweep().objects("created")) == 3
    assert sweeper.writes_of_a_sweep() == []
    api.patch(objects.manifest("v1", "Service", "steady", "out"), {"spec": {"type": "NodePort"}})
    assert sweeper.sweep().objects("updated") == ["services out/steady"]


def test_a_rule_that_asks_whether_its_object_is_missing_keeps_it(sweeper, api):
    path = "/api/v1/namespaces/out/configmaps"
    count = {"urlPath": path, "jmesPath": "items[?metadata.name=='missing'] | length(@)"}
    rule = generating("missing", generateExisting=True) | {
        "context": [{"name": "count", "apiCall": count}],
        "preconditions": {"all": [{"key": "{{count}}", "operator": "Equals", "value": 0}]},
    }
    sweeper.deploy(policy("missing", rule))
    api.create(trigger("missing"))
    sweeper.sweep()
    assert sweeper.writes_of_a_sweep() == []
    assert sweeper.data("missing") == ONE


def test_two_triggers_do_not_fight_over_one_object(sweeper, api):
    rule = generating("both", value=NAME, name="both", generateExisting=True)
    sweeper.deploy(policy("both", rule))
    for name in ("both-a", "both-b"):
        api.create(trigger("both", name))
    sweeper.sweep()
    owner = sweeper.data("both")["key"]
    assert sweeper.writes_of_a_sweep() == []
    (other,) = {"both-a", "both-b"} - {owner}
    api.delete(trigger("both", owner))
    assert sweeper.sweep().objects("deleted") == []
    sweeper.sweep()
    assert sweeper.data("both") == {"key": other}
    api.delete(trigger("both", other))
    assert sweeper.sweep().objects("deleted") == ["configmaps out/both"]


def test_a_target_is_patched_once_for_each_change_and_own_writes_trigger_nothing(sweeper, api):
    patch = [{"op": "add", "path": "/secrets/-", "value": {"name": "{{ random('[a-z]{8}') }}"}}]
    itself = {"apiVersion": "v1", "kind": "ServiceAccount", "namespace": NAMESPACE, "name": NAME}
    mutate = {"targets": [itself], "patchesJson6902": json.dumps(patch)}
    sweeper.deploy(policy("once", {"match": labelled("ServiceAccount", "once"), "mutate": mutate}))
    once = {**trigger("once"), "secrets": [{"name": "first"}]}
    api.create(once)
    assert sweeper.sweep().results == []
    touch(api, once)
    assert sweeper.sweep().objects("updated") == ["serviceaccounts in/once"]
    assert sweeper.writes_of_a_sweep() == []
    assert len(api.get(once)["secrets"]) == 2


def test_targets_are_chosen_by_wildcard_selector_and_precondition(sweeper, api):
    for name, tier in [("web-a", "x"), ("web-b", "x"), ("web-c", "y"), ("db-a", "x")]:
        api.create(with_labels(config(name, **ONE), tier=tier))
    not_b = {"key": "{{target.metadata.name}}", "operator": "NotEquals", "value": "web-b"}
    target = {
        **{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "out", "name": "web-*"},
        **{"selector": {"matchLabels": {"tier": "x"}}, "preconditions": {"all": [not_b]}},
    }
    merge = {"data": {"by": NAME, "own": "{{target.metadata.name}}"}}
    mutate = {"targets": [target], "patchStrategicMerge": merge}
    rule = {"match": labelled("ServiceAccount", "targets"), "mutate": mutate}
    api.create(trigger("targets"))
    sweeper.deploy(policy("targets", rule, mutateExistingOnPolicyUpdate=True))
    assert sweeper.sweep().objects("updated") == ["configmaps out/web-a"]
    assert sweeper.data("web-a") == {**ONE, "by": "targets", "own": "web-a"}


def test_the_old_object_is_the_trigger_as_it_was_last_seen(sweeper, api):
    def rule(name, operation, value):
        match = matching("Secret", names=["watched"], operations=[operation])
        return generating("", False, value, name=f"on-{name}") | {"name": name, "match": match}

    old, gone = "{{request.oldObject.data.key}}", "{{request.object.metadata.labels.note}}"
    rules = rule("update", "UPDATE", old), rule("delete", "DELETE", gone)
    sweeper.deploy(policy("old", *rules), allowSecrets=["in/watched"])
    sweeper.sweep()
    watched = with_labels(secret("watched", "in", key="hunter2"), note="bye")
    api.create(watched)
    assert sweeper.sweep().results == []
    api.patch(watched, secret("watched", "in", key="another"))
    sweeper.sweep()
    assert sweeper.data("on-update") == watched["data"]
    assert secret("", "", key="another")["data"]["key"] not in json.dumps(api.get(RECORDS))
    api.delete(watched)
    sweeper.sweep()
    assert sweeper.data("on-delete") == {"key": "bye"}


def test_a_generating_policy_makes_and_clones_objects(sweeper, api):
    api.create(config("cel-source", "sources", **ONE))
    made = """[{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'),
        'metadata': dyn({'name': object.metadata.name}), 'data': dyn({'key': '1'})}]"""
    source = "resource.Get('v1', 'configmaps', 'sources', 'cel-source')"
    spec = {
        "evaluation": {"synchronize": {"enabled": True}, "generateExisting": {"enabled": True}},
        "variables": [{"name": "made", "expression": made}],
        "generate": [
            {"expression": "generator.Apply('out', variables.made)"},
            {"expression": f"generator.Apply('out', [{source}])"},
        ],
    }
    sweeper.deploy(cel("GeneratingPolicy", "cel", "serviceaccounts", "cel", **spec))
    api.create(trigger("cel"))
    both = ["configmaps out/cel", "configmaps out/cel-source"]
    assert sweeper.sweep().objects("created") == both
    api.patch(config("cel-source", "sources"), {"data": {"key": "2"}})
    assert sweeper.sweep().objects("updated") == both[1:]
    api.delete(trigger("cel"))
    assert sweeper.sweep().objects("deleted") == both


def test_a_mutating_policy_changes_stored_objects_or_its_targets(sweeper, api):
    label = "Object{metadata: Object.metadata{labels: {'seen': object.metadata.name}}}"
    spec = {
        "evaluation": {"mutateExisting": {"enabled": True}},
        "mutations": [
            {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": label}}
        ],
    }
    targets = cel("", "", "configmaps", "aimed")["spec"]["matchConstraints"]
    targets["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": "out"}}
    aiming = {**spec, "targetMatchConstraints": targets}
    for obj in (config("aimed"), config("aimed", "in"), trigger("aimed"), trigger("stored")):
        api.create({**obj, "metadata": {"labels": {"case": "aimed"}, **obj["metadata"]}})
    sweeper.deploy(
        cel("MutatingPolicy", "aiming", "serviceaccounts", "aimed", **aiming),
        cel("MutatingPolicy", "stored", "serviceaccounts", "stored", **spec),
    )
    updated = sweeper.sweep().objects("updated")
    assert updated == ["configmaps out/aimed", "serviceaccounts in/stored"]
    assert api.get(config("aimed"))["metadata"]["labels"]["seen"] == "aimed"
    assert sweeper.writes_of_a_sweep() == []


def test_a_cleanup_policy_deletes_nothing_before_its_time(sweeper, api):
    def cleanup(kind, case, namespace=""):
        keep = {"key": "{{target.data.key}}", "operator": "NotEquals", "value": "keep"}
        spec = {"match": labelled("ConfigMap", case), "conditions": {"all": [keep]}}
        spec["schedule"] = "0 0 29 2 *"
        return objects.manifest("kyverno.io/v2", kind, case, namespace, spec=spec)

    deleting = {
        "schedule": "0 0 29 2 *",
        "conditions": [{"name": "c", "expression": "object.data.key != 'keep'"}],
    }
    cases = ["cluster-cleanup", "cleanup", "deleting", "namespaced-deleting"]
    sweeper.deploy(
        cleanup("ClusterCleanupPolicy", cases[0]),
        cleanup("CleanupPolicy", cases[1], "out"),
        cel("DeletingPolicy", cases[2], "configmaps", cases[2], **deleting),
        cel("NamespacedDeletingPolicy", cases[3], "configmaps", cases[3], "out", **deleting),
    )
    for case in cases:
        api.create(with_labels(config(f"{case}-kept", key="keep"), case=case))
        for namespace in ("in", "out", "kube-system"):
            api.create(with_labels(config(case, namespace, key="old"), case=case))
    assert sweeper.sweep().results == []
    assert sweeper.writes_of_a_sweep() == []

    state = json.loads(api.get(STATE)["data"]["state"])
    for last_run in state["schedules"].values():
        last_run["time"] = "2020-01-01T00:00:00Z"
    api.patch(STATE, {"data": {"state": json.dumps(state)}})
    expected = {f"configmaps out/{it}" for it in cases} | {
        f"configmaps in/{it}" for it in cases[::2]
    }
    assert set(sweeper.sweep("--dry-run").objects("deleted")) == expected
    assert set(sweeper.sweep().objects("deleted")) == expected
    assert sweeper.data(cases[0]) is None
    api.create(with_labels(config(cases[0], key="old"), case=cases[0]))
    assert sweeper.writes_of_a_sweep() == []


def test_a_rollout_is_no_update_of_its_deployment(sweeper, api):
    deployment = api.create(
        with_labels(objects.deployment("rolling", namespace="in"), case="rolling")
    )
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "in", "name": "rolling"}
    template = {"metadata": {"annotations": {"restart": "{{ random('[a-z]{8}') }}"}}}
    mutate = {"targets": [target], "patchStrategicMerge": {"spec": {"template": template}}}
    rule = {"name": "main", "match": labelled("Deployment", "rolling"), "mutate": mutate}
    sweeper.deploy(policy("rolling", rule))
    sweeper.sweep()
    api.patch(deployment, {"spec": {"replicas": 2}})
    assert sweeper.sweep().objects("updated") == ["deployments.apps in/rolling"]
    revised = {"metadata": {"annotations": {"deployment.kubernetes.io/revision": "2"}}}
    assert "revision" in str(api.patch(f"{object_path(deployment)}/status", revised))
    assert sweeper.sweep().results == []
