"""No expression and no object keeps the function from answering, or from answering again."""

import pytest

from harness import POLICIES
from harness.api import collection_path
from harness.objects import neoset
from policies.writing import config, labelled, rule, vap, write

ENDLESS = "cel.bind(r, lists.range(5000), r.all(a, r.all(b, r.all(c, a + b + c >= 0))))"
LONG_ARGUMENT = "object.spec.template.spec.containers.all(c, c.args.all(a, size(a) < 1000))"


@pytest.fixture(scope="module")
def api(stack):
    documents = [
        *vap("endless", ENDLESS),
        *vap("terms", {"expression": "||".join(["1>2"] * 20_000), "message": "all false"}),
        *vap("large", LONG_ARGUMENT, on=rule("neosets", "apps.neo.io")),
    ]
    stack.unregister()
    stack.run_policies([write(stack.folder / "p.yaml", documents)])
    stack.register("--webhook", POLICIES)
    return stack.cluster.api


def large():
    container = {"name": "c", "image": "i", "args": ["x" * 997] * 3000 + ["x" * 1000]}
    return labelled(neoset("db", pod={"containers": [container]}), "large")


@pytest.mark.parametrize(
    ("obj", "said"),
    [
        (config("endless"), "resulted in error"),
        (config("terms"), "all false"),
        (large(), "failed expression"),
    ],
    ids=["endless", "20,000 terms", "3 MB"],
)
def test_it_gets_a_denial_and_the_next_call_works(api, obj, said):
    message = api.request("POST", collection_path(obj), obj).body["message"]
    assert "denied request" in message and said in message
    assert api.post(config("other"), dry_run=True).ok
