"""The same policies in check, audit, replay, serve, doctor and the off switch."""

import json

import pytest
import yaml

from admitctl.server import Server
from harness import PATHS, POLICIES, admitctl, objects
from policies.workloads import NO_NGINX, workloads
from policies.writing import config, in_function, kyverno, labelled, rule, vap, write

ONLY = f"--webhook={POLICIES}"
IN_PROD = {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}
PROD = objects.namespace("prod")
PROD["metadata"]["labels"] = {"tier": "prod"}


@pytest.fixture
def check(tmp_path):
    def check(policies, documents, *flags):
        files = (
            "--policies",
            write(tmp_path / "p.yaml", policies),
            write(tmp_path / "o.yaml", documents),
        )
        return admitctl("check", *files, "-ojson", *flags, check=False)

    return check


@pytest.fixture
def ctl(cluster):
    return lambda command, *args: admitctl(
        command, "--kubeconfig", cluster.admin_kubeconfig, *args, check=False
    )


def test_check_gives_a_policy_the_defaults_that_the_api_server_does(cluster, check):
    pod = {
        "containers": [
            {
                "name": "c",
                "image": "i",
                "ports": [{"containerPort": 80}],
                "livenessProbe": {"httpGet": {"port": 80}},
            }
        ],
        "volumes": [{"name": "v", "secret": {"secretName": "s"}}],
    }
    spec = {
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod},
    }
    job = {"template": {"spec": pod | {"restartPolicy": "Never"}}}
    for obj in [
        *(
            objects.manifest("apps/v1", kind, "w", "default", spec=spec)
            for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
        ),
        objects.manifest(
            "batch/v1",
            "CronJob",
            "w",
            "default",
            spec={"schedule": "* * * * *", "jobTemplate": {"spec": job}},
        ),
    ]:
        stored = cluster.api.post(obj, dry_run=True).checked()["spec"]
        policy = kyverno("same", f"object.spec == {json.dumps(stored)}", on=rule("*", "*"))
        assert check([policy], [obj], ONLY).code == 0, (obj["kind"], stored)


def test_audit_lists_each_kind_and_its_suggestions_cover_no_more(cluster, ctl, tmp_path):
    role = objects.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "old")
    cluster.load(PROD, config("old"), config("old", "prod"), labelled(role, "old"))
    policy = vap(
        "old",
        "false",
        on=rule("configmaps clusterroles", "*"),
        match=IN_PROD,
        bind={"validationActions": ["Audit"]},
    )
    flags = (ONLY, "--policies", write(tmp_path / "p.yaml", policy))
    denied = [
        (it["kind"], it["namespace"])
        for it in ctl("audit", *flags, "-ojson").json()["results"]
        if not it["allowed"]
    ]
    assert denied == [("ConfigMap", "prod"), ("ClusterRole", None)]

    suggested = tmp_path / "s.yaml"
    suggested.write_text(ctl("audit", *flags, "--suggest-exemptions").stdout)
    assert ctl("audit", *flags, "--settings", suggested).code == 0
    cluster.load(labelled(config("new", "prod"), "old"))
    assert ctl("audit", *flags, "--settings", suggested).code == 1


def test_replay_repeats_a_recording_and_shows_what_a_new_policy_would_deny(tmp_path):
    today = ("--policies", write(tmp_path / "today/p.yaml", vap("p", "false")).parent)
    webhook = yaml.safe_load(
        admitctl("manifests", "--url=https://h", ONLY, *today, *in_function(tmp_path)).stdout
    )["webhooks"][0]
    with Server(tmp_path / "serve", *today, "--record", tmp_path / "recorded") as server:
        path = webhook["clientConfig"]["url"].removeprefix("https://h")
        assert not server.review(path, objects.review(config("p")))["response"]["allowed"]
        for function in ("deployment-mutate", "deployment-validate"):
            server.review(PATHS[function], objects.review(objects.deployment("web")))
    assert "3 the same" in admitctl("replay", tmp_path / "recorded", *today).stderr
    assert "pass --policies" in admitctl("replay", tmp_path / "recorded", check=False).stderr

    proposed = write(tmp_path / "next/p.yaml", [*vap("p", "false"), kyverno("new", "false")]).parent
    result = admitctl(
        "replay", tmp_path / "recorded", *today, "--compare", proposed, "-ojson", check=False
    )
    (changed,) = (it for it in map(json.loads, result.stdout.splitlines()) if it["differs"])
    assert (result.code, changed["before"]["allowed"]) == (1, True)
    assert changed["after"]["status"]["message"].startswith("Policy new failed: ")


def test_modes_exemptions_doctor_and_the_switch_work_as_for_the_others(stack, ctl):
    api, file = (
        stack.cluster.api,
        write(stack.folder / "p.yaml", vap("p", "false") + vap("q", "false")),
    )
    stack.cluster.load(*map(objects.namespace, ("legacy", "slow")))
    stack.settings = {
        "exemptions": [
            {"reason": "old", "namespaces": ["legacy"], "rules": ["p"]},
            {"reason": "moving", "namespaces": ["slow"], "mode": "warn"},
            {"reason": "a glob", "namespaces": ["dev-*"]},
        ]
    }
    stack.run_policies([file])
    stack.register()

    def outcome(*args):
        response = api.post(config(*args), dry_run=True)
        return response.ok, len(response.warnings)

    assert [outcome("p"), outcome("p", "legacy"), outcome("q", "legacy"), outcome("p", "slow")] == [
        (False, 0),
        (True, 0),
        (False, 0),
        (True, 1),
    ]
    assert (
        "the API server reaches it"
        in ctl("doctor", ONLY, "--policies", file, *in_function(stack.folder)).stdout
    )
    other = write(stack.folder / "other.yaml", [kyverno("k", "true")])
    assert (
        "not registered for what these policies match"
        in ctl("doctor", ONLY, "--policies", other).stdout
    )

    for command, flags, is_allowed in ("disable", ["--watch=0"], True), ("enable", [], False):
        assert ctl(command, ONLY, *flags).code == 0
        stack.cluster.await_registrations()
        assert outcome("p")[0] == is_allowed

    stack.settings = {"mode": "warn"}
    stack.run_policies([file])
    assert outcome("p") == (True, 1)


def test_an_outage_blocks_only_what_a_denying_policy_matches_and_nothing_is_judged_twice(stack):
    api, warn = stack.cluster.api, {"validationActions": ["Warn"]}
    denying = vap(
        "d", "true", on=rule("configmaps namespaces", operations="CREATE", scope="Namespaced")
    )
    stack.settings = {}
    stack.run_policies(
        [write(stack.folder / "p.yaml", denying + vap("w", "false", on=rule("*", "*"), bind=warn))]
    )
    stack.register()
    others = [objects.manifest("v1", "ServiceAccount", "a", "default"), objects.namespace("n")]
    writes = [config("w"), *(labelled(it, "w") for it in others)]
    assert [len(api.post(it, dry_run=True).warnings) for it in writes] == [1, 1, 1]

    del stack.gateway.routes[POLICIES]
    assert [api.post(it, dry_run=True).ok for it in writes] == [False, True, True]
    stack.gateway.routes |= stack.functions


def test_audit_names_what_it_does_not_evaluate(ctl, tmp_path):
    policy = kyverno("live", "false", evaluation={"background": {"enabled": False}})
    flags = (ONLY, "--policies", write(tmp_path / "p.yaml", [policy, kyverno("all", "true")]))
    assert "turn off background scans: live\n" in ctl("audit", *flags).stderr
    misspelt = ctl("audit", *flags, "--namespace", "defualt")
    assert (misspelt.code, "there is no namespace defualt" in misspelt.stderr) == (2, True)


def test_audit_evaluates_a_cron_job_by_its_next_run_and_not_its_last(bare_cluster, tmp_path):
    def load_with_a_finished_run(name, last_image, next_image):
        cron, (pod, *_, job, _) = workloads(next_image)[-1], workloads(last_image)
        owner = None
        for it in cron, job, pod:
            it["metadata"] |= {"name": name, "namespace": "default"}
            if owner:
                reference = {key: owner[key] for key in ("apiVersion", "kind")}
                reference |= {"name": name, "uid": owner["metadata"]["uid"], "controller": True}
                it["metadata"]["ownerReferences"] = [reference]
            owner = api.post(it).checked()
        now = "2026-01-01T00:00:00Z"
        conditions = [{"type": it, "status": "True"} for it in ("FailureTarget", "Failed")]
        status = {"status": {"startTime": now, "conditions": conditions}}
        api.patch(f"/apis/batch/v1/namespaces/default/jobs/{name}/status", status)

    api = bare_cluster.api
    load_with_a_finished_run("mended", "nginx", "httpd")
    load_with_a_finished_run("broken", "httpd", "nginx")
    policy = vap("no-nginx", NO_NGINX, on=rule("pods"), match={"objectSelector": {}})
    flags = ("--kubeconfig", bare_cluster.admin_kubeconfig, ONLY, "-ojson")
    found = admitctl("audit", *flags, "--policies", write(tmp_path / "p.yaml", policy), check=False)
    denied = [(it["kind"], it["name"]) for it in found.json()["results"] if not it["allowed"]]
    assert denied == [("CronJob", "broken")]
