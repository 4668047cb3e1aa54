"""Keyless identities and the transparency log, under a trusted root that is made here."""

from datetime import timedelta

import pytest

from images.cosign import LAYOUTS, public_pem
from images.policies import cel, classic, denials
from images.sigstore import ISSUER, NOW, SUBJECT, Signing, Sigstore

# Each with what the denial says.
BAD = {
    "other-subject": (Signing(subject="https://git.example.com/fork"), "subject mismatch"),
    "logged-too-late": (Signing(logged=NOW - timedelta(hours=1)), "expired"),
    "logged-too-early": (Signing(logged=NOW - timedelta(days=2)), "not yet valid"),
    "not-logged": (Signing(logged=None), "not found in transparency log"),
    "altered-entry": (Signing(alters_entry=True), "SET verification failed"),
    "borrowed-entry": (Signing(borrows_entry=True), "mismatch"),
    "no-sct": (Signing(has_sct=False), "no signed certificate timestamp"),
}


@pytest.fixture(scope="module")
def sigstore(registry):
    return Sigstore(registry)


@pytest.fixture(scope="module")
def root(sigstore, cosign):
    return cosign.file(sigstore.trusted_root())


def keyless(pattern, **fields):
    identity = {"issuer": ISSUER, "subject": SUBJECT}
    return classic(pattern, attestors=[{"entries": [{"keyless": identity | fields}]}])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_right_identity_passes(
    registry, cosign, sigstore, root, pattern, tmp_path, layout
):
    other_authority, other_log = Sigstore(registry), Sigstore(registry)
    other_authority.rekor, other_authority.ct_log = sigstore.rekor, sigstore.ct_log
    vars(other_log).update(vars(sigstore) | {"rekor": other_log.rekor})
    cases = {"good": (sigstore, Signing(), "")}
    cases |= {name: (sigstore, *case) for name, case in BAD.items()}
    cases["other-root"] = other_authority, Signing(), "certificate chain"
    cases["other-log"] = other_log, Signing(), "log"
    images = {
        name: signer.sign(registry.push(f"{layout}/{name}"), layout, signing)
        for name, (signer, signing, _) in cases.items()
    }

    identity = (f"--certificate-identity={SUBJECT}", f"--certificate-oidc-issuer={ISSUER}")
    flags = ("--trusted-root", root, "--offline", *identity)
    assert [name for name, it in images.items() if cosign.verifies(it, *flags)] == ["good"]

    tags = {name: image.tagged for name, image in images.items()}
    denied = denials(tmp_path, keyless(pattern), tags, trustedRoot=str(root))
    assert set(denied) == set(cases) - {"good"}
    assert {name: it for name, it in denied.items() if cases[name][2] not in it} == {}
    policy = cel(pattern, {"keyless": {"identities": [{"issuer": ISSUER, "subject": SUBJECT}]}})
    assert set(denials(tmp_path, policy, tags, trustedRoot=str(root))) == set(denied)
    # Sigstore's own root is the default.
    assert set(denials(tmp_path, keyless(pattern), tags)) == set(cases)


def test_identities_are_matched_as_each_format_says(registry, sigstore, root, pattern, tmp_path):
    image = {"a": sigstore.sign(registry.push("identity"), "tags", Signing()).tagged}
    extension = "githubWorkflowRepository"

    def identities(*each):
        return cel(pattern, {"keyless": {"identities": each}})

    for policy, passes in [
        (keyless(pattern, subject="https://git.example.com/shop/*"), True),
        (keyless(pattern, subject="", subjectRegExp=r"/shop/\w+/"), True),
        (keyless(pattern, subject="", subjectRegExp="^shop"), False),
        (keyless(pattern, issuer="https://accounts.example.com"), False),
        (keyless(pattern, additionalExtensions={extension: "shop/*"}), True),
        (keyless(pattern, additionalExtensions={extension: "fork/*"}), False),
        (identities({"issuer": ISSUER, "subject": "*"}), False),
        (
            identities(
                {"issuer": ISSUER, "subject": "x"},
                {"issuerRegExp": "actions", "subjectRegExp": "main$"},
            ),
            True,
        ),
    ]:
        assert bool(denials(tmp_path, policy, image, trustedRoot=str(root))) != passes, policy


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_policy_may_bring_its_own_authority_and_logs(
    registry, sigstore, pattern, tmp_path, layout
):
    image = {"a": sigstore.sign(registry.push(f"own/{layout}"), layout, Signing()).tagged}
    own = {
        "roots": sigstore.root_pem,
        "rekor": {"pubkey": public_pem(sigstore.rekor)},
        "ctlog": {"pubkey": public_pem(sigstore.ct_log)},
    }
    assert denials(tmp_path, keyless(pattern, **own), image) == {}
    for left_out in own:
        rest = {name: value for name, value in own.items() if name != left_out}
        assert denials(tmp_path, keyless(pattern, **rest), image)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_key_needs_a_log_entry_by_default(
    registry, cosign, sigstore, root, pattern, tmp_path, layout
):
    key = Signing().key
    faults = {
        "good": {},
        "none": {"logged": None},
        "altered": {"alters_entry": True},
        "borrowed": {"borrows_entry": True},
    }
    images = {
        name: sigstore.sign(
            registry.push(f"logged/{layout}/{name}"),
            layout,
            Signing(has_certificate=False, key=key, **fault),
        )
        for name, fault in faults.items()
    }
    flags = ("--trusted-root", root, "--offline", "--key", cosign.file(public_pem(key)))
    assert [name for name, it in images.items() if cosign.verifies(it, *flags)] == ["good"]
    policy = classic(pattern, attestors=[{"entries": [{"keys": {"publicKeys": public_pem(key)}}]}])
    tags = {name: image.tagged for name, image in images.items()}
    assert list(denials(tmp_path, policy, tags, trustedRoot=str(root))) == list(faults)[1:]
