"""A function reads only the policies that a request needs, and never passes what it cannot read."""

import json
import re
from pathlib import Path

import pytest

from harness import POLICIES, admitctl, objects
from harness.gateway import FunctionError, http_event
from harness.project import path_of

from .writing import config, rule, vap, write

STORED = Path(__file__).with_name("bundle-v2.json")
EVERY_OBJECT = {"objectSelector": {}}
PROBE_LABELS = {"lambda-admission/probe": "", "lambda-admission/probe-report": ""}
SERVICE = objects.manifest("v1", "Service", "s", "shop")
INGRESS = objects.manifest("networking.k8s.io/v1", "Ingress", "i", "shop")


@pytest.fixture
def bundle(tmp_path):
    is_not_named = "object.metadata.name != '{}'".format
    documents = [
        *vap("a-services", is_not_named("s"), on=rule("services"), match=EVERY_OBJECT),
        *vap("b-anything", "object.kind == 'ConfigMap'", on=rule("*", "*"), match=EVERY_OBJECT),
        *vap("c-configmaps", is_not_named("bad"), match=EVERY_OBJECT),
    ]
    policies = write(tmp_path / "p.yaml", documents)
    return admitctl("bundle", "--webhook", POLICIES, "--policies", policies).stdout


@pytest.fixture
def start(start_function, tmp_path):
    def start(text):
        (tmp_path / "b.json").write_text(text)
        return start_function(POLICIES, env={"ADMISSION_BUNDLE": "b.json"})

    return start


def denied_by(function, obj):
    message = function.review(objects.review(obj)).get("status", {}).get("message", "")
    return re.findall(r"ValidatingAdmissionPolicy '(.+?)'", message)


def with_line_edited(bundle, policy, edit):
    lines = bundle.split("\n")
    place = next(n for n, line in enumerate(lines) if n > 0 and policy in line)
    assert edit(lines[place]) != lines[place]
    return "\n".join([*lines[:place], edit(lines[place]), *lines[place + 1 :]])


def change_one_character_of_the_expression(line):
    place = line.index('"expression":"') + 40
    return line[:place] + ("B" if line[place] == "A" else "A") + line[place + 1 :]


@pytest.mark.parametrize("reformat", [False, True])
def test_each_request_gets_its_policies_in_their_order(start, bundle, reformat):
    function = start(json.dumps(json.loads(bundle), indent=2) if reformat else bundle)
    assert denied_by(function, INGRESS) == ["b-anything"]
    assert denied_by(function, config("bad")) == ["c-configmaps"]
    assert denied_by(function, SERVICE) == ["a-services", "b-anything"]
    assert function.review(objects.review(config("good")))["allowed"]


@pytest.mark.parametrize(
    "damage", [change_one_character_of_the_expression, lambda line: "?" + line[1:]]
)
def test_a_damaged_policy_denies_its_own_requests_and_shows_in_a_probe(start, bundle, damage):
    function = start(with_line_edited(bundle, "c-configmaps", damage))
    assert denied_by(function, SERVICE) == ["a-services", "b-anything"]

    response = function.review(objects.review(config("good")))
    assert not response["allowed"]
    assert "bundle is damaged" in response["status"]["message"]

    probe = config("probe")
    probe["metadata"]["labels"] = PROBE_LABELS
    body = json.dumps(objects.review(probe, dry_run=True)).encode()
    reply = function.invoke(http_event(f"{path_of(POLICIES)}/route-0", body, "timeout=10s"))
    report = json.loads(reply["body"])["response"]["warnings"][1]
    assert "bundle is damaged" in json.loads(report.split(" ", 3)[3])["failedLookup"]


def test_a_bundle_that_is_cut_short_stops_the_function(start, bundle):
    with pytest.raises(FunctionError):
        start(bundle[:-20]).review(objects.review(config("good")))


def test_a_stored_bundle_of_version_2_still_runs(start):
    """Its expressions have many sorts of node and function, whose numbers must never change."""
    function = start(STORED.read_text())
    assert function.review(objects.review(config("good", size="3")))["allowed"]
    response = function.review(objects.review(config("big", size="30")))
    assert "big has the size 30" in response["status"]["message"]
