"""Our verdict is `cosign verify`'s, for keys and certificates, in both layouts."""

from dataclasses import replace
from datetime import timedelta

import pytest

from images.cosign import BUNDLES, KINDS, LAYOUTS, PREDICATE_TYPE, TAGS, new_key, public_pem
from images.policies import (
    CEL_NO_LOG,
    CLASSIC,
    FORMATS,
    NO_LOG,
    cel,
    classic,
    denials,
    keys,
    scanned_by,
    signed_by,
)
from images.sigstore import (
    NOW,
    PEM,
    Signing,
    Sigstore,
)
from images.tampering import copy_signature


def tags(images):
    return {name: image.tagged for name, image in images.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_key(registry, cosign, pattern, tmp_path, kind):
    key, images = cosign.key(kind), {}
    for layout in LAYOUTS:
        names = [f"{it}-{layout}" for it in ("signed", "copied", "changed", "index")]
        signed, copied, changed = (registry.push(f"{kind}/{it}") for it in names[:3])
        index = registry.push_index(f"{kind}/{names[3]}")
        for image in signed, index:
            cosign.sign(image, key, layout)
            if kind == "ed25519":
                # cosign signs with Ed25519ph, and verifies only plain Ed25519. We take both.
                policy = signed_by(CLASSIC, pattern, key.public)
                assert denials(tmp_path, policy, {"prehashed": image.tagged}) == {}
                copy_signature(registry, image, image, layout, sign=key.private.sign)
        copy_signature(registry, signed, copied, layout)
        copy_signature(registry, signed, changed, layout, changes_payload=True)
        images |= zip(names, (signed, copied, changed, index), strict=True)
    images["unsigned"] = registry.push(f"{kind}/unsigned")

    expected = {it for it in images if not it.startswith(("signed", "index"))}
    hash = f"--signature-digest-algorithm={'sha384' if kind == 'p384' else 'sha256'}"
    flags = (*cosign.with_key(key.public), hash)
    assert {name for name, it in images.items() if not cosign.verifies(it, *flags)} == expected
    for format in FORMATS:
        assert (
            set(denials(tmp_path, signed_by(format, pattern, key.public), tags(images))) == expected
        )

    other = public_pem(new_key(kind))
    signed = {name: images[name] for name in (f"signed-{it}" for it in LAYOUTS)}
    assert not any(cosign.verifies(it, *cosign.with_key(other), hash) for it in signed.values())
    denied = denials(tmp_path, signed_by(CLASSIC, pattern, other), tags(signed))
    assert denied == {
        name: f"failed to verify image {image.tagged}: .attestors[0].entries[0].keys: "
        "no matching signatures: invalid signature"
        for name, image in signed.items()
    }


def test_an_indexs_signature_is_not_its_images(registry, cosign, key, pattern, tmp_path):
    index = cosign.sign(registry.push_index("platforms"), key)
    digest = registry.read(index.repository, "manifests/v1")["manifests"][0]["digest"]
    images = {"index": index.pinned, "platform": replace(index, digest=digest).pinned}
    assert set(denials(tmp_path, signed_by(CLASSIC, pattern, key.public), images)) == {"platform"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_attestations(registry, cosign, key, pattern, tmp_path, layout):
    names = ["clean", "vulnerable", "other-type", "copied", "only-signed"]
    images = {name: registry.push(f"{layout}/{name}") for name in names}
    cosign.attest(images["clean"], key, layout, {"critical": 0})
    cosign.attest(images["vulnerable"], key, layout, {"critical": 2})
    cosign.attest(images["other-type"], key, layout, {"critical": 0}, "--type=https://other.test")
    copy_signature(registry, images["clean"], images["copied"], layout, suffix="att")
    cosign.sign(images["only-signed"], key, layout)

    rule = cosign.file("predicate: critical: 0").rename(tmp_path / "rule.cue")
    flags = (*cosign.with_key(key.public), "--type", PREDICATE_TYPE, "--policy", rule)
    verified = [
        it for it in names if cosign.verifies(images[it], *flags, command="verify-attestation")
    ]
    assert verified == ["clean"]
    for format in FORMATS:
        assert (
            list(denials(tmp_path, scanned_by(format, pattern, key.public), tags(images)))
            == names[1:]
        )
        other = scanned_by(format, pattern, public_pem(new_key()))
        assert denials(tmp_path, other, {"clean": images["clean"].tagged})

    # A bundle of any type is a signature, and a layer of an `.att` tag is none.
    is_signed = cosign.verifies(images["clean"], *cosign.with_key(key.public))
    assert is_signed == (layout == BUNDLES)
    policy = signed_by(CLASSIC, pattern, key.public)
    assert bool(denials(tmp_path, policy, {"clean": images["clean"].tagged})) != is_signed


@pytest.mark.parametrize("layout", LAYOUTS)
def test_annotations(registry, cosign, key, pattern, tmp_path, layout):
    image = cosign.sign(registry.push(f"annotated/{layout}"), key, layout, "-a", "env=prod")
    for value, is_signed in [("prod", True), ("test", False)]:
        assert (
            cosign.verifies(image, *cosign.with_key(key.public), "-a", f"env={value}") == is_signed
        )
        policy = classic(pattern, attestors=keys(key.public), annotations={"env": value})
        assert bool(denials(tmp_path, policy, {"a": image.tagged})) != is_signed


def test_count(registry, cosign, key, pattern, tmp_path):
    second = cosign.key()
    public = [public_pem(new_key()), key.public, second.public]
    images = {
        "none": registry.push("count/none"),
        "one": cosign.sign(registry.push("count/one"), key),
        "two": cosign.sign(cosign.sign(registry.push("count/two"), key), second, BUNDLES),
    }
    nested = [
        {"entries": [{"attestor": keys(*public[:2], count=1)[0]}, *keys(public[2])[0]["entries"]]}
    ]
    for attestors, denied in [
        (keys(*public, count=1), ["none"]),
        (keys(*public, count=2), ["none", "one"]),
        (keys("".join(public), count=2), ["none", "one"]),
        (keys(*public), ["none", "one", "two"]),
        (keys(public[1]) + keys(public[2]), ["none", "one"]),
        (nested, ["none", "one"]),
    ]:
        assert (
            list(denials(tmp_path, classic(pattern, attestors=attestors), tags(images))) == denied
        )

    attestors = [
        {"name": f"k{place}", "cosign": {"key": {"data": it}} | CEL_NO_LOG}
        for place, it in enumerate(public)
    ]
    check = "verifyImageSignatures(image, [attestors.k0, attestors.k1, attestors.k2]) == 2"
    policy = cel(pattern, {}, check, attestors=attestors)
    assert list(denials(tmp_path, policy, tags(images))) == ["none", "one"]


def test_a_certificate(registry, cosign, key, pattern, tmp_path):
    authority, stranger = Sigstore(registry), Sigstore(registry)
    valid = Signing(issued=NOW - timedelta(hours=1), lifetime=timedelta(days=1), key=key.private)
    images, certificates = {}, {}
    for name, issuer, signing in [
        ("valid", authority, valid),
        ("expired", authority, replace(valid, lifetime=timedelta(minutes=1))),
        ("stranger", stranger, valid),
    ]:
        certificate = issuer.certificate(replace(signing, has_sct=False))
        certificates[name] = certificate.public_bytes(PEM).decode()
        files = [cosign.file(it) for it in (certificates[name], issuer.root_pem)]
        flags = ("--certificate", files[0], "--certificate-chain", files[1])
        images[name] = cosign.sign(registry.push(f"certificates/{name}"), key, TAGS, *flags)

    flags = (
        *("--trusted-root", cosign.file(authority.trusted_root())),
        *("--insecure-ignore-tlog", "--insecure-ignore-sct"),
        *("--certificate-identity-regexp=.", "--certificate-oidc-issuer-regexp=."),
    )
    assert [name for name, it in images.items() if cosign.verifies(it, *flags)] == ["valid"]

    def by(**fields):
        return classic(pattern, attestors=[{"entries": [{"certificates": fields | NO_LOG}]}])

    chain = authority.root_pem
    for policy in (
        by(certChain=chain),
        cel(pattern, {"certificate": {"certChain": {"value": chain}}} | CEL_NO_LOG),
    ):
        assert list(denials(tmp_path, policy, tags(images))) == ["expired", "stranger"]
    for certificate, is_trusted in [("valid", True), ("expired", False), ("stranger", False)]:
        policy = by(cert=certificates[certificate], certChain=chain)
        assert bool(denials(tmp_path, policy, {"a": images[certificate].tagged})) != is_trusted
