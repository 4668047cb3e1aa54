"""Another spelling of a registry's host does not get an image past a glob. No registry is asked."""

import pytest

from harness import admitctl
from images.cosign import new_key, public_pem
from images.policies import FORMATS, flags, pod, signed_by
from policies.writing import write

SAME_HOST = ["ghcr.io", "GHCR.IO", "ghcr.io:443", "ghcr.io:0443"]
OTHER_HOSTS = ["ghcr.io:8443", "ghcr.io.example"]


@pytest.mark.parametrize("format", FORMATS)
def test_each_spelling_needs_a_signature(tmp_path, format):
    policy = signed_by(format, "ghcr.io/shop/*", public_pem(new_key()))
    hosts = SAME_HOST + OTHER_HOSTS
    pods = (pod(f"p{number}", f"{it}/shop/app:v1") for number, it in enumerate(hosts))
    given = write(tmp_path / "pods.yaml", pods), *flags(tmp_path, [policy])
    results = admitctl("check", *given, "-ojson").json()["results"]
    asking = [host for host, it in zip(hosts, results, strict=True) if "--registry" in str(it)]
    assert asking == SAME_HOST


@pytest.mark.parametrize("format", FORMATS)
def test_a_pinned_image_is_still_matched_by_its_tag_in_each_spelling(tmp_path, format):
    policy = signed_by(format, "ghcr.io/shop/app:*", public_pem(new_key()))
    images = (f"{it}/shop/app:v1@sha256:{'0' * 64}" for it in SAME_HOST)
    pods = (pod(f"p{number}", it) for number, it in enumerate(images))
    given = write(tmp_path / "pods.yaml", pods), *flags(tmp_path, [policy])
    results = admitctl("check", *given, "-ojson").json()["results"]
    assert ["--registry" in str(it) for it in results] == [True] * len(SAME_HOST)
