"""Mutating policies in `audit`, and in the Kyverno CLI."""

import pytest
import yaml

from harness import MUTATIONS, ROOT, admitctl, objects, run, tool
from mutations.writing import annotate, apply, kyverno, map_, op, patch, pod
from policies.writing import KYVERNO, rule, write

EXAMPLES = ROOT / "examples/mutations"
HOSTNAME = apply(spec={"hostname": "'hunter2'"})


@pytest.fixture
def ctl(tmp_path):
    def ctl(command, policies, *args, stdin=()):
        given = ("--policies", write(tmp_path / "p.yaml", policies))
        return admitctl(command, *given, *args, stdin=yaml.safe_dump_all(stdin), check=False)

    return ctl


def test_audit_shows_what_the_next_write_would_change(bare_cluster, ctl):
    bare_cluster.load(pod(), pod("other"))
    policies = [
        *map_("web", annotate("a", "'hunter2'")),
        *map_("new", HOSTNAME, label="web", on=rule("pods", operations="CREATE")),
    ]
    flags = ("--kubeconfig", bare_cluster.admin_kubeconfig, "--webhook", MUTATIONS)
    result = ctl("audit", policies, *flags, "-ojson")
    changes = {it["name"]: it.get("changes", []) for it in result.json()["results"]}
    assert result.code == 0 and not changes.get("other")
    assert [it["field"] for it in changes["web"]] == ["metadata.annotations"]
    assert "metadata.annotations" in ctl("audit", policies, *flags).stdout
    assert "annotations" not in bare_cluster.api.get(pod())["metadata"]


@pytest.mark.parametrize(
    "folder",
    [it for it in sorted(EXAMPLES.iterdir()) if KYVERNO in (it / "policy.yaml").read_text()],
    ids=lambda it: it.name,
)
def test_the_examples_pass_in_kyverno_too(tmp_path, folder):
    result = run(tool("kyverno"), "test", folder, env={"HOME": str(tmp_path)})
    assert " Ok " in result.stdout


def test_kyverno_makes_the_same_object_of_several_mutations(ctl, tmp_path):
    seen = "object.spec.?hostname.orValue('none')"
    policy = kyverno(
        "p",
        annotate("before", "variables.host"),
        HOSTNAME,
        annotate("after", "variables.host"),
        patch(op("add", "/spec/containers/-", "{'name': 'last', 'image': 'i'}")),
        variables=[{"name": "host", "expression": seen}],
    )
    sent = objects.manifest("v1", "Pod", "p", "default")
    sent["spec"] = {"containers": [{"name": "first", "image": "i"}]}
    ours = yaml.safe_load(ctl("check", [policy], "-", "--print-mutated", stdin=[sent]).stdout)
    flags = ("--resource", write(tmp_path / "r.yaml", [sent]), "--output", tmp_path / "out")
    run(tool("kyverno"), "apply", tmp_path / "p.yaml", *flags, env={"HOME": str(tmp_path)})
    theirs = next(filter(None, yaml.safe_load_all((tmp_path / "out/p-mutated.yaml").read_text())))
    assert ours == theirs != sent
