"""`admitctl replay` against an endpoint."""

from admitctl.server import Server
from harness import admitctl


def replay(*args, **options):
    return admitctl("replay", *args, check=False, **options)


def test_against_a_url(tmp_path):
    with Server(tmp_path) as server:
        flags = ("events", "--url", server.url, "--webhook", "deployment-mutate,neoset-validate")
        assert replay(*flags, "--ca-bundle", server.ca).code == 0
        untrusted = replay(*flags)
    assert untrusted.code == 2
    assert "UnknownIssuer" in untrusted.stderr
