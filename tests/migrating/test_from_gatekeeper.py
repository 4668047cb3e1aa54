"""docs/migrating/gatekeeper.md, from a cluster with Gatekeeper's objects to one that has none."""

import json

from migrating.journey import crd, denial_of_a_bare_replica_set, failures, following, pod, seed

CONSTRAINTS = "constraints.gatekeeper.sh/v1beta1"


def test_the_whole_journey(bare_cluster, moto_url, tmp_path):
    cluster, api = bare_cluster, bare_cluster.api
    seed(
        cluster,
        "gatekeeper.yaml",
        crd("config.gatekeeper.sh/v1alpha1", "Config", "Namespaced"),
        crd("templates.gatekeeper.sh/v1", "ConstraintTemplate"),
        crd("mutations.gatekeeper.sh/v1", "ModifySet"),
        crd(CONSTRAINTS, "NoPrivilege"),
        crd(CONSTRAINTS, "NeedsOwner"),
    )
    with following("gatekeeper.md", cluster, moto_url, tmp_path) as journey:
        with journey.with_steady_writes():
            exported = journey.take_step(1)
            assert exported.code == 0, exported
            assert "Argo CD application guardrails" in exported.stdout
            assert "ignored: Config shop/config" in exported.stdout
            notes = [it for it in exported.stdout.splitlines() if " reaches " in it]
            assert notes == [
                "note: no-privileged reaches kube-system, where nothing is checked here"
            ]
            (exemption,) = journey.settings()["exemptions"]
            assert exemption["namespaces"] == ["gatekeeper-system", "lab"]
            assert journey.settings()["policy-validate"] == {"extraOperations": ["DELETE"]}

            journey.take_step(2)
            assert "spot" not in json.dumps(api.post(pod("new"), dry_run=True).checked())
            verified = journey.take_step(3)
            assert set(failures(verified)) == {"mode"}, verified
            assert "3 agree, 0 differ" in verified.stdout

            # With the whole list, an object that is not on it has passed.
            status = f"/apis/{CONSTRAINTS}/needsowners/owners/status"
            api.patch(status, {"status": {"totalViolations": 2}})
            differences = failures(journey.verify())["results"]
            assert differences.startswith("Pod shop/worker: owners passes in the engine")
            api.patch(status, {"status": {"auditTimestamp": "2020-01-01T00:00:00Z"}})
            verified = journey.verify()
            assert "results" not in failures(verified)
            assert "Pod shop/worker: owners fails here, and Gatekeeper's last" in verified.stdout
            api.patch(status, {"status": {"totalViolations": 3}})

            assert failures(journey.take_step(4)) == {}
            assert journey.admitctl("disable", "--policy", "no-privileged").code == 0
            assert failures(journey.verify()) == {"rules": "disabled: no-privileged\n"}
            assert journey.admitctl("enable", "--policy", "no-privileged").code == 0
            cluster.await_registrations()
            journey.remove_the_stand_in()
            doctor = journey.take_step(5)
            assert doctor.code == 0, doctor
            assert "leftovers" not in doctor.stdout

        assert "[no-privileged] the container app is" in denial_of_a_bare_replica_set(cluster)
        with journey.account.gateway.down():
            assert "policy-validate is not reached" in failures(journey.verify())["endpoint"]
        for namespace in ("lab", "vendor"):
            assert api.post(pod("anything", namespace, privileged=True), dry_run=True).ok
        tolerations = api.post(pod("new"), dry_run=True).checked()["spec"]["tolerations"]
        assert [it["key"] for it in tolerations].count("spot") == 1

        ignored = {"metadata": {"labels": {"admission.gatekeeper.sh/ignore": "yes"}}}
        api.patch("/api/v1/namespaces/shop", ignored)
        assert not api.post(pod("intruder", privileged=True), dry_run=True).ok
