"""In `admitctl check`, a policy sees each object as it would in an API server."""

import base64
import json
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import ROOT, Cluster, admitctl, objects
from oracle import go_types
from policies.writing import KYVERNO, kyverno, rule, write

# The API server chooses these, so only their presence can be compared.
CHOSEN = ("uid", "creationTimestamp", "lastPhaseTransitionTime", "nodePort", "NodePort")
NEVER_STORED = ("Review", " Binding")


def signing_request():
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


@pytest.fixture(scope="module")
def samples(bare_cluster):
    """Each object, with the path that it is posted to."""
    paths, found = go_types.collections(bare_cluster), []
    for document in yaml.safe_load_all(Path(__file__).with_name("every_kind.yaml").read_text()):
        for it in json.loads(json.dumps(document.get("items", [document]))):
            if it["kind"] == "CertificateSigningRequest":
                it["spec"]["request"] = signing_request()
            found.append((paths[f"{it['apiVersion']} {it['kind']}"], it))
    stored = {path for kind, path in paths.items() if not kind.endswith(NEVER_STORED)}
    assert {path for path, _ in found} == stored
    return found


def comparisons(path, value, is_chosen):
    """One CEL expression for each value in `value`, so that a failure names its field."""
    if isinstance(value, dict):
        yield f"{path}.all(key, key in {json.dumps(list(value))})"
        for key, member in value.items():
            inner = f"{path}[{json.dumps(key)}]"
            if is_chosen(key, member):
                yield f"{inner} != null"
            else:
                yield from comparisons(inner, member, is_chosen)
    elif isinstance(value, list):
        yield f"size({path}) == {len(value)}"
        for index, item in enumerate(value):
            yield from comparisons(f"{path}[{index}]", item, is_chosen)
    else:
        yield f"{path} == {json.dumps(value)}"


def differences(tmp_path, written, seen, policy_for):
    def is_chosen(key, value):
        is_address = key in ("clusterIP", "clusterIPs") and "None" not in value
        is_generated = key == "name" and seen["metadata"].get("generateName") and value == name
        return is_address or is_generated or key.endswith(CHOSEN)

    name = seen["metadata"].get("name")
    seen["metadata"].pop("managedFields", None)
    if seen["kind"] == "CertificateSigningRequest":
        seen["spec"].pop("uid", None)
    group = written["apiVersion"].rpartition("/")[0]
    on = rule("* secrets nodes events leases", group, "CREATE UPDATE")
    policies = [policy_for(comparisons("object", seen, is_chosen), on)]
    files = (write(tmp_path / "o.yaml", [written]), "--policies", write(tmp_path / "p", policies))
    only = f"--webhook=policy-{'mutate' if policy_for is mutating else 'validate'}"
    flags = (only, "--as=admin", "--as-group=system:masters", "-ojson")
    (result,) = admitctl("check", *files, *flags, check=False).json()["results"]
    found = [it["message"] for it in result["findings"]]
    assert found or result["allowed"] is True, result
    return {f"{written['kind']} {name}": found} if found else {}


def validating(expressions, on):
    return kyverno("p", *({"expression": it, "message": it} for it in expressions), on=on)


def mutating(expressions, on):
    """It fails, with a missing key, at the first expression that is false."""
    patches = [f"{it} ? [] : [{{}}[{json.dumps(it)}]]" for it in expressions]
    mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": it}} for it in patches]
    spec = {"matchConstraints": {"resourceRules": [on]}, "mutations": mutations}
    return objects.manifest(KYVERNO, "MutatingPolicy", "p", spec=spec)


def test_the_table_of_go_types_is_the_api_servers(tmp_path):
    committed = (ROOT / "crates/manifest/src/apiserver/go_types.tsv").read_text()
    with Cluster(tmp_path, go_types.WITHOUT_PLUGINS) as cluster:
        is_current = committed == go_types.table(cluster)
    assert is_current, "run `make generated`"


def test_a_mutating_policy_sees_every_kind_as_a_webhook_does(bare_cluster, samples, tmp_path):
    found = {}
    with go_types.echoing(bare_cluster):
        for path, written in samples:
            seen = go_types.echoed(bare_cluster, path, written)
            found |= differences(tmp_path, written, seen, mutating)
    assert found == {}, yaml.dump(found, width=200)


def test_a_validating_policy_sees_every_kind_as_it_is_stored(bare_cluster, samples, tmp_path):
    found = {}
    for path, written in samples:
        seen = bare_cluster.api.request("POST", f"{path}?dryRun=All", written).checked()
        found |= differences(tmp_path, written, seen, validating)
    assert found == {}, yaml.dump(found, width=200)
