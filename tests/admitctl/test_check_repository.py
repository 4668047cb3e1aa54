"""`admitctl check .` on what a whole repository holds."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from harness import admitctl, binary, objects, run

GOOD, BAD = objects.deployment("good"), objects.deployment("bad", run_as_non_root=None)
TEMPLATE = "{{- if .Values.on }}\nkind: Deployment\n{{- end }}\n"


@pytest.fixture
def check(tmp_path):
    return lambda *args, **more: admitctl("check", *args, cwd=tmp_path, check=False, **more)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        (
            {
                "chart/Chart.yaml": "name: c",
                "chart/values.yaml": "on: true",
                "chart/templates/x.yaml": TEMPLATE,
            },
            "helm template",
        ),
        (
            {"prod/kustomization.yaml": "patches: [{path: x.yaml}]", "prod/x.yaml": BAD},
            "kustomize build",
        ),
        (
            {
                "x.yaml": objects.manifest(
                    "template.openshift.io/v1", "Template", "t", objects=[BAD]
                )
            },
            "oc process",
        ),
    ],
)
def test_what_must_be_rendered_gets_one_line(check, save, files, advice):
    save(GOOD)
    paths = [save(content, name) for name, content in files.items()]
    result = check(".")
    warning, _summary = result.stderr.splitlines()
    assert (result.code, advice in warning) == (0, True)
    assert check(".", "--strict").code == 2
    if advice != "oc process":
        assert check(paths[-1]).code != 0, "a file that is named is read"


def test_links_and_exclusions(check, save, tmp_path):
    save(BAD, "apps/bad.yaml")
    save("[", "vendor/lib/broken.yaml")
    for name, target in {
        "again.yaml": "apps/bad.yaml",
        "more": "apps",
        "gone.yaml": "nothing",
        "loop": ".",
    }.items():
        (tmp_path / name).symlink_to(target)
    assert check(".").code == 2
    assert check(".", "--exclude", "vendor").stderr == "1 object: 0 allowed, 1 denied\n"
    assert check("vendor/lib/broken.yaml", "--exclude", "*.yaml").code == 2


@pytest.mark.parametrize(
    ("document", "code"),
    [
        (GOOD, 0),
        (BAD, 1),
        (objects.manifest("v1", "ConfigMap", "c"), 0),
        (objects.manifest("serving.knative.dev/v1", "Service", "s"), 0),
        ("# nothing", 2),
        (GOOD | {"kind": "Unheard"}, 2),
        (GOOD | {"apiVersion": "extensions/v1beta1"}, 2),
        (objects.manifest("batch/v1beta1", "CronJob", "c"), 2),
        (objects.node_maintenance("m", "n"), 2),
    ],
)
def test_strict_fails_on_what_was_not_judged(check, save, document, code):
    file = save(document)
    assert (check(file).code, check(file, "--strict").code) == (code % 2, code)


@pytest.mark.parametrize("obj", [GOOD, objects.neoset("db")], ids=["Deployment", "NeoSet"])
@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "a.b-c"},
        {"name": "Web_App"},
        {"name": "a" * 254},
        {"labels": {"a": 1}},
        {"labels": {"a": None}},
        {"labels": {"a": "two words"}},
        {"labels": {"a/b/c": "d"}},
        {"labels": ["a"]},
        {"annotations": {"a": True}},
        {"annotations": {"Example.com/A": "any text"}},
        {"annotations": {"a b": "c"}},
        {"annotations": {"a": "x" * 300_000}},
    ],
    ids=lambda it: str(it)[:40],
)
def test_metadata_gets_the_api_servers_verdict(cluster, check, save, obj, metadata):
    obj = obj | {"metadata": obj["metadata"] | metadata}
    assert check(save(obj)).code == (0 if cluster.api.post(obj, dry_run=True).ok else 1)


def with_values(item, count):
    return yaml.dump(GOOD) + f"extra: [{f'{item},' * count}]\n"


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: with_values("{a: 1}", 49_000), 0),
        (lambda: with_values("{a: 1}", 499_000), 2),
        (lambda: with_values("[]", 3_000_000), 2),
        (lambda: json.dumps(GOOD | {"extra": [{}] * 3_000_000}), 2),
        (lambda: yaml.dump(GOOD) + "extra: " + "x" * (40 << 20), 2),
        (
            lambda: (
                with_values("{a: 1}", 1)
                + "a: &a ["
                + "{a: 1}," * 1000
                + "]\nb: ["
                + "*a," * 1000
                + "]"
            ),
            2,
        ),
    ],
    ids=["largest object", "largest document", "beyond it", "as JSON", "one string", "aliases"],
)
def test_half_a_gib_is_enough_for_a_verdict_or_a_refusal(save, make, code):
    capped = ("sh", "-c", 'ulimit -d 524288 && exec "$@"', "sh", binary("admitctl"))
    result = run(*capped, "check", "--no-schema", save(make()), check=False)
    assert result.code == code, result.stderr[:500]
    assert code == 0 or "more than" in result.stderr


def test_sarif_has_paths_from_the_root_and_fingerprints_that_survive_an_edit(save, tmp_path):
    (tmp_path / ".git").mkdir()

    def results(text):
        file = save(text, "k8s/my app.yaml")
        report = admitctl("check", file, "-osarif", cwd=file.parent, check=False).json()
        return report["runs"][0]["results"]

    (before,) = results(yaml.dump(BAD))
    other, after = results(yaml.dump_all([objects.deployment("b", run_as_non_root=None), BAD]))
    assert (
        after["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "k8s/my%20app.yaml"
    )
    assert (
        before["partialFingerprints"]
        == after["partialFingerprints"]
        != other["partialFingerprints"]
    )


def test_junit_has_times_and_standard_input_its_name(check):
    printed = check("-", "--stdin-name=chart.yaml", "-ojunit", stdin=json.dumps(BAD)).stdout
    suite = ElementTree.fromstring(printed)[0]
    assert float(suite.get("time")) >= float(suite[0].get("time")) >= 0
    assert suite[0].get("classname") == "chart.yaml"
