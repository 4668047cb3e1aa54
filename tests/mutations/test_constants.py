"""A parameter from the files is part of the native policy, and means what the object would."""

import yaml

from harness import MUTATIONS, POLICIES, admitctl, objects
from mutations.running import in_api_server
from mutations.writing import annotate, map_, op, patch
from policies.writing import config, rule, vap, write

TEXT = "a\"b'c\\d\n\t\u0001 é ✓ ${x} // ) + ("
KIND = {"apiVersion": "example.com/v1", "kind": "Limit"}
VALUES = {
    "text": TEXT,
    "int": -3,
    "double": 0.5,
    "huge": 1e300,
    "yes": True,
    "mixed": [1, "a", [], {}, {TEXT: None}],
}


def limit(name, **spec):
    return objects.manifest("example.com/v1", "Limit", name, spec=spec)


def reference(name):
    return {"paramRef": {"name": name, "parameterNotFoundAction": "Deny"}}


def printed(folder, documents):
    files = ("--policies", write(folder / "p.yaml", documents), "--kube-version=1.36")
    function = MUTATIONS if "Mutating" in documents[0]["kind"] else POLICIES
    text = admitctl("manifests", "--webhook", function, *files).stdout
    return list(yaml.safe_load_all(text))


def test_each_value_keeps_its_type_and_each_binding_its_parameter(bare_cluster, tmp_path):
    checks = [
        "params.spec.int + 1 == -2 && params.spec.double * 2.0 == 1.0 && params.spec.yes == true",
        "params.spec.huge > 1e299 && size(params.spec.mixed) == 5 // a comment",
        "params.spec.mixed[4][object.data.text] == null && !has(params.spec.absent)",
        "variables.text == object.data.text",
        {"expression": "!has(object.data.n)", "messageExpression": "'' + params.metadata.name"},
        "!(params.metadata.name in object.data)",
    ]
    policy, binding = vap(
        "p",
        *checks,
        paramKind=KIND,
        match={"objectSelector": {}},
        variables=[{"name": "text", "expression": "params.spec.text"}],
        matchConditions=[{"name": "c", "expression": "params.spec.yes == true"}],
    )

    def bound(name):
        resources = {"objectSelector": {"matchLabels": {"for": name}}}
        spec = binding["spec"] | reference(name) | {"matchResources": resources}
        return binding | {"metadata": {"name": name}, "spec": spec}

    limits = [limit("a", **VALUES), limit("b", **VALUES), limit("off", **VALUES | {"yes": False})]
    natives = printed(tmp_path, [policy, *map(bound, ["a", "b", "off"]), *limits])
    assert not any({"paramKind", "paramRef"} & it["spec"].keys() for it in natives)
    bare_cluster.load(*natives)
    bare_cluster.await_policies()

    def refusal(name, **data):
        answer = bare_cluster.api.post(config(name, text=TEXT, **data), dry_run=True)
        return None if answer.ok else answer.body["message"].partition("denied request: ")[2]

    assert [refusal(it) for it in ("a", "b")] == [None, None]
    assert [refusal(it, n="") for it in ("a", "b", "off")] == ["a", "b", None]
    assert refusal("a", a="") == f"failed expression: {checks[-1]}"
    bare_cluster.delete_policies()


def test_a_mutation_reads_its_constant(bare_cluster, tmp_path):
    mutations = annotate("a", "string(params.spec.text)"), patch(op("add", "/data", "params.spec"))
    policy = map_("m", *mutations, on=rule(), paramKind=KIND, bind=reference("l"))
    natives = printed(tmp_path, [*policy, limit("l", text=TEXT)])
    as_served = [it | {"apiVersion": policy[0]["apiVersion"]} for it in natives]
    assert [it["kind"] for it in natives] == [it["kind"] for it in policy]
    with in_api_server(bare_cluster, as_served):
        stored = bare_cluster.api.post(config("m"), dry_run=True).checked()
    assert (stored["metadata"]["annotations"], stored["data"]) == ({"a": TEXT}, {"text": TEXT})
