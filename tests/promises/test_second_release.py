"""Settings files and recordings of version 0.1.0, as far as they differ from the first release's.

The expected results are what its manual says. Its claims, its timestamp and its events for the
built-in webhooks are the first release's, which `test_stored.py` has.
"""

import json

import pytest

from harness import admitctl, http_event, objects
from policies.writing import write
from promises.capture_cluster import FILES, RELEASE
from promises.observe import URL

SETTINGS = RELEASE / "settings-files"


def owned(kind, namespace, **data):
    obj = objects.manifest("v1", kind, "it", namespace) | ({"data": data} if data else {})
    obj["metadata"]["labels"] = {"owner": "shop"}
    return obj


def check(folder, obj, settings):
    file = write(folder / "object.yaml", [obj])
    checked = admitctl("check", file, "--settings", SETTINGS / settings, "-ojson", check=False)
    return checked.json()["results"]


@pytest.mark.parametrize(("namespace", "is_allowed"), [("shop", False), ("karpenter", True)])
def test_its_example_settings(tmp_path, namespace, is_allowed):
    violator = objects.deployment("root", namespace, run_as_non_root=None)
    (result,) = check(tmp_path, violator, "example.yaml")
    assert result["allowed"] == is_allowed


@pytest.mark.parametrize(
    ("obj", "is_allowed", "is_warned"),
    [
        (owned("ConfigMap", "shop", frozen=""), False, False),
        (owned("ConfigMap", "legacy", frozen=""), True, False),
        (owned("ConfigMap", "legacy", password=""), False, False),
        (owned("ConfigMap", "lab", frozen=""), True, True),
        (owned("ConfigMap", "shop", paused=""), True, True),
        (owned("ServiceAccount", "shop"), True, False),
    ],
)
def test_the_keys_for_policies(tmp_path, obj, is_allowed, is_warned):
    (result,) = check(tmp_path, obj, "new-keys.yaml")
    assert (result["allowed"], bool(result["warnings"])) == (is_allowed, is_warned)
    assert "noted" not in json.dumps(result.get("changes"))


def test_a_webhook_that_is_not_enabled_stays_out(tmp_path):
    violator = objects.deployment("root", run_as_non_root=None)
    assert all(it["allowed"] for it in check(tmp_path, violator, "new-keys.yaml"))


def test_a_call_that_was_recorded_at_one_of_its_entries_replays(tmp_path):
    stored = json.loads((RELEASE / "cluster.json").read_text())["items"]
    urls = (entry["clientConfig"]["url"] for it in stored for entry in it.get("webhooks", []))
    path = next(it for it in urls if "/validate-policies/route-" in it).removeprefix(URL)
    for data, is_allowed in [({"frozen": ""}, False), ({"thawed": ""}, True)]:
        review = objects.review(owned("ConfigMap", "shop", **data))
        file = tmp_path / "recorded.json"
        file.write_text(json.dumps(http_event(path, json.dumps(review).encode())))
        replayed = admitctl("replay", file, *FILES, "-ojson").json()
        assert replayed["after"]["allowed"] == is_allowed
