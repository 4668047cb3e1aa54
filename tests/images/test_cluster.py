"""Through a real API server and the Lambda binaries, on a cluster that already has a workload."""

import base64
import json
from dataclasses import dataclass, replace

import pytest

from harness import MUTATIONS, POLICIES, admitctl, objects, wait_for
from harness.api import object_path
from images.cosign import BUNDLES
from images.policies import CLASSIC, FORMATS, NO_LOG, classic, flags, pod, signed_by
from images.registry import Image
from operations.rules import reports
from policies.workloads import workloads
from policies.writing import write

ONLY = (f"--webhook={MUTATIONS}", f"--webhook={POLICIES}")


@dataclass
class Images:
    signed: Image
    bundled: Image
    unsigned: Image


@pytest.fixture(scope="module")
def images(registry, cosign, key):
    signed = cosign.sign(registry.push("shop/app"), key)
    bundled = cosign.sign(registry.push_index("shop/tool"), key, BUNDLES)
    return Images(signed, bundled, registry.push("shop/app", "unsigned"))


@pytest.fixture(scope="module")
def controllers(cluster):
    cluster.load(objects.namespace("shop"), objects.namespace("kyverno"))
    cluster.start_controllers(["deployment", "replicaset"], with_service_accounts=True)


def enforce(stack, *policies):
    stack.unregister()
    stack.run_policies([write(stack.folder / "policies.yaml", policies)])
    stack.register(*ONLY)
    return stack.cluster.api


def deployment(name, image):
    made = objects.deployment(name, "shop")
    made["spec"]["replicas"] = 1
    made["spec"]["template"]["spec"]["containers"] = [{"name": "app", "image": image}]
    return made


def pods_of(api, name):
    pods = api.get("/api/v1/namespaces/shop/pods")["items"]
    return [it for it in pods if it["metadata"]["name"].startswith(f"{name}-")]


def images_in(value):
    if isinstance(value, list):
        return [image for it in value for image in images_in(it)]
    if not isinstance(value, dict):
        return []
    return [value["image"]] if "image" in value else images_in(list(value.values()))


@pytest.mark.parametrize("format", FORMATS, scope="class")
class TestEachFormat:
    @pytest.fixture(scope="class")
    @classmethod
    def old(cls, format, stack, controllers, images):
        """The names of two Deployments from before the policy: one is signed, and one is not."""
        stack.unregister()
        names = [f"{it}-{format.lower()}" for it in ("signed", "unsigned")]
        for name, image in zip(names, (images.signed, images.unsigned), strict=True):
            stack.cluster.api.create(deployment(name, image.tagged))
            wait_for(lambda name=name: pods_of(stack.cluster.api, name), "the first Pod")
        return names

    @pytest.fixture(scope="class")
    @classmethod
    def api(cls, format, stack, old, pattern, key):
        return enforce(stack, signed_by(format, pattern, key.public))

    def test_tags_are_pinned_in_every_kind_of_container(self, api, format, images):
        written = pod(format.lower(), images.signed.tagged, "other.example/sidecar:1")
        written["spec"]["initContainers"] = [{"name": "init", "image": images.bundled.tagged}]
        pinned = [images.signed.pinned, "other.example/sidecar:1", images.bundled.pinned]
        assert sorted(images_in(api.create(written)["spec"])) == sorted(pinned)

        written["spec"]["initContainers"][0]["image"] = images.unsigned.tagged
        assert not api.post(written | {"metadata": {"name": "b", "namespace": "shop"}}).ok

        def debug(image):
            patch = {"spec": {"ephemeralContainers": [{"name": "debug", "image": image.tagged}]}}
            path = f"{object_path(written)}/ephemeralcontainers"
            return api.request("PATCH", path, patch, "application/strategic-merge-patch+json")

        assert "denied the request" in debug(images.unsigned).body["message"]
        debugged = debug(images.bundled).checked()
        assert images_in(debugged["spec"]["ephemeralContainers"]) == [images.bundled.pinned]

    def test_workloads_are_pinned_and_verified(self, api, images):
        for workload in workloads("example"):
            for image, is_signed in [(images.signed, True), (images.unsigned, False)]:
                written = json.loads(
                    json.dumps(workload).replace('"image": "example"', f'"image": "{image.tagged}"')
                )
                response = api.post(written, dry_run=True)
                assert response.ok == is_signed, response.body
                assert not is_signed or images_in(response.body["spec"]) == [image.pinned]

    def test_a_tag_that_moves_between_the_phases_gets_nothing_unverified_in(
        self, api, stack, registry, images, monkeypatch
    ):
        mutate = stack.functions[MUTATIONS].invoke
        for first, second in [(images.signed, images.unsigned), (images.unsigned, images.signed)]:

            def move_after(event, second=second):
                reply = mutate(event)
                registry.retag(second, "moving")
                return reply

            registry.retag(first, "moving")
            monkeypatch.setattr(stack.functions[MUTATIONS], "invoke", move_after)
            moving = replace(first, tag="moving")
            response = api.post(pod("moving", moving.tagged), dry_run=True)
            assert response.ok == (first == images.signed), response.body
            assert not response.ok or images_in(response.body["spec"]) == [moving.pinned]

    def test_scaling_asks_no_registry_and_the_new_pods_are_verified(
        self, api, old, registry, images
    ):
        signed, unsigned = (f"/apis/apps/v1/namespaces/shop/deployments/{it}" for it in old)
        registry.requests.clear()
        for path in signed, unsigned:
            scaled = api.request(
                "PATCH",
                f"{path}?dryRun=All",
                {"spec": {"replicas": 2}},
                "application/merge-patch+json",
            )
            assert "@" not in images_in(scaled.checked()["spec"])[0]
        assert registry.requests == []

        for path in signed, unsigned:
            api.patch(path, {"spec": {"replicas": 2}})
        wait_for(lambda: len(pods_of(api, old[0])) == 2, "the new Pod")
        found = {image for it in pods_of(api, old[0]) for image in images_in(it["spec"])}
        assert found == {images.signed.tagged, images.signed.pinned}
        wait_for(
            lambda: "denied the request" in json.dumps(api.get(unsigned)["status"]), "a denial"
        )
        assert len(pods_of(api, old[1])) == 1
        api.patch(unsigned, {"spec": {"replicas": 1}})
        replica_sets = api.get("/apis/apps/v1/namespaces/shop/replicasets")["items"]
        assert sum(it["metadata"]["name"].startswith(f"{old[0]}-") for it in replica_sets) == 1

    def test_a_scan_reports_what_is_unsigned_and_a_failing_registry_as_an_error(
        self, api, format, stack, old, registry, pattern, key, tmp_path
    ):
        def scan():
            given = flags(tmp_path, [signed_by(format, pattern, key.public)], reports=True)
            admitctl("reconcile", *given, "--kubeconfig", stack.cluster.admin_kubeconfig)
            found = reports(stack.cluster, "shop")
            return [{it["result"] for it in found[f"Deployment {name}"]["results"]} for name in old]

        assert scan() == [{"pass"}, {"fail"}]
        with registry.behaving(failure=503):
            assert scan() == [{"error"}, {"error"}]

    def test_a_verified_digest_costs_no_round_trip(self, api, registry, images):
        assert api.post(pod("first", images.bundled.pinned), dry_run=True).ok
        registry.requests.clear()
        assert api.post(pod("again", images.bundled.pinned), dry_run=True).ok
        assert not any(images.bundled.repository in it for it in registry.requests)

    def test_an_image_passes_as_soon_as_it_is_signed(self, api, format, registry, cosign, key):
        image = registry.push(f"late/{format.lower()}")
        claim = {
            "kyverno.io/verify-images": json.dumps({image.tagged: "pass", image.by_digest: "pass"})
        }
        written = pod("late", image.tagged)
        written["metadata"]["annotations"] = claim
        assert not api.post(written, dry_run=True).ok
        cosign.sign(image, key)
        assert api.post(written, dry_run=True).ok

    def test_disable_stops_the_pinning_and_the_verifying(self, api, stack, registry, images):
        def switch(*command):
            admitctl(*command, "--policy=signed", "--kubeconfig", stack.cluster.admin_kubeconfig)
            stack.cluster.await_registrations()
            registry.requests.clear()
            pods = (pod("p", it.tagged) for it in (images.signed, images.unsigned))
            answers = [api.post(it, dry_run=True) for it in pods]
            return [images_in(it.body["spec"]) if it.ok else "denied" for it in answers]

        assert switch("disable", "--watch=0") == [[images.signed.tagged], [images.unsigned.tagged]]
        assert registry.requests == []
        assert switch("enable") == [[images.signed.pinned], "denied"]

    @pytest.mark.parametrize("status", [429, 503])
    def test_a_failing_registry_is_a_try_again(self, api, stack, registry, images, status):
        for image in images.signed.tagged, images.unsigned.pinned:
            with registry.behaving(failure=status):
                message = api.post(pod("busy", image), dry_run=True).body["message"]
            assert "please try again" in message and str(status) in message
        assert stack.functions[POLICIES].log_line(name="busy")["LookupFailures"] == 1


def test_the_denial_is_kyvernos(stack, controllers, pattern, key, images):
    api = enforce(stack, signed_by(CLASSIC, pattern, key.public))
    message = api.post(pod("p", images.unsigned.tagged), dry_run=True).body["message"]
    assert "resource Pod/default/p was blocked due to the following policies" in message
    reason = ".attestors[0].entries[0].keys: no signatures found"
    assert f"  verify: 'failed to verify image {images.unsigned.tagged}: {reason}'" in message


def test_warn_mode_pins_nothing_and_warns_only_of_what_is_unsigned(
    stack, controllers, pattern, key, images, monkeypatch
):
    monkeypatch.setattr(stack, "settings", {"mode": "warn"})
    for format in FORMATS:
        api = enforce(stack, signed_by(format, pattern, key.public))
        for image in images.signed, images.unsigned:
            response = api.post(pod("p", image.tagged), dry_run=True)
            assert images_in(response.checked()["spec"]) == [image.tagged]
            warnings = [it for it in response.warnings if "would change" not in it]
            assert len(warnings) == (image == images.unsigned), warnings


def test_a_key_and_a_credential_come_from_allowed_secrets(
    stack, controllers, registry, pattern, key, images, monkeypatch
):
    login = base64.b64encode(b"robot:hunter2").decode()
    config = json.dumps({"auths": {registry.host: {"auth": login}}})
    stack.cluster.load(
        objects.manifest(
            "v1", "Secret", "pull", "kyverno", stringData={".dockerconfigjson": config}
        ),
        objects.manifest("v1", "Secret", "key", "shop", stringData={"cosign.pub": key.public}),
    )
    attestors = [{"entries": [{"keys": {"secret": {"namespace": "shop", "name": "key"}} | NO_LOG}]}]
    policy = classic(pattern, attestors=attestors, imageRegistryCredentials={"secrets": ["pull"]})
    monkeypatch.setattr(stack, "settings", {"allowSecrets": ["kyverno/pull", "shop/key"]})
    api = enforce(stack, policy)
    stack.cluster.await_permission(verb="get", resource="secrets", namespace="shop", name="key")
    with registry.behaving(authorization=f"Basic {login}"):
        assert images_in(
            api.post(pod("p", images.signed.tagged), dry_run=True).checked()["spec"]
        ) == [images.signed.pinned]
        assert (
            "no signatures found"
            in api.post(pod("p", images.unsigned.tagged), dry_run=True).body["message"]
        )
    with registry.behaving(authorization="Basic other"):
        assert (
            "401 Unauthorized"
            in api.post(pod("p", images.signed.tagged), dry_run=True).body["message"]
        )
    assert not any(login in it.output() for it in stack.functions.values())
