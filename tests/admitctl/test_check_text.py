"""Users' text stays text in each of `admitctl check`'s outputs."""

import re

import pytest
import yaml

from harness import admitctl, objects

HOSTILE = "a\n::error::b\n  ::warning::c ##[error]d ##vso[e] \x1b[2J\x9b\u202e\u200f\u2028 {0}"
OBEYED = re.compile(r"^\s*::|##\w*\[|[\x00-\x09\x0b-\x1f\x7f-\x9f\u200f\u2028\u202e]", re.MULTILINE)


@pytest.fixture
def check(save, tmp_path):
    """Checks files that have the text in their names, in a finding, a warning and an error."""
    denied = objects.deployment(HOSTILE, run_as_non_root=None)
    denied["metadata"]["annotations"] = {"::error::key": HOSTILE}
    removed = denied | {"apiVersion": "extensions/v1beta1"}
    save(yaml.dump_all([denied, removed]), "::error::##[error].yaml")
    save("a: [1", f"{HOSTILE}.yaml")
    files = sorted(file.name for file in tmp_path.iterdir())
    return lambda *flags: admitctl("check", *flags, *files, cwd=tmp_path, check=False)


@pytest.mark.parametrize(
    "flag", ["-otext", "-ojson", "-ojunit", "-osarif", "--print-mutated"], ids=str
)
def test_no_output_holds_what_a_terminal_or_a_ci_log_obeys(check, flag):
    result = check(flag)
    assert "::warning::c" in result.stdout
    assert ":warning::c" in result.stderr
    assert OBEYED.findall(result.stdout + result.stderr) == []


def test_json_and_yaml_keep_the_values(check):
    assert check("-ojson").json()["results"][0]["name"] == HOSTILE
    assert yaml.safe_load(check("--print-mutated").stdout)["metadata"]["name"] == HOSTILE


def test_sarif_messages_have_no_placeholders(check):
    [run] = check("-osarif").json()["runs"]
    assert " {{0}}: " in run["results"][0]["message"]["text"]
