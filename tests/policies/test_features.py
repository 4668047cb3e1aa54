"""Each feature of a ValidatingAdmissionPolicy, in the Lambda binary and in the API server."""

import pytest

from harness import POLICIES, objects
from harness.api import object_path
from policies.oracle import Answer, ask_both, create
from policies.writing import config, labelled, rule, vap

ALLOWED, DENIED, WARNED = "allowed", "denied", "warned"
BROKEN = "object.nope == 1"
WITH_PARAMETER = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
IN_PROD = {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}


def parameter(action="Deny", **reference):
    return {"paramRef": {"namespace": "default", "parameterNotFoundAction": action, **reference}}


def patch(obj, changes, subresource=""):
    path = f"{object_path(obj)}{subresource}?dryRun=All"
    return lambda api: api.request("PATCH", path, changes, "application/merge-patch+json")


def delete(obj):
    return lambda api: api.request("DELETE", f"{object_path(obj)}?dryRun=All")


def named(*pairs):
    return [{"name": name, "expression": expression} for name, expression in pairs]


def role(policy):
    return labelled(objects.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", policy), policy)


PROD = objects.namespace("prod")
PROD["metadata"]["labels"] = {"tier": "prod"}
SCALED = objects.deployment("scaled")
POD = objects.manifest("v1", "Pod", "shell", "default", spec={"containers": [objects.container()]})
STORED = [PROD, SCALED, POD, config("update", n="1"), config("delete"), config("only-create")]
DOCUMENTS = [
    config("limits", most="3"),
    *vap("default-message", "1 > 2"),
    *vap(
        "message", {"expression": "false", "message": 'no "quotes" \\ here', "reason": "Forbidden"}
    ),
    *vap("computed", {"expression": "false", "messageExpression": "'not ' + object.metadata.name"}),
    *vap(
        "bad-computed",
        {"expression": "false", "messageExpression": "string(object.nope)", "message": "instead"},
    ),
    *vap("two-lines", {"expression": "false", "messageExpression": r"'a\nb'"}),
    *vap(
        "lazy",
        "variables.b",
        variables=named(("a", "true"), ("unused", BROKEN), ("b", "variables.a")),
    ),
    *vap("bad-variable", "variables.a", variables=named(("a", BROKEN))),
    *vap("condition", "false", matchConditions=named(("c", "has(object.data)"))),
    *vap("false-wins", "false", matchConditions=named(("a", BROKEN), ("b", "false"))),
    *vap("bad-condition", "true", matchConditions=named(("a", BROKEN))),
    *vap("fail", BROKEN, failurePolicy="Fail"),
    *vap("ignore", BROKEN, failurePolicy="Ignore"),
    *vap("warn", "false", "1 > 2", bind={"validationActions": ["Warn"]}),
    *vap("warn-error", BROKEN, bind={"validationActions": ["Warn"]}),
    *vap(
        "audit",
        "false",
        bind={"validationActions": ["Audit"]},
        auditAnnotations=[{"key": "k", "valueExpression": "'v'"}],
    ),
    *vap(
        "by-name",
        "size(object.data) <= int(params.data.most)",
        bind=parameter(name="limits"),
        **WITH_PARAMETER,
    ),
    *vap(
        "by-label",
        "params.data.most == '4'",
        bind=parameter(selector={"matchLabels": {"for": "limits"}}),
        **WITH_PARAMETER,
    ),
    *vap("update", "object.data.n >= oldObject.data.n", on=rule(operations="UPDATE")),
    *vap("delete", "object != null || oldObject == null", on=rule(operations="DELETE")),
    *vap("only-create", "false", on=rule(operations="CREATE")),
    *vap(
        "scale",
        "object.spec.replicas <= 5",
        on=rule("deployments/scale", "apps"),
        match={"objectSelector": {}},
    ),
    *vap(
        "exec",
        "object.command != ['sh']",
        on=rule("pods/exec", operations="CONNECT"),
        match={"objectSelector": {}},
    ),
    *vap("custom", "object.spec.replicas < 3", on=rule("neosets", "apps.neo.io")),
    *vap("cluster", "false", on=rule("clusterroles", "rbac.authorization.k8s.io"), match=IN_PROD),
    *vap("scope", "false", on=rule("*", "*", scope="Namespaced")),
    *vap("selector", "false", match=IN_PROD),
    *vap("bound", "false", bind={"matchResources": IN_PROD}),
    *vap("namespace", "false", on=rule("namespaces"), match=IN_PROD),
    *vap("names", "false", on=rule(resourceNames=["other"])),
    *vap("excluded", "false", match={"excludeResourceRules": [rule(resourceNames=["excluded"])]}),
]
CASES = {
    **{
        name: (create(config(name)), verdict)
        for verdict, names in {
            DENIED: "default-message message computed bad-computed two-lines "
            "bad-variable bad-condition fail by-label scope",
            ALLOWED: "lazy condition false-wins ignore audit selector bound names excluded",
            WARNED: "warn warn-error",
        }.items()
        for name in names.split()
    },
    "condition holds": (create(config("condition", a="1")), DENIED),
    "within a parameter": (create(config("by-name", a="")), ALLOWED),
    "beyond a parameter": (create(config("by-name", a="", b="", c="", d="")), DENIED),
    "update up": (patch(config("update"), {"data": {"n": "2"}}), ALLOWED),
    "update down": (patch(config("update"), {"data": {"n": "0"}}), DENIED),
    "taking the label off": (
        patch(config("update"), {"data": {"n": "0"}, "metadata": {"labels": None}}),
        DENIED,
    ),
    "delete": (delete(config("delete")), DENIED),
    "another operation": (delete(config("only-create")), ALLOWED),
    "scale a little": (patch(SCALED, {"spec": {"replicas": 5}}, "/scale"), ALLOWED),
    "scale a lot": (patch(SCALED, {"spec": {"replicas": 6}}, "/scale"), DENIED),
    "not by the subresource": (patch(SCALED, {"spec": {"replicas": 6}}), ALLOWED),
    "connect": (lambda api: api.request("POST", f"{object_path(POD)}/exec?command=sh"), DENIED),
    "custom kind": (create(labelled(objects.neoset("db", replicas=3), "custom")), DENIED),
    "cluster-scoped": (create(role("cluster")), DENIED),
    "out of scope": (create(role("scope")), ALLOWED),
    "selected namespace": (create(config("selector", "prod")), DENIED),
    "selected by the binding": (create(config("bound", "prod")), DENIED),
    "a namespace itself": (create(labelled(objects.namespace("new"), "namespace")), ALLOWED),
}


@pytest.fixture(scope="module")
def answers(stack):
    stack.cluster.load(*STORED)
    return ask_both(stack, DOCUMENTS, {name: request for name, (request, _) in CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_same_verdict_and_message(answers, name):
    theirs, ours = answers[name]
    assert (DENIED if theirs.denial else WARNED if theirs.warnings else ALLOWED) == CASES[name][1]
    assert ours == theirs


@pytest.mark.parametrize("name", ["audit", "ignore"])
def test_what_the_user_is_not_told_is_in_the_log(stack, answers, name):
    line = stack.functions[POLICIES].log_line(name=name, wouldBe="deny")
    assert (line["webhook"], line["verdict"], line["rules"]) == (POLICIES, "allow", [name])


def test_a_wildcard_sends_no_secret_and_no_system_namespace(stack, answers):
    secret = labelled(objects.manifest("v1", "Secret", "key", "default"), "scope")
    with stack.gateway.record() as calls:
        assert stack.cluster.api.post(secret, dry_run=True).ok
        assert stack.cluster.api.post(config("scope", "kube-system"), dry_run=True).ok
    assert calls == []


def test_what_admitctl_writes_for_the_api_server_means_the_same(stack, answers):
    stack.placement = "auto"
    stack.unregister()
    stack.cluster.api.delete(config("limits"))
    stack.register("--webhook", POLICIES)
    placed = {name: Answer.of(request(stack.cluster.api)) for name, (request, _) in CASES.items()}
    assert placed == {name: theirs for name, (theirs, _) in answers.items()}
