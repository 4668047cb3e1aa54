"""The API server's own MutatingAdmissionPolicy says what each mutation must store."""

import random

import pytest
import yaml

from harness import MUTATIONS, admitctl, wait_for
from mutations.cases import BIG, CASES, GADGETS, PARAMETER, WIDGETS, containers
from mutations.running import in_api_server, in_function, stored
from mutations.writing import annotate, map_, pod
from policies.writing import write

# Each is in docs/reference/differences.md. The API server refuses these, or stores them wrongly.
LENIENT = {
    "repeat-in-the-object": lambda it: len(it["spec"]["containers"][0]["env"]) == 3,
    "repeat-in-the-list": lambda it: len(it["spec"]["containers"][0]["env"]) == 4,
    "unsigned": lambda it: it["spec"]["activeDeadlineSeconds"] == 2,
    "schemaless-list-in-a-map": lambda it: it["spec"]["lists"] == {"k": ["w"]},
    "custom-patch-big": lambda it: it["spec"]["serial"] == BIG + 2,
}


def shuffled_lists():
    chance = random.Random(1)
    for number in range(40):
        names = chance.sample(["dns", "app", "log", "n1", "n2", "n3"], chance.randint(1, 6))
        yield f"shuffled-{number}", map_(f"shuffled-{number}", containers(*names))


@pytest.fixture(scope="module")
def answers(stack):
    cluster, shuffled = stack.cluster, dict(shuffled_lists())
    cluster.load(WIDGETS, GADGETS, PARAMETER)
    documents = [it for case in CASES.values() for it in case.documents]
    documents += [it for policy in shuffled.values() for it in policy]
    sent = {name: it.obj for name, it in CASES.items()} | {name: pod(name) for name in shuffled}
    with in_api_server(cluster, documents):
        # It reads a new CRD's schema only every few seconds, and parameters a moment late.
        for name in ("custom-set", "schemaless-set", "parameter-defaults"):
            wait_for(lambda name=name: cluster.api.post(sent[name], dry_run=True).ok, "a schema")
        theirs = {name: stored(cluster.api, obj) for name, obj in sent.items()}
    with in_function(stack, *documents, WIDGETS, GADGETS, settings={"placement": "function"}):
        cluster.await_permission(verb="get", resource="configmaps")
        return {name: (theirs[name], stored(cluster.api, obj)) for name, obj in sent.items()}


@pytest.mark.parametrize("name", [it for it in CASES if it not in LENIENT])
def test_the_same_object_is_stored_or_both_refuse(answers, name):
    theirs, ours = answers[name]
    if isinstance(theirs, dict) or "is invalid" in theirs:
        assert ours == theirs
    else:
        assert f"policy '{name}' with binding '{name}' denied request: " in ours


def test_a_merged_list_has_the_same_order(answers):
    pairs = [it for name, it in answers.items() if name.startswith("shuffled")]
    assert [ours["spec"] for _, ours in pairs] == [theirs["spec"] for theirs, _ in pairs]
    assert len({str(theirs["spec"]) for theirs, _ in pairs}) > 30


@pytest.mark.parametrize("name", LENIENT)
def test_what_only_the_api_server_stumbles_over(answers, name):
    theirs, ours = answers[name]
    assert isinstance(theirs, str)
    assert LENIENT[name](ours)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("error", "resulted in error: no such key: nothing"),
        ("atomic-list", "may not mutate atomic arrays, maps or structs"),
        ("unknown-field", ".spec.hostnam: field not declared in schema"),
        ("wrong-type-name", 'unexpected type name "Object.status", expected "Object.spec"'),
        ("missing-parent", "doc is missing path"),
        ("parameter-absent", "failed to configure binding: no params found"),
    ],
)
def test_a_refusal_has_the_api_servers_words(answers, name, words):
    assert [words in it for it in answers[name]] == [True, True]


def test_of_two_policies_on_one_field_the_later_name_wins(stack):
    """The API server gives either result, so each is one that it might."""
    one, other = (map_(it, annotate("a", f"'{it}'"), label="web") for it in ("one", "other"))
    with in_api_server(stack.cluster, [*other, *one]):
        theirs = stored(stack.cluster.api, pod())
    with in_function(stack, *other, *one):
        ours = stored(stack.cluster.api, pod())
    assert theirs["metadata"].pop("annotations") in ({"a": "one"}, {"a": "other"})
    assert (ours["metadata"].pop("annotations"), ours) == ({"a": "other"}, theirs)


def test_check_prints_what_the_api_server_would_store(answers, stack, tmp_path):
    mutated = {name: it for name, it in CASES.items() if isinstance(answers[name][0], dict)}
    del mutated["namespace-object"]
    documents = [it for case in mutated.values() for it in case.documents]
    policies = write(tmp_path / "policies.yaml", [*documents, WIDGETS, GADGETS, PARAMETER])
    sent = write(tmp_path / "objects.yaml", [it.obj for it in mutated.values()])
    flags = ("--policies", policies, "--webhook", MUTATIONS, "--print-mutated")
    printed = yaml.safe_load_all(admitctl("check", sent, *flags).stdout)
    ours = dict(zip(mutated, (stored(stack.cluster.api, it) for it in printed), strict=True))
    assert [name for name in mutated if ours[name] != answers[name][0]] == []
