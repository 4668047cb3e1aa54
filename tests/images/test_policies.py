"""What the two formats say beside their attestors, and what admitctl does with no registry."""

import json
import socket

import pytest

from harness import admitctl, objects, run, tool
from images.cosign import new_key, public_pem
from images.policies import (
    CEL,
    CEL_NO_LOG,
    CLASSIC,
    FORMATS,
    cel,
    classic,
    denials,
    flags,
    keys,
    pod,
    signed_by,
)
from policies.writing import KYVERNO, rule, write

PUBLIC = public_pem(new_key())
KEY = {"key": {"data": PUBLIC}} | CEL_NO_LOG


@pytest.fixture(scope="module")
def images(registry, cosign, key):
    signed = cosign.sign(registry.push("shop/signed"), key)
    return {"signed": signed.tagged, "unsigned": registry.push("shop/unsigned").tagged}


@pytest.fixture
def down():
    """A host whose port the test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def reading_the_image(message, image="{{ element.image }}"):
    """A classic policy that denies every Pod, with a message about the entry `data`."""
    context = [{"name": "data", "imageRegistry": {"reference": image}}]
    each = {"list": "request.object.spec.containers", "context": context, "deny": {}}
    validate = {"failureAction": "Enforce", "message": message, "foreach": [each]}
    match = {"any": [{"resources": {"kinds": ["Pod"]}}]}
    rules = [{"name": "read", "match": match, "validate": validate}]
    return objects.manifest("kyverno.io/v1", CLASSIC, "read", spec={"rules": rules})


def kyvernos_message(folder, policy, image):
    files = write(folder / "policy.yaml", [policy]), write(folder / "pod.yaml", [pod("p", image)])
    options = ("--registry", "--policy-report", "--output-format=json")
    env = {"HOME": str(folder)}
    applied = run(
        tool("kyverno"), "apply", files[0], "-r", files[1], *options, env=env, check=False
    )
    return json.loads(applied.stdout[applied.stdout.index("{") :])["results"][0]["message"]


def test_an_images_metadata_is_kyvernos(registry, tmp_path):
    single, index = registry.push("read/single", User="app"), registry.push_index("read/index")
    fields = "image resolvedImage registry repository identifier configData.config.User"
    fields += " manifest.config.digest manifestList.manifests[0].platform.architecture"
    of_context = reading_the_image(" ".join(f"{{{{ data.{it} || '-' }}}}" for it in fields.split()))

    fields = "image resolvedImage registry repository identifier digest config.config.User"
    texts = " + ' ' + ".join(f"variables.data.{it}" for it in fields.split())
    spec = {
        "matchConstraints": {"resourceRules": [rule("pods", apiVersions=["v1"])]},
        "variables": [
            {"name": "data", "expression": "image.GetMetadata(object.spec.containers[0].image)"}
        ],
        "validations": [{"expression": "false", "messageExpression": texts}],
    }
    of_function = objects.manifest(KYVERNO, "ValidatingPolicy", "read", spec=spec)

    names = {"tag": single.tagged, "digest": single.pinned, "index": index.tagged}
    ours = denials(tmp_path, of_context, names, registries=[registry.host])
    assert ours == {name: kyvernos_message(tmp_path, of_context, it) for name, it in names.items()}

    # Kyverno's CLI asks no registry for this function.
    ours = denials(tmp_path, of_function, {"index": index.tagged}, registries=[registry.host])
    expected = index.tagged, index.pinned, registry.host, "read/index", "v1", index.digest, "amd64"
    assert ours == {"index": " ".join(expected)}


def test_a_private_address_is_reached_only_if_it_is_named(registry, tmp_path):
    image = {"a": registry.push("read/named", User="app").tagged}
    message = "{{ data.configData.config.User }}"
    registry.requests.clear()
    assert "app" not in denials(tmp_path, reading_the_image(message), image)["a"]
    assert "registries" in denials(tmp_path, signed_by(CLASSIC, "*", PUBLIC), image)["a"]
    assert registry.requests == []
    for policy, settings in [
        (reading_the_image(message), {"registries": [registry.host]}),
        (reading_the_image(message, image["a"]), {}),
    ]:
        assert denials(tmp_path, policy, image, **settings) == {"a": "validation failure: app"}


@pytest.mark.parametrize("format", FORMATS)
def test_without_the_flag_a_rule_is_not_checked(registry, pattern, images, tmp_path, format):
    pods = write(tmp_path / "pods.yaml", [pod("p", images["unsigned"])])
    registry.requests.clear()
    checked = admitctl("check", pods, *flags(tmp_path, [signed_by(format, pattern, PUBLIC)]))
    assert "pass --registry" in checked.stdout + checked.stderr
    assert registry.requests == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_suite_asks_the_registry_with_the_flag(pattern, key, images, tmp_path, format):
    write(tmp_path / "policy.yaml", [signed_by(format, pattern, key.public)])
    write(tmp_path / "pods.yaml", (pod(name, image) for name, image in images.items()))
    which = {"rule": "verify"} if format == CLASSIC else {"isImageValidatingPolicy": True}
    results = [
        {"policy": "signed", "kind": "Pod", "resources": [name], "result": result} | which
        for name, result in [("signed", "pass"), ("unsigned", "fail")]
    ]
    files = {"policies": ["policy.yaml"], "resources": ["pods.yaml"], "results": results}
    test = objects.manifest("cli.kyverno.io/v1alpha1", "Test", "images", **files)
    write(tmp_path / "kyverno-test.yaml", [test])
    admitctl("test", tmp_path, "--registry")
    assert "pass --registry" in admitctl("test", tmp_path, check=False).stdout


def test_a_registry_that_is_down_is_a_try_again(down, tmp_path):
    pods = write(tmp_path / "pods.yaml", [pod("p", f"{down}/app:v1")])
    for format in FORMATS:
        options = flags(tmp_path, [signed_by(format, f"{down}/*", PUBLIC)])
        checked = admitctl("check", pods, *options, "--registry", check=False)
        assert checked.code == 2 and "please try again" in checked.stderr


def test_an_outage_does_not_hide_an_unsigned_image(down, pattern, key, images, tmp_path):
    references = [{"glob": pattern}, {"glob": f"{down}/*"}]
    cosign = {"key": {"data": key.public}} | CEL_NO_LOG
    policy = cel(pattern, cosign, "true", matchImageReferences=references, failurePolicy="Ignore")
    pods = write(tmp_path / "pods.yaml", [pod("p", f"{down}/app:v1", images["unsigned"])])
    checked = admitctl("check", pods, *flags(tmp_path, [policy]), "--registry", check=False)
    assert checked.code != 0 and "unverified image" in checked.stdout


def test_an_empty_variable_does_not_lift_a_requirement(pattern, images, tmp_path):
    empty = "{{ request.object.metadata.labels.team || '' }}"
    for field, entry in [
        ("subject", {"keyless": {"subject": empty}}),
        ("oidcIssuer", {"keyless": {"additionalExtensions": {"oidcIssuer": empty}}}),
        ("cert", {"certificates": {"cert": empty}}),
    ]:
        policy = classic(pattern, attestors=[{"entries": [entry]}])
        denied = denials(tmp_path, policy, {"signed": images["signed"]})
        assert f"its {field} is empty" in denied["signed"]


def test_which_images_a_policy_is_for(registry, pattern, key, images, tmp_path):
    skipping = classic(pattern, attestors=keys(key.public), skipImageReferences=["*/unsigned:*"])
    key = {"key": {"data": key.public}} | CEL_NO_LOG
    references = [{"expression": f"ref.startsWith('{registry.host}/shop/signed')"}]
    by_expression = cel(pattern, key, matchImageReferences=references)
    for policy in skipping, by_expression:
        assert denials(tmp_path, policy, images, registries=[registry.host]) == {}

    for namespace, denied in [("default", ["unsigned"]), ("other", [])]:
        metadata = {"metadata": {"name": "signed", "namespace": namespace}}
        policy = cel(pattern, key) | metadata | {"kind": f"Namespaced{CEL}"}
        assert list(denials(tmp_path, policy, images)) == denied


def test_the_three_switches(registry, pattern, key, images, tmp_path):
    cosign = {"key": {"data": key.public}} | CEL_NO_LOG
    tag = {"signed": images["signed"]}
    for switches, is_allowed in [
        ({"mutateDigest": False}, False),
        ({"mutateDigest": False, "verifyDigest": False}, True),
    ]:
        for policy in (
            classic(pattern, attestors=keys(key.public), **switches),
            cel(pattern, cosign, validationConfigurations=switches),
        ):
            missing = {"signed": f"missing digest for {images['signed']}"}
            assert denials(tmp_path, policy, tag) == ({} if is_allowed else missing)

    ((name, denial),) = denials(tmp_path, cel(pattern, cosign, "true"), images).items()
    assert name == "unsigned" and denial.startswith(f"unverified image {images[name]}")
    optional = cel(pattern, cosign, "true", validationConfigurations={"required": False})
    assert denials(tmp_path, optional, images) == {}


def test_an_exception_lifts_both_phases(registry, pattern, images, tmp_path):
    of_classic = {
        "exceptions": [{"policyName": "signed", "ruleNames": ["verify"]}],
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
    }
    of_cel = {"policyRefs": [{"name": "signed", "kind": CEL}]}
    pods = write(tmp_path / "pods.yaml", [pod("p", images["unsigned"])])
    for format, version, spec in [(CLASSIC, "kyverno.io/v2", of_classic), (CEL, KYVERNO, of_cel)]:
        exception = objects.manifest(version, "PolicyException", "all", "kyverno", spec=spec)
        options = flags(tmp_path, [signed_by(format, pattern, PUBLIC), exception])
        registry.requests.clear()
        admitctl("check", pods, *options, "--registry", "--strict")
        assert registry.requests == []


def by_key(**fields):
    return classic("*", attestors=[{"entries": [{"keys": fields}]}])


@pytest.mark.parametrize(
    ("policy", "settings", "problem"),
    [
        (classic("*", type="Notary", attestors=keys(PUBLIC)), {}, "Notary is not supported"),
        (cel("*", {}, attestors=[{"name": "a", "notary": {}}]), {}, "Notary is not supported"),
        (by_key(kms="gcpkms://projects/a"), {}, "only awskms://"),
        (cel("*", {"key": {"kms": "hashivault://a"}}), {}, "only awskms://"),
        (cel("*", KEY | {"tuf": {"mirror": "https://a.example"}}), {}, "trustedRoot"),
        (cel("*", KEY, attestations=[{"name": "a", "referrer": {"type": "b"}}]), {}, "only intoto"),
        (cel("*", KEY, "getImageData(image).tag == ''"), {}, "use image.GetMetadata"),
        (classic("*"), {}, "add attestors to this rule"),
        (by_key(secret={"name": "a", "namespace": "b"}), {}, "allowSecrets"),
        (by_key(publicKeys=PUBLIC), {"registries": ["https://a"]}, "expected HOST or HOST:PORT"),
        (by_key(publicKeys=PUBLIC), {"trustedRoot": {"a": 1}}, "cosign trusted-root create"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, policy, settings, problem):
    pods = write(tmp_path / "pods.yaml", [pod("p", "app")])
    checked = admitctl("check", pods, *flags(tmp_path, [policy], **settings), check=False)
    assert checked.code == 2 and problem in checked.stderr, checked.stderr
