"""Lists near the limit on what a review may keep."""

import pytest

from harness import POLICIES, Stack, admitctl, objects
from policies.writing import config, kyverno, rule, write

NAMES, DATA = "c.metadata.name != 'taken'", "c.data.a != 'taken'"


@pytest.fixture(scope="module")
def stack(cluster, tmp_path_factory):
    """The namespace `near` has 13 MB of ConfigMaps, and `over` 17 MB."""
    for namespace, count in (("near", 13), ("over", 17)):
        cluster.load(objects.namespace(namespace))
        cluster.load(*(config(f"c-{n}", namespace, a="x" * 1_000_000) for n in range(count)))
    with Stack(cluster, tmp_path_factory.mktemp("stack")) as stack:
        yield stack


def listing(folder, namespace, test):
    check = f"resource.List('v1', 'configmaps', {namespace}).items.all(c, {test})"
    return write(folder / "policy.yaml", [kyverno("p", check, on=rule())])


@pytest.mark.parametrize(
    ("namespace", "test", "is_allowed", "code", "diagnosis"),
    [
        ("'over'", NAMES, True, 0, "the API server reaches it\n"),
        ("'near'", DATA, True, 0, "to list configmaps takes 12.4 of the 16 MiB"),
        ("'over'", DATA, False, 1, "a review may read only 16 MiB"),
        ("request.namespace", DATA, True, 1, "a review may read only 16 MiB"),
    ],
)
def test_only_what_a_policy_reads_counts_and_doctor_measures_that(
    stack, cluster, tmp_path, namespace, test, is_allowed, code, diagnosis
):
    stack.run_policies([listing(tmp_path, namespace, test)])
    stack.register("--webhook", POLICIES)
    cluster.await_permission(verb="list", resource="configmaps")

    response = cluster.api.post(config("new"), dry_run=True)
    assert response.ok if is_allowed else diagnosis in response.body["message"], response.body
    flags = ("--kubeconfig", cluster.admin_kubeconfig, "--webhook", POLICIES)
    doctor = admitctl("doctor", *flags, check=False)
    assert (doctor.code, diagnosis in doctor.stdout) == (code, True), doctor.stdout
