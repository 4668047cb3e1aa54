"""What users made with the release means the same to this build."""

import base64
import json
from datetime import datetime, timezone

import pytest
import yaml

from harness import PATHS, Stack, admitctl, objects
from harness.events import TIMESTAMP
from promises import observe, records
from promises.observe import RELEASE, stored

VIOLATOR = objects.deployment("root", run_as_non_root=None)


@pytest.fixture(scope="module")
def endpoint(cluster, tmp_path_factory):
    cluster.load(objects.node("spare"))
    with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
        yield stack


@pytest.fixture
def register(cluster, endpoint):
    """Creates stored registrations, pointed at this build's functions."""

    def register(file):
        cluster.load(*pointed_at(endpoint, file))
        cluster.await_registrations()

    yield register
    endpoint.unregister()


def pointed_at(stack, file):
    configurations = stored(file)["items"]
    for configuration in configurations:
        client = configuration["webhooks"][0]["clientConfig"]
        client["url"] = client["url"].replace(observe.URL, stack.gateway.url)
        client["caBundle"] = base64.b64encode(stack.gateway.ca.cert.read_bytes()).decode()
    return configurations


def ctl(cluster, *args):
    return admitctl(*args, "--kubeconfig", cluster.admin_kubeconfig, check=False)


def is_checked(cluster):
    cluster.await_registrations()
    return "need to set RunAsNonRoot" in str(cluster.api.post(VIOLATOR, dry_run=True).body)


@pytest.mark.parametrize("file", stored("verdicts.json"))
def test_a_settings_file_gives_the_same_verdicts(file):
    assert observe.verdicts(file) == stored("verdicts.json")[file]


@pytest.mark.parametrize("file", stored("verdicts.json"))
@pytest.mark.parametrize("case", observe.events(), ids=str)
def test_each_function_starts_with_the_settings_in_its_environment(start_function, case, file):
    function = start_function(case.function, settings=yaml.safe_load((RELEASE / file).read_text()))
    assert function.invoke(case.read())["statusCode"] == 200


@pytest.mark.parametrize(("folder", "count"), [("events", 5), ("recording", 2)])
def test_events_and_recordings_replay(folder, count):
    assert f"{count} reviews: {count} the same" in admitctl("replay", RELEASE / folder).stderr


def test_registrations_reach_the_functions_and_pass_doctor(cluster, register):
    register("registered.json")
    assert is_checked(cluster)
    doctor = ctl(cluster, "doctor")
    assert doctor.code == 0, doctor.stdout
    assert doctor.stdout.count("the API server reaches it") == len(PATHS)


def test_registrations_can_be_disabled(cluster, register):
    register("registered.json")
    assert ctl(cluster, "disable", "--watch=0").stdout.count(" disabled\n") == len(PATHS)
    assert not is_checked(cluster)


def test_disabled_registrations_are_known_as_such_and_can_be_enabled(cluster, endpoint, register):
    register("disabled.json")
    assert not is_checked(cluster)
    doctor = ctl(cluster, "doctor")
    assert (doctor.code, doctor.stdout.count("admitctl enable")) == (1, len(PATHS))
    assert ctl(cluster, "disable", "--watch=0").stdout.count("disabled already") == len(PATHS)

    enable = ctl(cluster, "enable")

    assert enable.code == 0, enable.stderr
    assert is_checked(cluster)
    for before in pointed_at(endpoint, "registered.json"):
        assert cluster.api.get(before)["webhooks"] == before["webhooks"]


def test_a_claim_keeps_others_out_and_lets_its_holder_in(cluster, start_function):
    node = cluster.api.create(objects.node("worker"))
    text = json.dumps(claim := stored("claim.json"))
    claim = json.loads(
        text.replace(claim["metadata"]["ownerReferences"][0]["uid"], node["metadata"]["uid"])
    )
    claim["spec"]["renewTime"] = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    cluster.load(claim)
    env = {"KUBECONFIG": cluster.admin_kubeconfig}
    function = start_function("nodemaintenance-validate", settings=observe.CLAIMS, env=env)

    def create(name):
        return function.review(objects.review(objects.node_maintenance(name, "worker")))

    assert "has just claimed this node" in create("second")["status"]["message"]
    assert create("first")["allowed"]


def test_a_timestamp_stays_until_the_spec_changes(cluster, register):
    deployment = stored("stamped.json")
    stamp = deployment["metadata"]["annotations"]["deployment_timestamp"]
    cluster.load(deployment)
    register("registered.json")

    def stamp_after(patch):
        return cluster.api.patch(deployment, patch)["metadata"]["annotations"][
            "deployment_timestamp"
        ]

    assert stamp_after({"metadata": {"annotations": None}}) == stamp
    renewed = stamp_after({"spec": {"replicas": 2}})
    assert renewed != stamp
    assert TIMESTAMP.fullmatch(renewed)


def test_the_workers_records_still_say_what_it_has_done(cluster):
    records.load(cluster)
    # Nothing is adopted, generated or patched again, and what a user deleted stays deleted.
    assert records.sweep(cluster) == set()

    cluster.api.delete(records.trigger("leaving"))
    cluster.load(records.config("expired"))
    state = f"{records.RECORDS}/lambda-admission-record-rules"
    years_ago = cluster.api.get(state)["data"]["state"].replace('"time":"20', '"time":"19')
    cluster.api.patch(state, {"data": {"state": years_ago}})
    assert records.sweep(cluster) == {
        "deleted configmaps recorded/leaving-synchronized",
        "deleted configmaps recorded/expired",
    }
