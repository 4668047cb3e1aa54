"""A seeded slice of the comparison with `kyverno jp query`, which needs no cluster."""

import random

from differential.jmespath import agree, compare_next, has_a_known_difference, kyvernos, ours
from differential.tally import Tally
from harness.project import ROOT


def test_generated_expressions_give_what_kyverno_gives():
    tally = Tally()
    compare_next(random.Random(1), tally)
    assert tally.differences == []
    assert not tally.skips_too_many("jmespath"), tally
    assert tally.outcomes["value"] > tally.cases / 2
    assert tally.outcomes["error"] and tally.outcomes["refused"]


def test_certificates_are_decoded_as_kyverno_decodes_them():
    files = {it.stem: it.read_text() for it in (ROOT / "crates/go/tests").glob("*.pem")}
    expressions = [f"x509_decode({it})" for it in ["certificate", "request", "elliptic", "'text'"]]
    assert ours(files, expressions) == list(kyvernos(files, expressions))


def test_a_known_difference_is_seen_as_one():
    """Kyverno's `compare` gives a Go `int`, which equals no number."""
    expressions = ["compare('a', 'a') == `0`"]
    [our], [their] = ours({}, expressions), kyvernos({}, expressions)
    assert (our, their) == ({"value": True}, {"value": False})
    assert not agree(our, their)


def test_an_unclosed_index_is_a_known_difference_and_a_list_is_none():
    assert has_a_known_difference("lookup(a[*][-9, b)")
    assert not has_a_known_difference("lookup(`[-9, 1]`, a[0])")
