"""No value of a Secret reaches a report, an error or a log. Only its writer may be shown one."""

import base64
import json

import pytest

from admitctl.server import Server
from harness import MUTATIONS, POLICIES, Cluster, Stack, admitctl, objects, path_of, wait_for
from mutations import writing as mutating
from policies.writing import kyverno, rule, write

VALUE = "CANARY hunter2"
ENCODED = base64.b64encode(VALUE.encode()).decode()
SECRET = objects.manifest("v1", "Secret", "db", "default", data={"password": ENCODED})
SECRETS = rule("secrets", operations="CREATE UPDATE")
PLAIN = "string(base64.decode(object.data.password))"
QUOTING = {"expression": "false", "messageExpression": "'not ' + variables.password"}
PASSWORD = [{"name": "password", "expression": "string(object.data.password)"}]


def mutation(name, change):
    return mutating.kyverno(name, change, on=SECRETS)


LEAKS = [
    kyverno("url", f"url({PLAIN}).getScheme() == 'postgres'", on=SECRETS),
    kyverno("key", "{'a': true}[string(object.data.password)]", on=SECRETS),
    kyverno("quantity", f"quantity({PLAIN}).isInteger()", on=SECRETS),
    kyverno(
        "condition",
        "true",
        on=SECRETS,
        matchConditions=[{"name": "c", "expression": f"ip({PLAIN}).family() == 4"}],
    ),
    kyverno("message", QUOTING, on=SECRETS, variables=PASSWORD),
    kyverno(
        "bad-message",
        {"expression": "false", "messageExpression": f"string(ip({PLAIN}))"},
        on=SECRETS,
    ),
    kyverno(
        "annotation",
        "false",
        on=SECRETS,
        auditAnnotations=[{"key": "k", "valueExpression": "object.data.password"}],
    ),
]
CHANGES = [
    mutation("copy", mutating.apply(data="{'copy': object.data.password}")),
    mutation(
        "bad-path",
        mutating.patch(expression=f"[JSONPatch{{op: 'remove', path: '/data/' + {PLAIN}}}]"),
    ),
]


def assert_no_value(text):
    assert "CANARY" not in text and ENCODED not in text, text


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    rules = [{"level": "Metadata", "resources": [{"resources": ["secrets"]}], "verbs": ["create"]}]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
    flags = [f"--audit-policy-file={write(folder / 'audit.yaml', [policy])}"]
    with Cluster(folder, [*flags, f"--audit-log-path={folder}/audit.log"]) as cluster:
        cluster.load(SECRET)
        with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
            yield stack


@pytest.mark.parametrize("output", ["text", "json", "junit", "sarif", "policy-report"])
@pytest.mark.parametrize("policies", [LEAKS, CHANGES[:1], CHANGES[1:]])
def test_no_report_has_one(stack, tmp_path, policies, output):
    flags = (f"--policies={write(tmp_path / 'p.yaml', policies)}", f"--output={output}")
    audit = admitctl("audit", f"--kubeconfig={stack.cluster.admin_kubeconfig}", *flags, check=False)
    check = admitctl("check", "-", *flags, stdin=json.dumps(SECRET), check=False)
    assert "hidden, since it may quote a Secret" in audit.stdout
    assert_no_value(audit.stdout + audit.stderr + check.stdout + check.stderr)


@pytest.mark.parametrize("mode", ["warn", "audit"])
@pytest.mark.parametrize("placement", ["auto", "function"])
def test_no_log_has_one_and_the_writer_gets_the_policys_message(stack, placement, mode):
    stack.placement, stack.settings = placement, {"mode": mode}
    stack.run_policies([write(stack.folder / "p.yaml", LEAKS + CHANGES)])
    stack.register(f"--webhook={POLICIES},{MUTATIONS}", "--kube-version=1.34")
    name = f"{placement}-{mode}"
    answer = stack.cluster.api.post(SECRET | {"metadata": {"name": name, "namespace": "default"}})
    stack.unregister()
    assert answer.ok and (f"not {ENCODED}" in str(answer.warnings)) == (mode == "warn")

    log = stack.cluster.folder / "audit.log"
    wait_for(lambda: f'"{name}"' in log.read_text(), "the audit log")
    assert_no_value(log.read_text())
    for function in (POLICIES, MUTATIONS):
        stack.functions[function].log_line(name=name)
        assert_no_value(stack.functions[function].output())


def test_no_recording_has_one(tmp_path):
    policies = write(tmp_path / "policies/p.yaml", LEAKS + CHANGES[:1])
    recorded = tmp_path / "recorded"
    with Server(tmp_path / "serve", "--policies", policies, "--record", recorded) as server:
        assert ENCODED in json.dumps(server.review(path_of(POLICIES), objects.review(SECRET)))
        server.review(path_of(MUTATIONS), objects.review(SECRET))
        server.review(path_of("deployment-validate"), objects.review(objects.deployment("web")))
        wait_for(lambda: "Reviews of Secrets are not recorded" in server.output(), "the notice")
    assert [it.name for it in recorded.iterdir()] == ["deployment-validate"]
