"""A function starts from a stored bundle, or says why it cannot."""

from pathlib import Path

import pytest

from harness import POLICIES, FunctionError, objects, wait_for
from policies.writing import config

STORED = Path(__file__).with_name("bundle-v1.json")


def test_a_bundle_of_version_1_still_runs(start_function):
    function = start_function(POLICIES, env={"ADMISSION_BUNDLE": STORED})
    service = objects.manifest("v1", "Service", "s", "shop", spec={"type": "LoadBalancer"})
    assert (
        "may not be a LoadBalancer" in function.review(objects.review(service))["status"]["message"]
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:-20], "not a bundle"),
        (lambda text: text.replace('"bundleVersion":1', '"bundleVersion":3'), "found 3"),
        (lambda text: text.replace(f'"webhook":"{POLICIES}', '"webhook":"other'), "not for"),
    ],
)
def test_a_bundle_that_cannot_be_read_stops_the_function(start_function, tmp_path, edit, cause):
    (tmp_path / "b.json").write_text(edit(STORED.read_text()))
    function = start_function(POLICIES, env={"ADMISSION_BUNDLE": "b.json"})
    with pytest.raises(FunctionError):
        function.review(objects.review(config("c")))
    wait_for(lambda: cause in function.output(), "the cause in the log", timeout=20)
