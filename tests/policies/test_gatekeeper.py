"""Gatekeeper's kinds, through a real API server and the Lambda binaries."""

import pytest
import yaml

from harness import MUTATIONS, POLICIES, ROOT, admitctl, objects
from policies.writing import write

EXAMPLES = ROOT / "examples/gatekeeper"
ONLY = (f"--webhook={POLICIES}", f"--webhook={MUTATIONS}")
TRUSTED = {"name": "app", "image": "registry.example.com/app:1"}
PUBLIC = {"name": "shell", "image": "busybox:1"}
SAYS = """package says
violation[{"msg": sprintf("%v: %v", [word, input.review.operation])}] {
  word := input.parameters.words[_]
}"""


def template(kind, **target):
    targets = [{"target": "admission.k8s.gatekeeper.sh", **target}]
    spec = {"crd": {"spec": {"names": {"kind": kind}}}, "targets": targets}
    version = "templates.gatekeeper.sh/v1"
    return objects.manifest(version, "ConstraintTemplate", kind.lower(), spec=spec)


def constraint(kind, name, match, **spec):
    version = "constraints.gatekeeper.sh/v1beta1"
    return objects.manifest(version, kind, name, spec={"match": match, **spec})


def saying(name, kind="ConfigMap", **spec):
    match = {"kinds": [{"apiGroups": [""], "kinds": [kind]}], "name": f"{name}*"}
    if kind != "ConfigMap":
        del match["name"]
    return constraint("Says", name, match, parameters={"words": ["one", "two"]}, **spec)


def pod(name, *containers, namespace="shop"):
    return objects.manifest("v1", "Pod", name, namespace, spec={"containers": list(containers)})


def config_map(name):
    return objects.manifest("v1", "ConfigMap", name, "shop")


def example(path):
    return yaml.safe_load((EXAMPLES / path).read_text())


def debug(cluster, container):
    path = "/api/v1/namespaces/shop/pods/running/ephemeralcontainers?dryRun=All"
    patch = {"spec": {"ephemeralContainers": [container | {"name": "debugger"}]}}
    return cluster.api.request("PATCH", path, patch, "application/strategic-merge-patch+json")


def deploy(stack, paths, placement="function", **settings):
    stack.unregister()
    stack.placement, stack.settings = placement, settings
    stack.run_policies(paths)
    stack.register(*ONLY)


@pytest.fixture(scope="module", autouse=True)
def workloads(cluster):
    cluster.load(*map(objects.namespace, ["shop", "lab", "sandbox-1"]))
    cluster.load(pod("running", TRUSTED), example("tests/other-service.yaml"), config_map("deny-2"))


@pytest.fixture(scope="class")
def examples(stack, workloads):
    actions = [saying(it, enforcementAction=it) for it in ["deny", "warn", "dryrun"]]
    more = [template("Says", rego=SAYS), *actions, saying("no-exec", "PodExecOptions")]
    extra = {POLICIES: {"extraOperations": ["DELETE", "CONNECT"]}}
    deploy(stack, [EXAMPLES, write(stack.folder / "more.yaml", more)], **extra)
    stack.cluster.await_permission(verb="list", resource="services")


@pytest.mark.usefixtures("examples")
class TestTheExamples:
    def test_a_denial_has_gatekeepers_words(self, cluster):
        answer = cluster.api.post(config_map("deny"))
        assert answer.status == 403
        assert answer.body["message"].endswith(
            "denied the request: [deny] one: CREATE\n[deny] two: CREATE"
        )

    def test_warn_warns_and_dryrun_only_logs(self, cluster, stack):
        warned, logged = (cluster.api.post(config_map(it)) for it in ["warn", "dryrun"])
        assert warned.ok and "[warn] one: CREATE" in warned.warnings[0]
        assert logged.ok and logged.warnings == []
        line = stack.functions[POLICIES].log_line(name="dryrun", verdict="allow")
        assert set(line["rules"]) == {"dryrun"}

    def test_the_setting_adds_delete_and_connect(self, cluster):
        deletion = cluster.api.request("DELETE", "/api/v1/namespaces/shop/configmaps/deny-2")
        assert "[deny] one: DELETE" in deletion.body["message"]
        path = "/api/v1/namespaces/shop/pods/running/exec?command=sh&stdout=true"
        assert "[no-exec] one: CONNECT" in cluster.api.request("POST", path).body["message"]

    def test_an_audit_finds_what_is_stored_already(self, cluster, stack):
        flags = ("--kubeconfig", cluster.admin_kubeconfig, f"--webhook={POLICIES}", "-ojson")
        results = admitctl("audit", *flags, *stack.policies, check=False).json()["results"]
        denied = {it["name"] for it in results if not it["allowed"]}
        assert "deny-2" in denied and "running" not in denied

    def test_kubectl_debug_does_not_get_past(self, cluster):
        assert debug(cluster, TRUSTED).ok
        arguments = ("debug", "running", "--namespace=shop", "--image=busybox:1")
        assert "[trusted-images] untrusted images: busybox:1" in cluster.kubectl.refused(*arguments)

    def test_the_inventory_is_read_with_the_derived_rbac(self, cluster):
        service = example("tests/service.yaml")
        assert "shop.example.com is taken by lab/copy" in cluster.api.post(service).body["message"]
        service["metadata"]["annotations"]["example.com/hostname"] = "free.example.com"
        assert cluster.api.post(service).ok
        cluster.await_permission(False, verb="list", resource="configmaps")

    def test_each_mutator_changes_a_pod(self, cluster):
        stored = cluster.api.create(pod("web", {"name": "web", "image": "team/web:2"}))
        [container] = stored["spec"]["containers"]
        assert stored["metadata"]["labels"] == {"example.com/team": "shop"}
        assert container["image"] == "registry.example.com/team/web:2"
        assert container["securityContext"] == {"capabilities": {"drop": ["NET_RAW"]}}
        assert stored["spec"]["nodeSelector"] == {"pool": "shop"}

    def test_a_deployment_is_denied_for_its_mutated_pods(self, cluster):
        deployment = example("tests/deployment.yaml")
        said = cluster.api.post(deployment).body["message"]
        assert "[trusted-images] [Implied by deployments] untrusted images: busybox:1" in said
        deployment["spec"]["template"]["spec"]["containers"][0]["name"] = "web"
        assert cluster.api.post(deployment).ok


@pytest.mark.parametrize(("engine", "placement"), [(0, "auto"), (0, "function"), (1, "auto")])
def test_cel_and_rego_give_one_verdict_in_each_place(stack, cluster, engine, placement):
    code = example("trusted-images/template.yaml")["spec"]["targets"][0]["code"]
    kinds = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
    match = kinds | {
        "excludedNamespaces": ["sandbox-*", "lab"],
        "name": "r*",
        "scope": "Namespaced",
    }
    documents = [
        template("Trusted", code=[code[engine]]),
        constraint("Trusted", "trusted", match, parameters={"prefixes": ["registry.example.com/"]}),
    ]
    file = write(stack.folder / "one-engine.yaml", documents)
    stack.unregister()
    stack.placement, stack.settings = placement, {}
    stack.run_policies([file])
    stack.register(f"--webhook={POLICIES}")
    is_native = (engine, placement) == (0, "auto")
    [listed] = admitctl("policies", "--policies", file, "--output=json").json()["policies"]
    assert (listed["placement"] == "function") == (engine == 1)

    for denied in [cluster.api.post(pod("run", TRUSTED, PUBLIC), True), debug(cluster, PUBLIC)]:
        assert denied.status == 403
        assert denied.body["message"].endswith("[trusted] untrusted images: busybox:1")
        assert ("ValidatingAdmissionPolicy" in denied.body["message"]) == is_native
    elsewhere = [pod("run", PUBLIC, namespace=it) for it in ["sandbox-1", "lab"]]
    for allowed in [pod("run", TRUSTED), pod("other", PUBLIC), *elsewhere]:
        cluster.api.post(allowed, dry_run=True).checked()


def test_a_huge_value_stops_at_the_budget_within_the_functions_memory(start_function, tmp_path):
    doubling = "".join(f"f{n}(x) = f{n - 1}(f{n - 1}(x))\n" for n in range(1, 7))
    rego = f"""package huge
    f0(x) = array.concat(x, x)
    {doubling}
    violation[{{"msg": "never"}}] {{ f6([1]) }}"""
    file = write(tmp_path / "p.yaml", [template("Huge", rego=rego), constraint("Huge", "huge", {})])
    bundle = admitctl("bundle", f"--webhook={POLICIES}", "--policies", file).stdout
    (tmp_path / "bundle.json").write_text(bundle)
    function = start_function(POLICIES, env={"ADMISSION_BUNDLE": "bundle.json"})
    answer = function.review(objects.review(config_map("any")), "timeout=30s")
    assert not answer["allowed"] and "128 MiB of memory" in answer["status"]["message"]
    assert function.memory_kib() < 256 << 10
