"""admitctl says what the chart must register and grant."""

import itertools

import pytest
import yaml

from chart.release import CHART, NAME, NAMESPACE, helm, install, rendered
from harness import ROOT, admitctl
from policies.writing import in_function, rule, vap, write

SERVICE = f"--service={NAMESPACE}/{NAME}:9443"
EXAMPLES = sorted(ROOT.glob("examples/[pm]*/*/policy.yaml"))
NOT_THE_RELEASE = "not-the-release-namespace"
EXEMPTIONS = [
    {"reason": "r", "namespaces": ["whole", "dev-*", "qa?"]},
    {"reason": "r", "namespaces": ["named"], "webhooks": ["neoset-validate", "deployment-mutate"]},
    {"reason": "r", "namespaces": ["for-now"], "expires": "2999-01-01"},
    {"reason": "r", "namespaces": ["by-name"], "names": ["a"]},
    {"reason": "r", "namespaces": ["warned"], "mode": "warn"},
]


def of_kind(documents, ending):
    return [it for it in documents if it["kind"].endswith(ending)]


def webhooks(documents):
    found = {it["metadata"]["name"]: it["webhooks"] for it in of_kind(documents, "Configuration")}
    for entry in itertools.chain(*found.values()):
        entry["clientConfig"].pop("caBundle", None)
    return found


def manifests(tmp_path, settings, *flags):
    file = write(tmp_path / "s.yaml", [settings])
    printed = admitctl("manifests", SERVICE, "--settings", file, *flags).stdout
    return list(yaml.safe_load_all(printed))


def spelled_out(rules, *keys):
    return {it for each in rules for it in itertools.product(*(each.get(key, []) for key in keys))}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mode": "warn"},
        {
            "mode": "audit",
            "deployment-validate": {"mode": "deny"},
            "neoset-mutate": {"mode": "warn"},
        },
        {"neoset-validate": {"enabled": False}, "deployment-mutate": {"failurePolicy": "Ignore"}},
        {"nodemaintenance-validate": {"claims": False}},
        {"builtins": False, "neoset-mutate": {"enabled": True}},
        {"exemptions": EXEMPTIONS},
    ],
)
def test_the_built_in_webhooks_are_registered_as_admitctl_would(tmp_path, settings):
    theirs = webhooks(manifests(tmp_path, settings))
    assert webhooks(rendered(tmp_path, {"settings": settings})) == theirs
    assert webhooks(rendered(tmp_path, install("--settings", tmp_path / "s.yaml"))) == theirs


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda it: it.parent.name)
def test_a_policy_is_installed_as_admitctl_would_and_may_look_up_what_it_needs(tmp_path, file):
    ours = rendered(tmp_path, install("--policies", file))
    theirs = manifests(tmp_path, {}, "--policies", file)

    def native(documents):
        found = of_kind(documents, ("AdmissionPolicy", "AdmissionPolicyBinding"))
        for spec in (it["spec"] for it in found):
            conditions = spec.get("matchConditions", [])
            spec["matchConditions"] = [it for it in conditions if it["name"] != NOT_THE_RELEASE]
        return {(it["kind"], it["metadata"]["name"]): it for it in found}

    def granted(documents):
        rules = [it for role in of_kind(documents, "Role") for it in role["rules"]]
        return spelled_out(rules, "apiGroups", "resources", "verbs")

    assert webhooks(ours) == webhooks(theirs)
    assert native(ours) == native(theirs)
    always = granted(rendered(tmp_path, {})) | {("", "namespaces", "get")}
    assert granted(ours) == granted(theirs) | always


def test_only_a_policy_that_denies_fails_closed_and_a_wildcard_spares_secrets(tmp_path):
    def entries(*documents):
        flags = (*in_function(tmp_path), "--policies", write(tmp_path / "p.yaml", documents))
        return webhooks(rendered(tmp_path, install(*flags)))[f"{NAME}-policy-validate"][:-1]

    warning = vap("w", "true", on=rule("*", "*"), bind={"validationActions": ["Warn"]})
    (alone,) = entries(*warning)
    assert alone["failurePolicy"] == "Ignore" and "secrets" in str(alone["matchConditions"])
    both = entries(*warning, *vap("d", "true", on=rule("nodes")))
    policies = {it["rules"][0]["resources"][0]: it["failurePolicy"] for it in both}
    assert policies == {"nodes": "Fail", "*": "Ignore"}


@pytest.mark.parametrize(
    ("section", "made", "granted_in"),
    [
        ({}, [NAME], [NAME]),
        ({"claimsNamespace": NAMESPACE}, [], [NAMESPACE]),
        ({"claimsNamespace": "ops"}, [], ["ops"]),
        ({"claims": False}, [], []),
        ({"enabled": False}, [], []),
    ],
)
def test_claims_bring_their_role_and_our_own_namespace(tmp_path, section, made, granted_in):
    documents = rendered(tmp_path, {"settings": {"nodemaintenance-validate": section}})
    assert [it["metadata"]["name"] for it in of_kind(documents, "Namespace")] == made
    assert [it["metadata"]["namespace"] for it in documents if it["kind"] == "Role"] == granted_in


def test_the_certificate_may_come_from_cert_manager_or_openshift(tmp_path):
    def parts(source, *flags):
        documents = rendered(tmp_path, {"certificate": {"source": source}}, *flags)
        assert of_kind(documents, "Secret") == [] and "caBundle" not in str(documents)
        pod = of_kind(documents, "Deployment")[0]["spec"]["template"]["spec"]
        notes = of_kind(documents, "Configuration")[0]["metadata"]["annotations"]
        return documents, pod["volumes"][1]["secret"]["secretName"], notes

    documents, secret, notes = parts("cert-manager")
    (serving,) = (it for it in of_kind(documents, "Certificate") if "dnsNames" in it["spec"])
    assert notes["cert-manager.io/inject-ca-from"] == f"{NAMESPACE}/{serving['metadata']['name']}"
    assert serving["spec"]["secretName"] == secret
    assert serving["spec"]["dnsNames"] == [f"{NAME}.{NAMESPACE}.svc"]

    documents, secret, notes = parts("openshift", "--api-versions=config.openshift.io/v1")
    assert notes["service.beta.openshift.io/inject-cabundle"] == "true"
    assert list(of_kind(documents, "Service")[0]["metadata"]["annotations"].values()) == [secret]
    assert "openshift-.*" in str(webhooks(documents)[f"{NAME}-deployment-validate"])
    assert "openshift-etcd" in [it["metadata"].get("namespace") for it in documents]


@pytest.mark.parametrize(
    ("values", "flags", "cause"),
    [
        ({}, ["--set=image.repository="], "set image.repository"),
        ({"replica": 3}, [], "replica"),
        ({"certificate": {"source": "acme"}}, [], "cert-manager"),
        ({"settings": {"policies": ["a"]}}, [], "admitctl chart-values"),
        ({"policies": {"a": "kind: A"}}, [], "`policies` has been replaced by `install`"),
        ({"install": {"version": "0.2.0"}}, [], "webhooks"),
    ],
)
def test_a_mistake_in_the_values_is_named(tmp_path, values, flags, cause):
    result = helm(tmp_path, tmp_path / "none", "template", *flags, values=values)
    assert result.code != 0 and cause in result.stderr


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--set=settings.mode=warn", "`settings` differs"),
        ("--set=install.version=0.0.1", "is from admitctl 0.0.1"),
        ("--api-versions=config.openshift.io/v1", "pass --openshift"),
        ("--kube-version=1.31.2-eks", "is for Kubernetes 1.32"),
    ],
)
def test_an_install_that_was_compiled_for_something_else_is_refused(tmp_path, flag, cause):
    values = install(
        "--kube-version=1.32", "--policies", write(tmp_path / "p.yaml", vap("p", "true"))
    )
    assert rendered(tmp_path, values, "--kube-version=1.32.0-eks")
    result = helm(tmp_path, tmp_path / "none", "template", flag, values=values)
    assert result.code != 0 and cause in result.stderr


def test_it_has_admitctls_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == admitctl("--version").stdout.split()[1]
