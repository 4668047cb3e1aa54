"""`admitctl check` on files, with no cluster."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from harness import ROOT, admitctl, binary, objects
from harness.process import clean_env

GOOD = objects.deployment("good")
BAD = objects.deployment("bad", run_as_non_root=None)
DENIAL = "need to set RunAsNonRoot"
HOSTILE = 'a\x1b[2J<b>&"]]>\n\u202e[x](https://example.com)'


def check(*args, **options):
    return admitctl("check", *args, check=False, **options)


def results(*args, **options):
    return check(*args, "--output", "json", **options).json()["results"]


def verdicts(*args, **options):
    return {result["name"]: result["allowed"] for result in results(*args, **options)}


def test_a_finding_has_the_file_line_object_field_and_fix():
    result = check("examples/bad/deployment.yaml")
    lines = (ROOT / "examples/bad/deployment.yaml").read_text().splitlines()
    line = lines.index("    spec:") + 1
    assert result.code == 1
    assert result.stdout == (
        f"examples/bad/deployment.yaml:{line}: denied: Deployment default/legacy: {DENIAL}\n"
        "  field: spec.template.spec.securityContext.runAsNonRoot\n"
        "  fix:   set it to true, or to false if the pod must run as root\n"
    )
    assert result.stderr == "1 object: 0 allowed, 1 denied\n"


def test_json_has_the_promised_keys(save):
    file = save(BAD)
    [result] = results(file)
    promised = {"file": str(file), "kind": "Deployment", "namespace": "default", "name": "bad"}
    assert result.items() >= (promised | {"allowed": False, "messages": [DENIAL]}).items()
    assert "runAsNonRoot: set it to true" in result["warnings"][0]


STREAM = "---\n# nothing\n---\n" + yaml.dump_all([GOOD, objects.namespace("x"), BAD]) + "---\n"
BARE = [{key: one[key] for key in ("metadata", "spec")} for one in (GOOD, BAD)]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(STREAM, id="documents"),
        pytest.param(STREAM.replace("\n", "\r\n"), id="crlf"),
        pytest.param(STREAM.encode("utf-8-sig"), id="bom"),
        pytest.param(STREAM.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(("\ufeff" + STREAM).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(("# café\n" + STREAM).encode("cp1252"), id="windows-1252"),
        pytest.param(STREAM.replace("true", "yes"), id="yes"),
        pytest.param(json.dumps(GOOD, indent="\t") + json.dumps(BAD), id="json-stream"),
        pytest.param({"apiVersion": "v1", "kind": "List", "items": [GOOD, BAD]}, id="list"),
        pytest.param({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": BARE}, id="api"),
    ],
)
def test_reads_files_as_people_save_them(save, content):
    file = save(content)
    assert verdicts(file) == {"good": True, "bad": False}
    assert verdicts("-", stdin=file.read_bytes()) == {"good": True, "bad": False}


def test_walks_folders(save, tmp_path):
    save(GOOD, "a/b/good.JSON")
    save(BAD, "bad.yml")
    save("not: [yaml", ".git/hidden.yaml")
    save("not: [yaml", "notes.txt")
    save("replicaCount: 1", "values.yaml")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    result = check(tmp_path)
    assert result.stderr == (
        f"warning: {tmp_path}/values.yaml:1: skipped a document that has no kind\n"
        "2 objects: 1 allowed, 1 denied; 1 of other kinds skipped\n"
    )


def test_a_broken_file_is_named_and_the_others_are_checked(save, tmp_path):
    broken = save("a: 1\nb: c: d\n---\n" + yaml.dump(GOOD))
    result = check(broken, tmp_path / "absent.yaml", save(BAD), "-o", "json")
    assert result.code == 2
    assert f"error: {broken}:2: " in result.stderr
    assert "absent.yaml: No such file or directory" in result.stderr
    assert [one["allowed"] for one in result.json()["results"]] == [True, False]
    assert [error["line"] for error in result.json()["errors"]] == [2, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"kind": "Deployment"}, "this Deployment has no apiVersion"),
        ({"apiVersion": "apps/v1"}, "this apps/v1 object has no kind"),
        (BAD | {"kind": "Deployment "}, '"Deployment " is not the name of a kind'),
        (BAD | {"metadata": {}}, "this Deployment has no metadata.name"),
        ([BAD], "kubectl takes no bare array of objects"),
        (yaml.dump(BAD).replace("default", "no"), "metadata.namespace must be text"),
        (yaml.dump(BAD).encode("utf-16-le"), "save it as UTF-8"),
        ("[" * 5000, "nested more than 100 levels deep"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_kubectl_cannot_read_never_passes(save, content, message):
    result = check(save(content))
    assert result.code == 2
    assert message in result.stderr


def test_refuses_a_file_over_the_limit(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate((128 << 20) + 1)
    assert "larger than the limit of 128 MiB" in check(tmp_path).stderr


def test_a_removed_api_version_is_skipped_with_a_warning(save):
    result = check(save(BAD | {"apiVersion": "extensions/v1beta1"}))
    assert result.code == 0
    assert "skipped Deployment bad: extensions/v1beta1 Deployment is removed" in result.stderr


def test_another_groups_deployment_is_just_another_kind(save):
    result = check(save(BAD | {"apiVersion": "example.com/v1"}), save(GOOD))
    assert result.stderr == "1 object: 1 allowed, 0 denied; 1 of other kinds skipped\n"


def test_finding_nothing_is_said_aloud():
    result = check("-", "-o", "json")
    assert "warning: nothing to check" in result.stderr
    assert result.json()["results"] == []


def test_a_node_maintenance_is_not_checked_without_a_cluster(save):
    file = save(objects.node_maintenance("m", "worker"))
    assert verdicts(file) == {"m": None}
    assert "not checked: NodeMaintenance m: its rules need a cluster" in check(file).stdout


def test_a_node_maintenance_update_needs_no_cluster(save):
    old, new = (save(objects.node_maintenance("m", node)) for node in "ab")
    assert results(new, "--old", old)[0]["messages"] == ["updating spec.NodeName isn't allowed"]


def test_a_tag_that_panics_the_yaml_parser_is_only_an_error(save):
    file = save("a: 1\nb: [!c, d]\n")
    result = check(file)
    assert result.code == 2
    assert result.stderr.startswith(f"error: {file}:")
    assert "what follows is not valid YAML" in result.stderr and "panicked" not in result.stderr


def test_an_unreadable_old_file_stops_the_check(save):
    result = check(save(GOOD), "--old", save("a: [1"))
    assert (result.code, result.stdout) == (2, "")
    assert "cannot use --old" in result.stderr


def test_prints_the_mutated_objects(save):
    texts = {"a": "yes", "b": "0644", "c": "1e3", "d": "x\ny\n", "e": "1_000", "f": HOSTILE}
    neoset = objects.neoset("db")
    neoset["metadata"]["annotations"] = texts
    printed = check(save(neoset), save(GOOD), "--print-mutated").stdout
    neoset, deployment = yaml.safe_load_all(printed)
    assert neoset["spec"]["updateStrategy"]["type"] == "InPlace"
    assert neoset["metadata"]["annotations"] == texts
    assert "deployment_timestamp" in deployment["metadata"]["annotations"]
    assert check("-", "--print-mutated", stdin=printed).stdout.startswith(printed.split("\n---")[0])


def test_mutates_before_it_validates(save):
    settings = save({"deployment-mutate": {"defaultRunAsNonRoot": True}})
    assert verdicts(save(BAD), "--settings", settings) == {"bad": True}


def test_follows_the_mode(save):
    result = check(save(BAD), "--settings", save("mode: warn"), "--webhook", "deployment-validate")
    assert result.code == 0
    assert f"warning: Deployment default/bad: {DENIAL}" in result.stdout


def test_an_empty_settings_file_is_said_aloud(save):
    assert "is empty, so the defaults apply" in check(save(GOOD), "--settings", save("")).stderr


def test_follows_exemptions_and_the_registrations(save):
    homeless = save(BAD | {"metadata": {"name": "bad"}})
    settings = save({"exemptions": [{"reason": "restores", "serviceAccounts": ["velero/velero"]}]})
    as_velero = ("--as", "system:serviceaccount:velero:velero")
    assert check(homeless, "--settings", settings).code == 1
    assert results(homeless, "--settings", settings, *as_velero)[0]["exemption"] == "restores"
    assert check(homeless, "--namespace", "kube-system").code == 0
    assert check(homeless, "--namespace", "openshift-dns").code == 1
    assert check(homeless, "--namespace", "openshift-dns", "--openshift").code == 0


@pytest.mark.parametrize(
    ("group", "flags", "code"),
    [
        ("system:authenticated", ["--as", "ann"], 0),
        ("system:authenticated", ["--as", "system:anonymous"], 1),
        ("system:serviceaccounts", ["--as", "ann"], 1),
        ("system:serviceaccounts", ["--as", "system:serviceaccount:ci:bot"], 0),
        ("system:serviceaccounts:ci", ["--as", "system:serviceaccount:ci:bot"], 0),
        ("system:serviceaccounts", ["--as", "system:serviceaccount:ci:bot", "--as-group", "x"], 1),
    ],
)
def test_adds_the_groups_that_the_api_server_adds(save, group, flags, code):
    settings = save({"exemptions": [{"reason": "trusted", "groups": [group]}]})
    assert check(save(BAD), "--settings", settings, *flags).code == code


def test_a_null_hides_no_fault_and_moves_none(save):
    deployment = objects.deployment("web")
    deployment["metadata"]["annotations"] = {"a": None}
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    container |= {"args": [None, "a", 80], "resources": {"limits": {"memory": "1GB"}}}
    assert [finding["field"] for finding in results(save(deployment))[0]["findings"]] == [
        "spec.template.spec.containers[0].args[2]",
        "spec.template.spec.containers[0].resources.limits.memory",
    ]


def test_the_schema_can_be_left_out(save):
    file = save(objects.neoset("db", serviceName="db"))
    assert results(file)[0]["messages"] == ["spec.serviceName: unknown field"]
    assert check(file, "--no-schema").code == 0


@pytest.fixture
def mixed(save):
    hostile = BAD | {"metadata": {"name": HOSTILE}}
    documents = yaml.dump_all([GOOD, hostile, objects.node_maintenance("m", "worker")])
    return save(documents, "a <b> #1.yaml"), save("a: [1")


def test_text_keeps_users_text_from_the_terminal(mixed):
    text = check(*mixed).stdout
    assert r'a\u{1b}[2J<b>&"]]>\n\u{202e}' in text
    assert "\x1b" not in text


def test_junit(mixed):
    suite = ElementTree.fromstring(check(*mixed, "-o", "junit").stdout).find("testsuite")
    counts = {key: suite.get(key) for key in ("tests", "failures", "errors", "skipped")}
    assert counts == {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    [failed] = [case for case in suite if case.find("failure") is not None]
    assert failed.get("classname") == str(mixed[0])
    assert '<b>&"]]>' in failed.get("name")
    assert failed.find("failure").get("message").startswith(f"{DENIAL}; metadata.name")


def test_sarif(mixed, tmp_path):
    [run] = check(*(file.name for file in mixed), "-o", "sarif", cwd=tmp_path).json()["runs"]
    denied, _bad_name, not_checked = run["results"]
    assert (denied["ruleId"], denied["level"]) == ("run-as-non-root", "error")
    assert not_checked["level"] == "note"
    assert "](" not in denied["message"]["text"]
    place = denied["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20%3Cb%3E%20%231.yaml"
    assert mixed[0].read_text().splitlines()[place["region"]["startLine"] - 1] == "    spec:"
    assert {"id": "run-as-non-root"} in run["tool"]["driver"]["rules"]
    assert run["invocations"][0]["executionSuccessful"] is False


def check_into(stdout, file, **env):
    command = [binary("admitctl"), "check", file]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=clean_env(env))


def test_a_closed_pipe_is_no_error_and_keeps_the_verdict(save):
    reader, writer = os.pipe()
    os.close(reader)
    done = check_into(writer, save(BAD))
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"1 object: 0 allowed, 1 denied\n")


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colours_a_terminal_unless_told_not_to(save, env, is_coloured):
    screen, terminal = pty.openpty()
    check_into(terminal, save(BAD), TERM="xterm", **env)
    assert (b"\x1b[" in os.read(screen, 4096)) is is_coloured
    os.close(screen)
    os.close(terminal)
