"""Mutating policies in check, test, audit and policies."""

import shutil

import pytest
import yaml

from harness import MUTATIONS, ROOT, admitctl, objects, run, tool
from mutations.cases import WIDGETS
from mutations.writing import annotate, apply, kyverno, map_, op, patch, pod
from policies.writing import KYVERNO, rule, vap, write

EXAMPLES = ROOT / "examples/mutations"
HOSTNAME = apply(spec={"hostname": "'hunter2'"})
NEEDS_IT = vap("web", "has(object.spec.hostname)", on=rule("pods"))


@pytest.fixture
def ctl(tmp_path):
    def ctl(command, policies, *args, stdin=()):
        given = ("--policies", write(tmp_path / "p.yaml", policies))
        return admitctl(command, *given, *args, stdin=yaml.safe_dump_all(stdin), check=False)

    return ctl


def test_check_mutates_and_then_validates(ctl, tmp_path):
    policies = [*NEEDS_IT, *map_("web", HOSTNAME)]
    warn = ("--settings", write(tmp_path / "s.yaml", [{MUTATIONS: {"mode": "warn"}}]))
    assert ctl("check", NEEDS_IT, "-", stdin=[pod()]).code == 1
    assert ctl("check", policies, "-", *warn, stdin=[pod()]).code == 1
    result = ctl("check", policies, "-", "--print-mutated", stdin=[pod()])
    expected = pod()
    expected["spec"]["hostname"] = "hunter2"
    assert (result.code, yaml.safe_load(result.stdout)) == (0, expected)


def test_check_does_not_pass_a_mutation_that_fails_or_that_it_cannot_make(ctl):
    broken = ctl("check", map_("web", patch(op("remove", "/spec/x"))), "-", "-ojson", stdin=[pod()])
    (finding,) = broken.json()["results"][0]["findings"]
    assert (broken.code, finding["webhook"], finding["rule"]) == (1, MUTATIONS, "web")

    lookup = annotate("a", "resource.Get('v1', 'configmaps', 'a', 'b').data.c")
    policies = map_("web", lookup, HOSTNAME)
    unknown = ctl("check", policies, "-", "-ojson", "--strict", stdin=[pod()])
    assert (unknown.code, unknown.json()["results"][0]["allowed"]) == (2, None)
    denied = ctl("check", policies + NEEDS_IT, "-", stdin=[pod()])
    assert denied.code == 1 and "not checked: web" in denied.stdout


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


def test_policies_says_when_it_has_no_schema(ctl):
    policy = map_("p", annotate("a", "''"), on=rule("widgets", WIDGETS["spec"]["group"]))
    without, given = ctl("policies", policy), ctl("policies", [*policy, WIDGETS])
    assert "no schema" in without.stdout + without.stderr
    assert "mutate" in given.stdout and "no schema" not in given.stdout + given.stderr


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        (map_("p"), "a mutation is required"),
        (map_("p", HOSTNAME | {"patchType": "JSONPatch"}), "its patchType takes jsonPatch"),
        (map_("p", HOSTNAME | {"patchType": "Merge"}), "unknown variant `Merge`"),
        (map_("p", HOSTNAME, on=rule("pods", operations="DELETE")), "a DELETE cannot be mutated"),
        (map_("p", apply("Object{")), "spec.mutations[0].applyConfiguration.expression"),
        (map_("p", HOSTNAME, validations=[{"expression": "true"}]), "validations"),
        (map_("p", HOSTNAME, bind={"validationActions": ["Deny"]}), "validationActions"),
        (map_("p", HOSTNAME)[1:] + vap("p", "true"), "no MutatingAdmissionPolicy"),
        ([*map_("p", HOSTNAME), kyverno("p", HOSTNAME)], "duplicate name"),
        ([kyverno("p", HOSTNAME, evaluation={"mutateExisting": {"enabled": True}})], "to Kyverno"),
        ([kyverno("p", HOSTNAME, targetMatchConstraints={"expression": "x"})], "targetMatch"),
        (vap("p", "Object{} != null"), "Object"),
    ],
)
def test_what_is_refused_has_its_file_and_its_cause(ctl, documents, words):
    result = ctl("policies", documents)
    assert result.code == 2 and "p.yaml:" in result.stderr and words in result.stderr


def test_the_examples_pass_their_tests():
    report = admitctl("test", EXAMPLES, "-ojson").json()
    passed = {it["policy"] for it in report["results"] if it["actual"] == "pass"}
    assert passed == {it.name for it in EXAMPLES.iterdir()}


@pytest.mark.parametrize(
    "folder",
    [it for it in sorted(EXAMPLES.iterdir()) if KYVERNO in (it / "policy.yaml").read_text()],
    ids=lambda it: it.name,
)
def test_the_examples_pass_in_kyverno_too(tmp_path, folder):
    result = run(tool("kyverno"), "test", folder, env={"HOME": str(tmp_path)})
    assert " Ok " in result.stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "said"),
    [
        (
            "patched.yaml",
            "fluent-bit:4.0",
            "fluent-bit:3",
            1,
            "image: fluent/fluent-bit:3\n  +",
        ),
        ("kyverno-test.yaml", "patched.yaml", "absent.yaml", 2, "absent.yaml"),
        ("kyverno-test.yaml", "result: skip", "result: pass", 1, "expected pass, got skip"),
    ],
)
def test_a_wrong_test_does_not_pass(tmp_path, file, old, new, code, said):
    path = shutil.copytree(EXAMPLES / "log-sidecar", tmp_path / "copy") / file
    path.write_text(path.read_text().replace(old, new))
    result = admitctl("test", tmp_path, check=False)
    assert result.code == code and said in result.stdout + result.stderr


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
