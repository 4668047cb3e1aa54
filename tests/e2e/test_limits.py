"""The largest objects, and the longest answers, that an API server lets through."""

import json

import pytest

from harness import ApiError, objects


def deployment_with_value(name, value):
    deployment = objects.deployment(name)
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    container["env"] = [{"name": "BLOB", "value": value}]
    return deployment


def neoset_with_violations(name, count):
    """Each bare container lacks two requests and a probe."""
    return objects.neoset(name, pod={"containers": [{"name": "c"}] * (count // 3)})


def test_an_object_near_etcds_limit_is_judged_and_stored_whole(stack, api, name):
    value = "x" * 1_500_000
    deployment = api.create(deployment_with_value(name, value))

    with stack.gateway.record() as exchanges:
        updated = api.patch(deployment, {"spec": {"replicas": 2}})
    with pytest.raises(ApiError, match="need to set RunAsNonRoot"):
        api.patch(deployment, {"spec": {"template": {"spec": {"securityContext": None}}}})

    assert [len(exchange.event["body"]) > 3_000_000 for exchange in exchanges] == [True, True]
    assert updated["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == value


def test_failure_policy_decides_on_an_object_too_large_for_an_event(stack, api, name):
    # A quote takes two bytes in the review and four in the event, and an update holds it twice.
    deployment = api.create(deployment_with_value(name, '"' * 1_000_000))
    change = {"spec": {"replicas": 2}}

    with pytest.raises(ApiError, match='failed calling webhook "mdeployment.kb.io"'):
        api.patch(deployment, change)
    with stack.configured({"mode": "warn"}):
        assert api.patch(deployment, change)["spec"]["replicas"] == 2

    api.delete(deployment)
    assert not api.exists(deployment)


def test_150_000_violations_make_a_short_denial_that_says_it_stopped_counting(stack, api, name):
    with stack.gateway.record() as exchanges:
        response = api.post(neoset_with_violations(name, 150_000))

    *listed, rest = response.body["details"]["causes"]
    assert response.status == 422
    assert listed[0]["message"] == "Required value: a CPU request is required"
    assert rest["message"] == "and at least 1805 more violations"
    assert len(exchanges[-1].body.encode()) < 1_000_000


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_api_server_passes_on_every_warning_uncut(stack, api, name, language):
    with stack.configured({"mode": "warn", "language": language}), stack.gateway.record() as calls:
        response = api.post(neoset_with_violations(name, 900))

    sent = calls[-1].response["warnings"]
    assert response.status == 201
    assert [json.loads(header.encode("latin-1")) for header in response.warnings] == sent
    assert sent[-1] == f"and {900 - len(sent[:-1])} more warnings"


def test_a_long_value_with_control_characters_is_echoed_short_and_inert(stack, api, name):
    strategy = {"maxUnavailable": "\x1b[2J\n" + "x" * 100_000}
    neoset = objects.neoset(name, updateStrategy=strategy)

    denial = api.post(neoset).body["message"]
    with stack.configured({"mode": "warn"}):
        [warning] = api.post(neoset).warnings

    for text in (denial, warning):
        assert "must be an integer or a percentage" in text
        assert len(text) < 400
        assert "\x1b" not in text and "\n" not in text
