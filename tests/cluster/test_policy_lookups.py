"""A policy's lookups by an assumed role: how many there are, and what comes of a fault."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from admitctl.server import Server
from cluster.eks import role_user
from cluster.proxy import answer, hang, reset, stall_midway
from harness import POLICIES, admitctl, objects
from harness.project import POLICY_PATHS
from policies.writing import config, kyverno, rule, write

LIST = "resource.List('v1', 'configmaps', 'paged').items"


@pytest.fixture(scope="module", autouse=True)
def two_pages(eks_cluster):
    eks_cluster.cluster.load(objects.namespace("paged"))
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                eks_cluster.cluster.api.create, (config(f"c-{n:03}", "paged") for n in range(501))
            )
        )


@pytest.fixture
def start(eks, start_function, tmp_path):
    def start(*policies):
        flags = ("--webhook", POLICIES, "--policies", write(tmp_path / "p.yaml", policies))
        (tmp_path / "bundle.json").write_text(admitctl("bundle", *flags).stdout)
        for document in yaml.safe_load_all(admitctl("manifests", "--url=https://h", *flags).stdout):
            if document["kind"].startswith("ClusterRole"):
                eks.cluster.kubectl.apply(document)
            for it in document.get("rules", []):
                last = {"verb": it["verbs"][0], "resource": it["resources"][0]}
            if document["kind"] == "ClusterRoleBinding":
                eks.cluster.await_permission(**last)
        secret = eks.secret(eks.kubeconfig(role_user()))
        function = start_function(
            POLICIES, env=eks.env(ADMISSION_BUNDLE="bundle.json", KUBECONFIG_SECRET_ARN=secret)
        )
        return lambda obj=None, seconds=10: function.review(
            objects.review(obj or config("new")), f"timeout={seconds}s"
        )

    return start


def policy(name, *checks, **spec):
    return kyverno(name, *checks, on=rule(), **spec)


def get(name):
    return f"resource.Get('v1', 'configmaps', 'paged', {name})"


@pytest.mark.parametrize(
    "fault", [hang, reset, stall_midway, answer(403), answer(404), answer(500), answer(200, "{}")]
)
@pytest.mark.parametrize("call", ["/configmaps", "continue="], ids=["first page", "second page"])
def test_a_failed_list_is_never_an_empty_one(eks, start, call, fault):
    review = start(
        policy(
            "p",
            {"expression": f"!{LIST}.exists(c, c.metadata.name == 'c-500')", "message": "found"},
        )
    )
    with eks.api.failing(fault, call):
        assert (
            "could not list configmaps, please try again: "
            in review(seconds=4)["status"]["message"]
        )
    assert review()["status"]["message"] == "Policy p failed: found"


def test_a_kyverno_validations_failed_lookup_denies_even_under_ignore(eks, start):
    review = start(policy("p", f"size({LIST}) == 0", failurePolicy="Ignore"))
    with eks.api.failing(answer(403)):
        assert "could not list configmaps" in review()["status"]["message"]


def test_independent_lookups_are_made_together_and_each_once(eks, start):
    review = start(
        policy(
            "a",
            f"{get('object.kind')} == null",
            f"[{get(repr('x'))}, {get(repr('y'))}] == [null, null]",
        ),
        policy("b", f"['y', 'z', 'z'].map(n, {get('n')}) == [null, null, null]"),
    )
    together = threading.Barrier(4, timeout=5)

    def when_all_have_come(handler):
        together.wait()
        answer(404, json.dumps({"kind": "Status"}))(handler)

    with eks.api.failing(when_all_have_come, "/configmaps/"):
        assert review()["allowed"]
    assert eks.api.count("/configmaps/") == 4


def test_items_have_their_kind_and_labels_select(start):
    selected = "resource.List('v1', 'configmaps', 'paged', {'for': 'c-007'}).items"
    assert start(
        policy("p", f"{selected}.map(c, c.kind + c.metadata.name) == ['ConfigMapc-007']")
    )()["allowed"]


def test_an_object_cannot_cause_any_number_of_lookups(eks, start):
    review = start(policy("p", f"object.data.all(key, {get('key')} == null)"))
    message = review(config("new", **{f"k{n}": "" for n in range(1000)}))["status"]["message"]
    assert "a review may make only 64 lookups" in message
    assert eks.api.count("/configmaps/") == 64


def test_a_policy_gets_its_fields_whatever_another_reads_of_the_same_objects(eks, start):
    names = f"{LIST}.exists(c, c.metadata.name == 'c-500')"
    labels = f"{LIST}.exists(c, c.metadata.labels['for'] == 'c-500')"
    # It asks only once its first lookup is answered, and so after the others have their list.
    uids = f"{get(repr('x'))} == null ? {LIST}.all(c, has(c.metadata.uid)) : false"
    assert start(policy("a", names), policy("b", labels), policy("c", uids))()["allowed"]
    assert eks.api.count("continue=") == 2


def test_serve_shares_a_list_among_waiting_reviews_but_none_that_began_earlier(eks, tmp_path):
    unique = policy("p", f"!{LIST}.exists(c, c.metadata.name == 'c-500')")
    kubeconfig = eks.kubeconfig({"token": eks.cluster.admin_token})
    flags = ("--policies", write(tmp_path / "p.yaml", [unique]), "--kubeconfig", kubeconfig)
    has_begun, may_end = threading.Event(), threading.Event()

    def from_before_the_objects(handler):
        has_begun.set()
        may_end.wait(timeout=30)
        answer(200, json.dumps({"metadata": {}, "items": []}))(handler)

    with Server(tmp_path, *flags) as server, ThreadPoolExecutor(21) as pool:

        def is_allowed():
            reply = server.review(POLICY_PATHS[POLICIES], objects.review(config("new")))["response"]
            assert "try again" not in str(reply)
            return reply["allowed"]

        with eks.api.failing(from_before_the_objects, "/configmaps", times=1):
            first = pool.submit(is_allowed)
            assert has_begun.wait(timeout=30)
            later = [pool.submit(is_allowed) for _ in range(20)]
            time.sleep(1)  # Nothing shows that a review has begun to wait.
            may_end.set()
        assert [it.result() for it in (first, *later)] == [True] + [False] * 20
    assert eks.api.count("continue=") < 10


def test_with_nothing_to_look_up_it_opens_no_connection(eks, start):
    review = start(policy("p", "time.now() > timestamp('2020-01-01T00:00:00Z')"))
    eks.aws.calls.clear()
    assert review()["allowed"]
    assert (eks.aws.calls, eks.api.calls) == ([], [])
