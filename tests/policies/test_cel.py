"""Each expression means to the function what it means to the API server."""

from pathlib import Path

import pytest

from policies.oracle import ask_both, create
from policies.writing import config, vap

LINES = Path(__file__).with_name("expressions.txt").read_text().splitlines()[1:]
EXPRESSIONS = {f"e{number}": line for number, line in enumerate(LINES, 2)}
# The words of these errors come from Go's libraries, or from ours.
OWN_WORDS = ("matches(object.data.n", "quantity(object.data.text", "ip(object", "semver(object")


@pytest.fixture(scope="module")
def answers(stack):
    documents = [it for name, text in EXPRESSIONS.items() for it in vap(name, text)]
    data = {"n": "3", "size": "1Gi", "text": "Ab é"}
    return ask_both(stack, documents, {name: create(config(name, **data)) for name in EXPRESSIONS})


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_same_verdict_and_message(answers, name):
    theirs, ours = answers[name]
    if any(part in EXPRESSIONS[name] for part in OWN_WORDS):
        before, _ = theirs.denial.split("resulted in error: ")
        assert ours.denial.startswith(f"{before}resulted in error: ")
    else:
        assert ours == theirs


def test_the_expressions_have_every_outcome(answers):
    denials = [theirs.denial for theirs, _ in answers.values()]
    assert denials.count("") > 40
    assert sum("failed expression" in it for it in denials) > 5
    assert sum("resulted in error" in it for it in denials) > 10
