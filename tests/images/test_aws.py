"""ECR's token and a KMS key, against moto. ECR's host is led to loopback by an HTTPS proxy."""

import base64
from dataclasses import replace

import pytest

from aws.moto_server import client
from harness import POLICIES, Authority, admitctl, objects
from images.cosign import TAGS
from images.policies import CEL_NO_LOG, CLASSIC, NO_LOG, cel, classic, flags, pod, signed_by
from images.tampering import copy_signature

ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


@pytest.fixture
def validate(start_function, tmp_path_factory, moto_url):
    """Starts policy-validate with a policy. What it returns gives an image's denial, or None."""

    def start(policy, **env):
        folder = tmp_path_factory.mktemp("function")
        bundle = folder / "bundle.json"
        bundle.write_text(
            admitctl("bundle", "--webhook", POLICIES, *flags(folder, [policy])).stdout
        )
        env = {"ADMISSION_BUNDLE": bundle, "AWS_ENDPOINT_URL": moto_url} | env
        function = start_function(POLICIES, env=env)

        def denial(image):
            response = function.review(objects.review(pod("p", image.pinned)))
            return None if response["allowed"] else response["status"]["message"]

        return denial

    return start


def test_ecr_is_read_with_the_roles_token(registry, cosign, key, moto_url, validate, tmp_path):
    signed = replace(cosign.sign(registry.push("shop/app"), key), host=ECR)
    unsigned = replace(registry.push("shop/unsigned"), host=ECR)
    (granted,) = client("ecr", moto_url).get_authorization_token()["authorizationData"]
    authority = Authority(tmp_path)
    env = {"HTTPS_PROXY": f"http://{registry.host}", "SSL_CERT_FILE": authority.cert}
    policy = signed_by(CLASSIC, f"{ECR}/shop/*", key.public)
    tls = authority.server([ECR]).server_context()
    with registry.behaving(tls=tls, authorization=f"Basic {granted['authorizationToken']}"):
        denial = validate(policy, **env)
        assert denial(signed) is None
        assert "no signatures found" in denial(unsigned)

        without_aws = validate(policy, **env, AWS_ENDPOINT_URL=f"http://{registry.host}")
        assert "please try again: ecr:GetAuthorizationToken failed" in without_aws(signed)
        untrusting = validate(policy, HTTPS_PROXY=env["HTTPS_PROXY"])
        assert "its certificate is not signed by a trusted CA" in untrusting(signed)


def test_a_key_in_kms(registry, cosign, key, pattern, moto_url, validate):
    kms = client("kms", moto_url)
    made = kms.create_key(KeyUsage="SIGN_VERIFY", KeySpec="ECC_NIST_P256")["KeyMetadata"]
    kms.create_alias(AliasName="alias/images", TargetKeyId=made["KeyId"])

    def sign(message):
        return kms.sign(KeyId=made["Arn"], Message=message, SigningAlgorithm="ECDSA_SHA_256")[
            "Signature"
        ]

    signed, by_another = (cosign.sign(registry.push(f"kms/{it}"), key) for it in ("a", "b"))
    copy_signature(registry, signed, signed, TAGS, sign=sign)
    public = base64.encodebytes(kms.get_public_key(KeyId="alias/images")["PublicKey"]).decode()
    pem = f"-----BEGIN PUBLIC KEY-----\n{public}-----END PUBLIC KEY-----\n"
    assert cosign.verifies(signed, *cosign.with_key(pem))

    def by(reference):
        return classic(pattern, attestors=[{"entries": [{"keys": {"kms": reference} | NO_LOG}]}])

    by_arn = validate(by(f"awskms:///{made['Arn']}"))
    by_alias = validate(
        cel(pattern, {"key": {"kms": "awskms:///alias/images"}} | CEL_NO_LOG),
        AWS_REGION="eu-west-1",
    )
    for denial in by_arn, by_alias:
        assert denial(signed) is None
        assert denial(by_another)
    missing = validate(by("awskms:///alias/missing"))
    assert "kms:GetPublicKey failed: NotFoundException" in missing(signed)
