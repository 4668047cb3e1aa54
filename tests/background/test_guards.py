"""What the worker must not write or delete, and what its RBAC lets it do."""

import hashlib
import json
from dataclasses import replace

import pytest

from background.sweeps import RECORDS
from background.writing import (
    NAME,
    config,
    generating,
    labelled,
    matching,
    policy,
    secret,
    trigger,
    with_labels,
)
from harness import Response, objects, wait_for

ONE = {"key": "1"}
RBAC = "rbac.authorization.k8s.io"
TRIGGERS = "/api/v1/serviceaccounts?"


def uid_of(api, obj):
    return api.get(obj)["metadata"]["uid"]


def restore(api, obj):
    """As Velero does: the object is created anew, with another uid."""
    saved = api.get(obj)
    api.delete(saved)
    for key in ("uid", "resourceVersion", "managedFields"):
        del saved["metadata"][key]
    api.create(saved)


def generated(sweeper, api, case, count=1, **options):
    sweeper.deploy(policy(case, generating(case, **options)))
    sweeper.sweep()
    names = [f"{case}-{number}" for number in range(count)]
    for name in names:
        api.create(trigger(case, name))
    assert len(sweeper.sweep().objects("created")) == count
    return names


def test_what_kyverno_generated_is_adopted_and_its_source_is_not(sweeper, api):
    def by_kyverno(obj, rule="main", **more):
        labels = {"policy-name": "adopt", "policy-namespace": "", "rule-name": rule, **more}
        return with_labels(obj, **{f"generate.kyverno.io/{k}": it for k, it in labels.items()})

    source = by_kyverno(config("source", "sources", **ONE), **{"clone-source": ""})
    ours, others = by_kyverno(config("adopted", key="0")), by_kyverno(config("foreign"), "another")
    uid = api.create(ours)["metadata"]["uid"]
    for obj in (source, others, by_kyverno(config("no-trigger"))):
        api.create(obj)
    triggers = [trigger("adopt", it) for it in ("adopted", "foreign")]
    triggers.append(trigger("adopt", "source", "sources"))
    for it in triggers:
        api.create(it)
    namespace = "{{ request.namespace == 'in' && 'out' || request.namespace }}"
    clone = {"clone": {"namespace": "sources", "name": "source"}, "namespace": namespace}
    sweeper.deploy(policy("adopt", generating("adopt", **clone)))
    assert sweeper.sweep().objects("adopted") == ["configmaps out/adopted"]
    assert (uid_of(api, ours), sweeper.data("adopted")) == (uid, ONE)
    for it in triggers:
        api.delete(it)
    assert sweeper.sweep().objects("deleted") == ["configmaps out/adopted"]
    assert api.exists(source) and api.exists(others)


def test_a_generated_password_is_adopted_as_it_is(sweeper, api):
    labels = {"policy-name": "password", "rule-name": "main"}
    labels = {f"generate.kyverno.io/{key}": it for key, it in labels.items()}
    stored = api.create(with_labels(secret("password", "out", key="in use"), **labels))
    api.create(trigger("password"))
    random = {"kind": "Secret", "data": {"stringData": {"key": "{{ random('[a-z]{12}') }}"}}}
    rule = policy("password", generating("password", **random))
    sweeper.deploy(rule, allowSecrets=["out/password"])
    assert sweeper.sweep().objects("adopted") == ["secrets out/password"]
    assert sweeper.writes_of_a_sweep() == []
    assert api.get(stored) == stored
    api.delete(stored)
    api.create(with_labels(secret("password", "out", key="a tenant's"), **labels))
    assert sweeper.sweep().objects("updated") == ["secrets out/password"]


@pytest.mark.parametrize("fault", ["refused", "no-list", "empty", "cut-off"])
def test_nothing_is_deleted_on_the_word_of_a_list(sweeper, api, fault):
    names = generated(sweeper, api, fault, 3)

    def tamper(_, path, reply):
        if not path.startswith(TRIGGERS):
            return reply
        if fault == "refused" or "continue=" in path:
            return Response(403, {"kind": "Status"}, [])
        bodies = {
            "no-list": {"metadata": {}},
            "empty": {**reply.body, "items": []},
            "cut-off": {"metadata": {"continue": "more"}, "items": []},
        }
        return replace(reply, body=bodies[fault])

    # Not even the object of a trigger that is really gone, unless the list was complete.
    api.delete(trigger(fault, names[0]))
    with sweeper.through(tamper) as kubeconfig:
        sweeper.sweep(kubeconfig=kubeconfig, code=0 if fault == "empty" else 2)
    assert [sweeper.data(it) for it in names] == [None if fault == "empty" else ONE, ONE, ONE]


def test_nothing_is_deleted_when_a_source_or_a_trigger_cannot_be_read(sweeper, api):
    api.create(config("unreadable", "sources", **ONE))
    clone = {"namespace": "sources", "name": "unreadable"}
    names = generated(sweeper, api, "unreadable", 2, clone=clone)
    api.delete(trigger("unreadable", names[0]))
    for part in ("/sources/configmaps/", "/in/serviceaccounts/"):

        def tamper(_, path, reply, part=part):
            return Response(404, "a load balancer's page", []) if part in path else reply

        with sweeper.through(tamper) as kubeconfig:
            swept = sweeper.sweep("--dry-run", kubeconfig=kubeconfig, code=2)
        expected = [f"configmaps out/{names[0]}"] * ("sources" in part)
        assert swept.objects("deleted") == expected


@pytest.mark.parametrize("loss", ["shards", "everything", "damage", "restore"])
def test_a_lost_record_deletes_nothing_and_repeats_nothing(sweeper, api, loss):
    once = generating(loss, False, name=f"{NAME}-once", generateExisting=loss != "everything")
    sweeper.deploy(policy(loss, generating(loss), {**once, "name": "once"}))
    sweeper.sweep()
    gone, kept = (trigger(loss, f"{loss}-{it}") for it in ("gone", "kept"))
    for it in (gone, kept):
        api.create(it)
    assert len(sweeper.sweep().objects("created")) == 4
    api.delete(gone)
    api.delete(config(f"{loss}-kept-once"))
    for record in api.get(RECORDS)["items"]:
        path = f"{RECORDS}/{record['metadata']['name']}"
        if loss == "restore":
            restore(api, path)
        elif loss == "damage" and "v1" in record["data"]:
            api.patch(path, {"data": {"v1": "{"}})
        elif loss == "everything" or "v1" in record["data"]:
            api.delete(path)
    assert {it["result"] for it in sweeper.sweep().results} == {"adopted"}
    assert sweeper.data(f"{loss}-gone") == ONE
    api.delete(kept)
    assert sweeper.sweep().objects("deleted") == [f"configmaps out/{loss}-kept"]


def test_a_restore_from_a_backup_deletes_nothing(sweeper, api):
    names = generated(sweeper, api, "restored", 3)
    uids = [uid_of(api, config(it)) for it in names]
    restore(api, trigger("restored", names[0]))
    api.delete(trigger("restored", names[1]))
    api.create(trigger("no-longer-matching", names[1]))
    assert sweeper.sweep().objects("deleted") == []
    assert [uid_of(api, config(it)) for it in names] == uids

    # The records and the objects come back before the triggers do.
    for record in api.get(RECORDS)["items"]:
        restore(api, f"{RECORDS}/{record['metadata']['name']}")
    api.delete(trigger("restored", names[2]))
    assert sweeper.sweep().objects("deleted") == []


def test_an_object_that_took_the_name_of_a_generated_one_stays(sweeper, api):
    (name,) = generated(sweeper, api, "replaced")
    restore(api, config(name))
    api.delete(trigger("replaced", name))
    assert sweeper.sweep().results == []


def test_more_than_a_hundred_deletions_wait_for_the_setting(sweeper, api):
    policies = [policy(it, generating(it), generateExisting=True) for it in ("many", "few")]
    sweeper.deploy(*policies)
    for case, name in [("few", "few"), *(("many", f"many-{it}") for it in range(101))]:
        api.create(trigger(case, name))
    sweeper.sweep()
    api.delete("/api/v1/namespaces/in/serviceaccounts?labelSelector=case+in+(many,few)")
    held = sweeper.sweep(code=1)
    assert held.objects("deleted") == ["configmaps out/few"]
    assert "would delete 101 generated objects" in held.messages("held")
    assert sweeper.writes_of_a_sweep(code=1) == []
    sweeper.deploy(*policies, **{"policy-background": {"maxDeletions": 101}})
    assert len(sweeper.sweep().objects("deleted")) == 101


def test_a_trigger_cannot_steer_a_write_where_the_rule_may_not(sweeper, api):
    steered = generating("steered", namespace="{{request.object.metadata.labels.to}}")
    spelt_out = generating("spelt-out", namespace="kube-system")
    confined = {**steered, "match": generating("confined")["match"]}
    sweeper.deploy(
        policy("steered", steered, {**spelt_out, "name": "spelt-out"}, generateExisting=True),
        policy("confined", confined, namespace="in", generateExisting=True),
    )
    for case, to in [
        ("steered", "kube-system"),
        ("steered", "lambda-admission"),
        ("spelt-out", "unused"),
        ("confined", "in"),
        ("confined", "out"),
    ]:
        api.create(with_labels(trigger(case, f"{case}-{to}"), to=to))
    swept = sweeper.sweep(code=2)
    created = ["configmaps in/confined-in", "configmaps kube-system/spelt-out-unused"]
    assert swept.objects("created") == created
    assert len(swept.objects("skipped")) == 2
    assert "only in its own namespace" in swept.messages("failed")


def test_the_records_are_no_triggers(sweeper, api):
    rule = generating("", name=f"{NAME}-copy") | {"match": labelled("ConfigMap", "recorded")}
    sweeper.deploy(policy("recorded", rule, generateExisting=True))
    api.create(with_labels(config("recorded", "in"), case="recorded"))
    assert sweeper.sweep().objects("created") == ["configmaps out/recorded-copy"]
    assert sweeper.writes_of_a_sweep() == []


def test_a_full_shard_holds_up_neither_the_others_nor_deletions(sweeper, api):
    def shard(name):
        number = hashlib.sha256(f"in/{name}".encode()).digest()[0] % 32
        return f"{RECORDS}/lambda-admission-record-serviceaccounts-{number:02}"

    (leaving,) = generated(sweeper, api, "full")
    names = [f"full-{number}" for number in range(1, 500)]
    beside = next(it for it in names if shard(it) == shard(leaving))
    elsewhere = next(it for it in names if shard(it) != shard(leaving))
    used = sum(map(len, api.get(shard(leaving))["data"].values()))
    api.patch(shard(leaving), {"data": {"filler": "x" * (2**20 - used)}})
    api.delete(trigger("full", leaving))
    for name in (beside, elsewhere):
        api.create(trigger("full", name))

    swept = sweeper.sweep(code=2)
    assert f"{shard(leaving).rsplit('/', 1)[1]} is full" in swept.messages("failed")
    assert swept.objects("created") == [f"configmaps out/{elsewhere}"]
    assert swept.objects("deleted") == [f"configmaps out/{leaving}"]
    api.patch(shard(leaving), {"data": {"filler": None}})
    assert sweeper.sweep().objects("created") == [f"configmaps out/{beside}"]


def test_an_orphan_stays_in_the_record_only_while_there_is_something_to_prune(sweeper, api):
    def is_recorded():
        return "in/orphan-0" in json.dumps(api.get(RECORDS))

    (name,) = generated(sweeper, api, "orphan")
    sweeper.deploy(policy("orphan", generating("orphan", name=f"{NAME}-renamed")))
    sweeper.sweep()
    api.delete(trigger("orphan", name))
    assert sweeper.sweep().objects("deleted") == [f"configmaps out/{name}-renamed"]
    assert is_recorded()
    api.delete(config(name))
    assert sweeper.sweep().results == []
    assert not is_recorded()


def test_a_namespaced_policy_may_write_only_in_its_namespace(sweeper, api):
    view = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    binding = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "data": {"roleRef": view}}
    rule = generating("tenant", namespace="in") | {"name": "config"}
    rules = [rule, {"match": rule["match"], "generate": rule["generate"] | binding}]
    sweeper.deploy(policy("tenant", *rules, namespace="in", generateExisting=True))
    api.create(trigger("tenant"))
    wait_for(lambda: sweeper.may("create", "configmaps", namespace="in"), "the Role")
    assert len(sweeper.sweep().objects("created")) == 2
    for verb, resource, attributes in [
        ("create", "configmaps", {}),
        ("delete", "configmaps", {}),
        ("update", "rolebindings", {"group": RBAC}),
        ("bind", "clusterroles", {"group": RBAC, "name": "view"}),
    ]:
        allowed = [sweeper.may(verb, resource, namespace=it, **attributes) for it in ("in", "out")]
        assert allowed == [True, False], (verb, resource)


def test_a_record_of_a_later_version_stops_the_worker(sweeper, api):
    generated(sweeper, api, "later")
    api.patch(f"{RECORDS}/lambda-admission-record-serviceaccounts-00", {"data": {"version": "2"}})
    assert 'has version "2"' in sweeper.sweep(code=2).stderr


def test_the_rbac_is_enough_and_allows_nothing_more(sweeper, api):
    def rule(name, api_version, kind, **more):
        target = {"apiVersion": api_version, "kind": kind, "name": name, "namespace": NAME}
        generate = {**target, "synchronize": name != "reader", **more}
        return {"name": name, "match": matching("Namespace", names=["team"]), "generate": generate}

    view = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    binding = {"roleRef": view, "subjects": [{"kind": "Group", "name": NAME}]}
    role = {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
    api.create(secret("pull", "sources", key="hunter2"))
    api.create(objects.namespace("team"))
    rules = [
        rule("viewers", f"{RBAC}/v1", "RoleBinding", data=binding),
        rule("reader", f"{RBAC}/v1", "Role", data=role),
        rule("pull", "v1", "Secret", clone={"namespace": "sources", "name": "pull"}),
    ]
    sweeper.deploy(policy("team", *rules, generateExisting=True), allowSecrets=["*/pull"])
    assert len(sweeper.sweep().objects("created")) == 3
    assert secret("", "", key="hunter2")["data"]["key"] not in json.dumps(api.get(RECORDS))

    assert sweeper.may("bind", "clusterroles", group=RBAC, name="view")
    ours = {"namespace": "lambda-admission"}
    for verb, resource, attributes in [
        ("bind", "clusterroles", {"group": RBAC, "name": "cluster-admin"}),
        ("escalate", "roles", {"group": RBAC}),
        ("update", "roles", {"group": RBAC}),
        ("create", "clusterrolebindings", {"group": RBAC}),
        ("get", "secrets", {"namespace": "sources", "name": "another"}),
        ("list", "secrets", {}),
        ("create", "secrets", {"namespace": "team"}),
        ("update", "namespaces", {}),
        ("create", "pods", {}),
        ("update", "configmaps", {**ours, "name": "lambda-admission-disabled"}),
        ("delete", "configmaps", {**ours, "name": "lambda-admission-record-rules"}),
    ]:
        assert not sweeper.may(verb, resource, **attributes), (verb, resource)
