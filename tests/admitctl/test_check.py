"""What another YAML parser, and a terminal, get from `admitctl check`."""

import os
import pty
import subprocess

import pytest
import yaml

from harness import admitctl, binary, objects
from harness.process import clean_env

GOOD = objects.deployment("good")
BAD = objects.deployment("bad", run_as_non_root=None)
HOSTILE = 'a\x1b[2J<b>&"]]>\n\u202e[x](https://example.com)'


def check(*args, **options):
    return admitctl("check", *args, check=False, **options)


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


def test_the_mutated_objects_keep_text_that_a_ci_log_would_obey(save):
    name = "a\n::error::b\n  ::warning::c ##[error]d ##vso[e] \x1b[2J\x9b\u202e\u200f\u2028 {0}"
    printed = check(save(yaml.dump(objects.deployment(name))), "--print-mutated").stdout
    assert yaml.safe_load(printed)["metadata"]["name"] == name


def check_into(stdout, file, **env):
    command = [binary("admitctl"), "check", file]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=clean_env(env))


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colours_a_terminal_unless_told_not_to(save, env, is_coloured):
    screen, terminal = pty.openpty()
    check_into(terminal, save(BAD), TERM="xterm", **env)
    assert (b"\x1b[" in os.read(screen, 4096)) is is_coloured
    os.close(screen)
    os.close(terminal)
