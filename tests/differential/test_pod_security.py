"""A seeded slice of `make differential` for `validate.podSecurity`."""

import random

from differential import pod_security
from differential.tally import Tally


def test_verdicts_are_the_api_servers_and_messages_kyvernos(bare_cluster, tmp_path):
    chance, tally = random.Random(1), Tally()
    for _ in range(3):
        pod_security.compare_pod_security(bare_cluster, tmp_path, chance, tally)
    assert tally.differences == []
    assert tally.skipped < tally.cases / 10
    assert min(tally.outcomes["pass"], tally.outcomes["fail"]) > tally.cases / 5


def test_a_difference_is_found(bare_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(pod_security, "is_allowed", lambda *_: True)
    tally = Tally()
    pod_security.compare_pod_security(bare_cluster, tmp_path, random.Random(1), tally)
    assert tally.differences
