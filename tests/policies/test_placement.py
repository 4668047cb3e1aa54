"""A policy gives the same verdict and message in the API server as in the function."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from harness import POLICIES, ROOT, objects, wait_for
from policies.workloads import EXCEPTION, KYVERNO_POLICIES, workloads
from policies.writing import config, kyverno, rule, vap, write

ONLY = f"--webhook={POLICIES}"
ODD = "o'dd\" \\ (user|x) $1 é"
MAKERS_WORDS = re.compile(
    r"(?:Policy (\S+) failed|Policy '([^']+?)(?:\.warn)?' "
    r"with binding '[^']+'(?: denied request)?): (.*)"
)
EXEMPTIONS = [
    {"namespaces": ["whole"]},
    {"namespaces": ["glob-?"]},
    {"namespaces": ["default"], "names": ["by-name", "pre*"]},
    {"namespaces": ["default"], "names": ["other-rule"], "rules": ["other"]},
    {"namespaces": ["default"], "names": ["this-rule"], "rules": ["g*"], "kinds": ["ConfigMap"]},
    {"namespaces": ["default"], "names": ["other-kind"], "rules": ["g*"], "kinds": ["Pod"]},
    {"namespaces": ["default"], "names": ["later"], "expires": "2999-01-01"},
    {"namespaces": ["default"], "names": ["earlier"], "expires": "2020-01-01"},
    {"namespaces": ["slow"], "mode": "warn"},
    {"users": [ODD, "x\\*'.]"]},
    {"serviceAccounts": ["ci/*"]},
    {"groups": ["auditors", "system:master?"], "namespaces": ["grouped"]},
]
# The user, the namespace and the name, and whether that is exempt.
WRITES = {
    ("ann", "default", "plain"): False,
    ("ann", "kube-system", "plain"): True,
    ("ann", "whole", "plain"): True,
    ("ann", "glob-1", "plain"): True,
    ("ann", "glob-12", "plain"): False,
    ("ann", "default", "by-name"): True,
    ("ann", "glob-12", "by-name"): False,
    ("ann", "default", "prefix"): True,
    ("ann", "default", "other-rule"): False,
    ("ann", "default", "this-rule"): True,
    ("ann", "default", "other-kind"): False,
    ("ann", "default", "later"): True,
    ("ann", "default", "earlier"): False,
    ("ann", "slow", "plain"): True,
    ("ann", "grouped", "plain"): True,
    (ODD.encode().decode("latin-1"), "default", "plain"): True,
    ("x\\anything'.]", "default", "plain"): True,
    ("x*'.]", "default", "plain"): False,
    ("x\\anything'a]", "default", "plain"): False,
    ("system:serviceaccount:ci:bot", "default", "plain"): True,
    ("system:serviceaccount:cd:bot", "default", "plain"): False,
}


@pytest.fixture(scope="module", autouse=True)
def namespaces(cluster):
    cluster.load(
        *map(objects.namespace, {"shop", *(it[1] for it in WRITES)} - {"default", "kube-system"})
    )


def place(stack, placement, documents, settings):
    stack.placement = "auto"
    stack.unregister()
    stack.placement, stack.settings = placement, settings
    stack.run_policies([write(stack.folder / "p.yaml", documents)])
    stack.register(ONLY, "--kube-version=1.34")


def outcome(response):
    """Whether it is allowed, and each policy with its own message."""
    texts = (
        [it.strip('"') for it in response.warnings] if response.ok else [response.body["message"]]
    )
    return response.ok, sorted(
        (a or b, message)
        for text in texts
        for a, b, message in [MAKERS_WORDS.search(text).groups()]
    )


@pytest.mark.parametrize("mode", ["deny", "warn", "audit"])
@pytest.mark.parametrize("form", ["kubernetes", "kyverno"])
def test_each_exemption_under_each_mode(stack, mode, form):
    check = {"expression": "false", "message": "not here"}
    documents = (
        vap("guard", check, match={"objectSelector": {}})
        if form == "kubernetes"
        else [kyverno("guard", check, on=rule())]
    )
    settings = {"mode": mode, "exemptions": [it | {"reason": "r"} for it in EXEMPTIONS]}
    found = {}
    for placement in ("function", "auto"):
        place(stack, placement, documents, settings)
        with stack.gateway.record() as calls:
            found[placement] = {
                (user, namespace, name): outcome(
                    stack.cluster.api.impersonating(user).post(
                        config(name, namespace), dry_run=True
                    )
                )
                for user, namespace, name in WRITES
            }
    assert found["auto"] == found["function"]
    assert len(calls) == 1, "only the exemption that expires needs the function"
    assert {key: ok for key, (ok, _) in found["auto"].items()} == {
        key: is_exempt or mode != "deny" for key, is_exempt in WRITES.items()
    }


def test_kyvernos_features_carry_over(stack):
    plain = kyverno(
        "plain", {"expression": "object.metadata.labels.app.orValue('') != 'nginx'", "message": "m"}
    )
    found = {}
    for placement in ("function", "auto"):
        # As warnings, so that each policy is heard.
        place(stack, placement, [*KYVERNO_POLICIES, plain, EXCEPTION], {"mode": "warn"})
        found[placement] = [
            outcome(stack.cluster.api.post(it, dry_run=True))
            for it in workloads("nginx:1") + workloads("redis")
        ]
    assert found["auto"] == found["function"]
    assert (
        len({policy for _, said in found["auto"] for policy, _ in said})
        == len(KYVERNO_POLICIES) + 1
    )
    native = stack.cluster.kubectl.get("validatingadmissionpolicies")["items"]
    assert len(native) == len(KYVERNO_POLICIES), "all but the one that calls image()"


def test_an_exemption_expires_with_no_deploy_and_an_outage_does_not_block_it(stack):
    end = datetime.now(timezone.utc) + timedelta(seconds=15)
    exemption = {"reason": "r", "namespaces": ["shop"], "expires": end.isoformat()}
    place(stack, "auto", vap("p", "false"), {"exemptions": [exemption]})

    def is_allowed(namespace):
        return stack.cluster.api.post(config("p", namespace), dry_run=True).ok

    assert (is_allowed("shop"), is_allowed("default")) == (True, False)
    wait_for(lambda: not is_allowed("shop"), "the exemption to expire")
    assert datetime.now(timezone.utc) >= end
    del stack.gateway.routes[POLICIES]
    assert (is_allowed("shop"), is_allowed("default")) == (True, False)
    stack.gateway.routes |= stack.functions


def test_two_thousand_exemptions_fit_in_the_api_server(stack):
    exemptions = [
        {"reason": "r", "namespaces": ["shop" if n == 1999 else f"team-{n}"], "names": [f"app-{n}"]}
        for n in range(2000)
    ]
    place(
        stack, "auto", vap("p", "false", match={"objectSelector": {}}), {"exemptions": exemptions}
    )
    with stack.gateway.record() as calls:
        assert [
            stack.cluster.api.post(config(f"app-{n}", "shop"), dry_run=True).ok
            for n in (1998, 1999)
        ] == [False, True]
    assert calls == []


def test_the_authorizer_and_the_namespace(stack):
    may_read = "authorizer.group('').resource('secrets').check('get').allowed()"
    documents = vap("auth", may_read) + vap("ns", "namespaceObject.metadata.name == 'shop'")
    place(stack, "auto", documents, {})
    api = stack.cluster.api
    assert [
        api.post(it, dry_run=True).ok for it in (config("auth"), config("ns", "shop"), config("ns"))
    ] == [True, True, False]
    stack.placement = "function"
    with pytest.raises(
        AssertionError, match="can run nowhere: only the API server has an authorizer"
    ):
        stack.manifests()


def test_with_the_endpoint_down_only_what_needs_a_lookup_fails(stack):
    stack.placement, stack.settings = "auto", {}
    stack.unregister()
    stack.run_policies(
        [
            ROOT / "examples/policies" / it
            for it in ("no-host-paths", "unique-ingress-host", "known-team", "change-freeze")
        ]
    )
    stack.register(ONLY)
    del stack.gateway.routes[POLICIES]
    api, pod = stack.cluster.api, workloads("redis")[0]
    assert api.post(pod, dry_run=True).ok
    assert api.post(objects.namespace("no-team"), dry_run=True).ok, "its condition is carried"
    assert api.post(objects.deployment("web"), dry_run=True).ok, "and so is a selector"
    pod["spec"]["volumes"] = [{"name": "v", "hostPath": {"path": "/"}}]
    assert "hostPath volumes are not allowed" in api.post(pod, dry_run=True).body["message"]
    ingress = ROOT / "examples/policies/unique-ingress-host/objects.yaml"
    assert "failed calling webhook" in stack.cluster.kubectl.refused("create", "-f", ingress)
    stack.gateway.routes |= stack.functions
