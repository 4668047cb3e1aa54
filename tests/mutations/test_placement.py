"""A mutation goes to the API server only where it stores the same object there."""

import json
import re

import pytest

from harness import MUTATIONS, admitctl, objects, wait_for
from mutations.running import await_natives, delete_natives, in_function, stored
from mutations.writing import annotate, apply, kyverno, map_, pod
from policies.workloads import workloads
from policies.writing import labelled, rule, vap, write

HOSTNAME = apply(spec={"hostname": "'h'"})
MAPS = rule("configmaps", operations="CREATE")


@pytest.fixture
def ctl(bare_cluster, tmp_path):
    """With no region, no stack and no `sam`."""

    def ctl(command, *args, policies=(), code=0):
        files = ["--policies", write(tmp_path / "p.yaml", policies)] if policies else []
        kubeconfig = ("--kubeconfig", bare_cluster.admin_kubeconfig)
        result = admitctl(command, *kubeconfig, *args, *files, check=False)
        assert result.code == code, result.stdout + result.stderr
        return result.stdout + result.stderr

    yield ctl
    delete_natives(bare_cluster)
    bare_cluster.api.delete(
        "/api/v1/namespaces/lambda-admission/configmaps/lambda-admission-mutations"
    )


def test_kyvernos_policies_store_the_same_objects_in_both_places(stack, ctl, tmp_path):
    pulled = "object.spec.containers.map(c, Object.spec.containers{name: c.name, tty: true})"
    is_nginx = "object.spec.containers.exists(c, c.image.startsWith('nginx'))"
    policies = [
        kyverno("tty", apply(spec={"containers": pulled})),
        kyverno(
            "noted",
            annotate("user", "variables.user"),
            variables=[{"name": "user", "expression": "request.userInfo.username"}],
        ),
        kyverno("host", HOSTNAME, on=rule("pods", operations="CREATE")),
        *map_("maps", annotate("m", "object.metadata.name"), on=MAPS, label=""),
    ]
    policies[0]["spec"]["matchConditions"] = [{"name": "nginx", "expression": is_nginx}]
    settings = {"exemptions": [{"reason": "r", "names": ["spared"], "namespaces": ["shop"]}]}
    stack.cluster.load(objects.namespace("shop"))
    sent = workloads("nginx:1") + workloads("redis") + [pod("spared", "shop")]
    sent += [objects.manifest("v1", "ConfigMap", "c", it) for it in ("shop", "kube-system")]

    def all_stored():
        found = [stored(stack.cluster.api, it) for it in sent]
        # A Job's selector holds its uid.
        return re.sub(r"[-0-9a-f]{36}", "", json.dumps(found))

    untouched = all_stored()
    with in_function(stack, *policies, settings=settings):
        in_the_function = all_stored()
    flags = ("--webhook", MUTATIONS, "--settings", write(tmp_path / "s.yaml", [settings]))
    assert "runs 4 mutating policies" in ctl("deploy", *flags, policies=policies)
    assert json.loads(all_stored()) == json.loads(in_the_function) != json.loads(untouched)


def test_one_life_cycle_with_the_validations(bare_cluster, ctl):
    def outcome():
        await_natives(bare_cluster)
        found = stored(bare_cluster.api, pod())
        return found if isinstance(found, str) else found["spec"].get("hostname")

    both = ("--webhook", MUTATIONS, "--webhook=policy-validate")
    needs_it = vap("web", "has(object.spec.hostname)", on=rule("pods"))
    policies = [*map_("web", HOSTNAME), *needs_it]
    bare_cluster.load(labelled(pod("old"), "web"))
    assert "1 object in the cluster" in ctl("deploy", *both, policies=needs_it, code=1)
    ctl("deploy", *both, policies=policies)
    assert outcome() == "h"
    assert ctl("doctor", *both, policies=policies).count("web runs in the API server") == 2

    ctl("disable", "--webhook", MUTATIONS, "--watch=0")
    assert "ValidatingAdmissionPolicy 'web'" in outcome()
    ctl("enable")
    assert outcome() == "h"

    ctl("deploy", *both, policies=vap("other", "true"))
    wait_for(lambda: outcome() is None, "both to go")
    ctl("deploy", *both, policies=policies)
    ctl("deploy", "--remove", *both)
    wait_for(lambda: outcome() is None, "both to go")
