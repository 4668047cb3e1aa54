"""A comparison whose answer the types alone decide is pointed out when its policy is loaded."""

import pytest
import yaml

from harness import ROOT, admitctl
from policies.writing import rule, vap, write

DEPLOYMENTS = rule("deployments", "apps")
CONTAINERS = "object.spec.template.spec.containers"
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap"}
REFERENCE = {"paramRef": {"name": "p", "parameterNotFoundAction": "Deny"}}

WRONG = {
    "object.spec.replicas != '0'": "a number with a string, which are never equal",
    "'0' == oldObject.spec.replicas": "a string with a number",
    "object.spec.replicas > '1'": "which have no order",
    "object.spec.replicas in ['1', '2']": "the items are a number and a string",
    "object.metadata.name in [1, 2]": "the items are a string and a number",
    "1 in object.metadata.labels": "the keys are a number and a string",
    "'a' in object.metadata.name": "needs a list or a map",
    f"'app' in {CONTAINERS}": "a string and a map",
    "object.spec.paused == 'true'": "a bool with a string",
    "object.metadata.labels['on'] == true": "a string with a bool",
    "object.metadata.labels.all(k, object.metadata.labels[k] != 0)": "a string with a number",
    "object.metadata.labels.all(k, v, v != 0)": "a string with a number",
    "object.spec.?replicas.orValue(1) != '0'": "a number with a string",
    "object.spec.?replicas != 0": "an optional with a plain value",
    "variables.count == 'many'": "a number with a string",
    "size(object.metadata.name) < '9'": "no order",
    "object.metadata.finalizers != 'x'": "a list with a string",
    "object.metadata.finalizers > ['x']": "a list with a list, which have no order",
    "object.metadata.creationTimestamp < timestamp('2030-01-01T00:00:00Z')": "a timestamp",
    f"{CONTAINERS}.all(c, c.resources.limits.cpu <= 2)": "use quantity(",
    f"{CONTAINERS}.all(c, c.ports.map(p, p.containerPort) != ['22'])": "the lists' items",
    f"{CONTAINERS}.all(c, sets.contains(['80'], c.ports.map(p, p.hostPort)))": "the lists' items",
    "object.spec.replicas <= params.data.most": "a number with a string",
    "request.dryRun == 'true'": "a bool with a string",
    "request.userInfo.groups != 'admins'": "a list with a string",
    "namespaceObject.metadata.labels.tier == 1": "a string with a number",
}
RIGHT = [
    "object.spec.replicas != 0 && object.spec.replicas < 2.5 && object.spec.replicas > 1u",
    "string(object.spec.replicas) != '0' && object.spec.replicas <= int(params.data.most)",
    "object.spec.replicas != null && oldObject != null",
    "object.spec.strategy.rollingUpdate.maxSurge in [1] || "
    "object.spec.strategy.rollingUpdate.maxSurge == '25%'",
    "object.spec.?replicas.orValue('') != '' && object.spec.?replicas == optional.of(1)",
    "object.spec.?replicas == oldObject.spec.?replicas && has(object.?spec.paused) == true",
    "'a' in object.metadata.labels && 'a' in object.metadata.?finalizers.orValue([])",
    "object.metadata.?labels.orValue({}) != {} && object.metadata.finalizers != []",
    "object.metadata.finalizers.all(i, f, i < 3 && f != '')",
    "object.metadata.labels.all(k, k != 'a' && k < 'z')",
    "{'a': 1}.all(k, v, k == 'a' && v == 1) && {'a': optional.of(1)}.a == optional.of(1)",
    f"{CONTAINERS}.all(c, c.resources.limits.cpu != '2' && c.image.split(':')[0] != 'a')",
    "request.kind.kind == 'Deployment' && request.options.anything == 1",
    "timestamp(object.metadata.creationTimestamp) + duration('1h') > timestamp(0)",
]


def warnings(tmp_path, documents):
    stderr = admitctl("policies", "--policies", write(tmp_path / "p.yaml", documents)).stderr
    return [it for it in stderr.splitlines() if "p.yaml:" in it]


def of_deployments(*expressions):
    count = {"name": "count", "expression": "object.spec.replicas"}
    return vap(
        "p", *expressions, on=DEPLOYMENTS, variables=[count], paramKind=CONFIG_MAP, bind=REFERENCE
    )


def test_each_gets_one_warning_that_names_the_types(tmp_path):
    found = warnings(tmp_path, of_deployments(*WRONG))
    for index, (expression, words) in enumerate(WRONG.items()):
        own = [it for it in found if f"validations[{index}]" in it]
        assert len(own) == 1 and words in own[0], (expression, own)


def test_nothing_is_said_of_types_that_can_be_compared(tmp_path):
    assert warnings(tmp_path, of_deployments(*RIGHT)) == []


@pytest.mark.parametrize(("has_crd", "count"), [(True, 1), (False, 0)])
def test_a_custom_kind_is_known_by_its_crd(tmp_path, has_crd, count):
    crd = yaml.safe_load((ROOT / "infra/crds/neoset.yaml").read_text())
    policy = vap("p", "object.spec.replicas != '0'", on=rule("neosets", "apps.neo.io"))
    assert len(warnings(tmp_path, policy + [crd] * has_crd)) == count
