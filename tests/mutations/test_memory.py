"""A review that would not fit in a function's memory gets an answer that names the limit."""

import json

import pytest

from harness import MUTATIONS, POLICIES, admitctl, objects
from policies.writing import kyverno, rule, vap, write

from .writing import annotate, apply, map_, op, patch

PODS = rule("pods")
EVERY_POD = {"objectSelector": {}}
TOO_MUCH_MEMORY = "the review needs more than 128 MiB of memory"
CONTAINERS = "object.spec.containers"


@pytest.fixture
def start(start_function, tmp_path):
    def start(function, *documents):
        flags = ("--webhook", function, "--policies", write(tmp_path / "p.yaml", documents))
        (tmp_path / "bundle.json").write_text(admitctl("bundle", *flags).stdout)
        return start_function(function, env={"ADMISSION_BUNDLE": "bundle.json"})

    return start


def pod(containers, **metadata):
    manifest = objects.manifest("v1", "Pod", "web", "shop", spec={"containers": containers})
    return objects.review(manifest | {"metadata": manifest["metadata"] | metadata})


def greedy_mutations(count):
    copy = apply(spec={"initContainers": CONTAINERS})
    return [it for n in range(count) for it in map_(f"p{n}", copy, on=PODS, label="")]


def test_a_mutation_of_too_many_values_is_denied(start):
    response = start(MUTATIONS, *greedy_mutations(2)).review(pod([{}] * 1_200_000), "timeout=30s")
    assert not response["allowed"]
    assert TOO_MUCH_MEMORY in response["status"]["message"]


def test_a_list_too_large_to_read_is_never_taken_for_an_empty_one(start):
    function = start(
        POLICIES,
        *vap("reads-the-list", f"{CONTAINERS}.all(c, has(c.name))", on=PODS, match=EVERY_POD),
        *vap("reads-the-name", "object.metadata.name == 'web'", on=PODS, match=EVERY_POD),
    )
    response = function.review(pod([{}] * 1_200_000), "timeout=30s")
    assert not response["allowed"]
    assert TOO_MUCH_MEMORY in response["status"]["message"]
    assert "reads-the-name" not in json.dumps(response)
    assert function.review(pod([{"name": "app"}]))["allowed"]


def test_mutations_that_together_overfill_the_reply_are_denied(start):
    copies = [op("copy", f"/metadata/annotations/{n}", source="/spec/hostname") for n in range(5)]
    documents = [
        it for n, copy in enumerate(copies) for it in map_(f"p{n}", patch(copy), on=PODS, label="")
    ]
    review = pod([{"name": "app"}], annotations={})
    review["request"]["object"]["spec"]["hostname"] = "x" * 1_000_000
    response = start(MUTATIONS, *documents).review(review, "timeout=30s")
    assert not response["allowed"]
    assert "the patch is longer than 4 MiB" in response["status"]["message"]


def test_a_large_clean_pod_passes_many_policies(start):
    env = [{"name": f"V{n}", "value": "x" * 100} for n in range(100)]
    review = pod([{"name": f"c{n}", "env": env} for n in range(50)])
    check = f"{CONTAINERS}.all(c, c.env.all(e, e.name != 'DEBUG'))"
    validating = start(POLICIES, *(kyverno(f"p{n}", check) for n in range(25)))
    assert validating.review(review, "timeout=30s")["allowed"]

    counting = map_("count", annotate("n", f"string(size({CONTAINERS}))"), on=PODS, label="")
    response = start(MUTATIONS, *greedy_mutations(3), *counting).review(review, "timeout=30s")
    assert response["allowed"]
    assert response["patch"]
