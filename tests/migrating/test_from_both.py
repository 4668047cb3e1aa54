"""A cluster that has Kyverno and Gatekeeper, whose configurations must stay apart."""

import pytest
import yaml

from harness import admitctl, objects
from migrating.journey import crd, failures
from policies.writing import write

CONSTRAINTS = "constraints.gatekeeper.sh/v1beta1"
REGO = 'package no\nviolation[{"msg": "no"}] { true }'


@pytest.fixture(scope="module")
def cluster(bare_cluster):
    filters = {"resourceFilters": "[Event,*,*] [ReplicaSet,*,*] [*/*,kube-system,*]"}
    rule = {"name": "r", "match": {"resources": {"kinds": ["Service"]}}, "validate": {"deny": {}}}
    target = {"target": "admission.k8s.gatekeeper.sh", "rego": REGO}
    template = {"crd": {"spec": {"names": {"kind": "No"}}}, "targets": [target]}
    match = {"kinds": [{"apiGroups": ["apps"], "kinds": ["ReplicaSet"]}]}
    bare_cluster.load(
        crd("kyverno.io/v1", "ClusterPolicy"),
        crd("templates.gatekeeper.sh/v1", "ConstraintTemplate"),
        crd(CONSTRAINTS, "No"),
        objects.namespace("kyverno"),
        objects.manifest(
            "v1", "ConfigMap", "kyverno", "kyverno", data=filters | {"excludeGroups": "ops"}
        ),
        objects.manifest("kyverno.io/v1", "ClusterPolicy", "p", spec={"rules": [rule]}),
        objects.manifest("templates.gatekeeper.sh/v1", "ConstraintTemplate", "no", spec=template),
        objects.manifest(CONSTRAINTS, "No", "replica-sets", spec={"match": match}),
    )
    return bare_cluster


@pytest.fixture
def verify_files(cluster, tmp_path):
    """Exports. The function that it gives says what `verify` finds wrong with the files."""

    def run(*args):
        env = {"KUBECONFIG": str(cluster.admin_kubeconfig)}
        return admitctl("migrate", *args, env=env, cwd=tmp_path, check=False)

    assert run("export", ".").code == 1
    return lambda: failures(run("verify", "--settings", "settings.yaml")).get("files", "")


def test_kyvernos_configuration_exempts_nothing_from_a_constraint(verify_files, tmp_path):
    assert verify_files().endswith("keeps a ReplicaSet from the constraint replica-sets\n")
    settings = yaml.safe_load((tmp_path / "settings.yaml").read_text())
    assert [it["rules"] for it in settings["exemptions"]] == [["ClusterPolicy:*"]]
    kept = [it for it in settings["excludeResources"] if "ReplicaSet" not in str(it)]
    write(tmp_path / "settings.yaml", [settings | {"excludeResources": kept}])
    assert verify_files() == ""


def test_a_config_that_only_the_files_have_fails(verify_files, tmp_path):
    spec = {"match": [{"excludedNamespaces": ["shop"], "processes": ["*"]}]}
    config = objects.manifest("config.gatekeeper.sh/v1alpha1", "Config", "config", spec=spec)
    write(tmp_path / "policies/config.yaml", [config])
    assert "excludes namespaces, and Gatekeeper has none that does" in verify_files()
