"""The API server's cost limits: `check` counts as it does, and Kyverno's policies avoid them."""

import json

import pytest

from harness import POLICIES, admitctl, objects
from policies.oracle import ask_both, create
from policies.writing import config, kyverno, rule, vap, write

DATA = {"text": "Ab é " * 30, "list": "a,bb,ccc,dddd,a", "size": "1Gi", "empty": ""}
FINALIZERS = [f"example.com/{it}" for it in "abcdefg"]
VARIABLES = {
    "parts": "object.data.list.split(',')",
    "untyped": "object.metadata.finalizers",
    "text": "string(object.data.text)",
}
NAMES = "object.metadata.finalizers"
# Each is true, and its cost does not depend on the order of a map.
EXPRESSIONS = f"""
true
object.data.text != '' && object.data['size'] == '1Gi'
has(object.data.text) && !has(object.data.absent)
object.?data.?absent.orValue('') == '' && object.?spec.a.b.orValue(1) == 1
object.data[?'text'].hasValue() && object.?data.text.optMap(t, t.size()).value() > 0
object.?spec.optMap(s, s.a).orValue(true)
object.data[object.metadata.labels['for'] == '' ? 'text' : 'size'] == '1Gi'
(object.kind == 'Pod' ? object.spec : object.data).size != ''
(object.kind != 'Pod' ? object.data.size : string(1)) != ''
object.data.absent == '' || object.data.absent.size() > 0 || true
{NAMES}.all(f, f != '')
!{NAMES}.all(f, f != 'example.com/c')
{NAMES}.exists(f, f.endsWith('/c')) && !{NAMES}.exists(f, f == '')
{NAMES}.exists_one(f, f.endsWith('/c'))
{NAMES}.map(f, f + 'x').size() == 7 && {NAMES}.map(f, 1).size() == 7
{NAMES}.filter(f, f > 'example.com/c').size() == 4
{NAMES}.map(f, f < 'example.com/c', [f]).size() == 2
{NAMES}.all(i, f, {NAMES}[i] == f)
{NAMES}.transformList(i, f, i).size() + {NAMES}.transformMap(i, f, f).size() == 14
{NAMES}.transformMapEntry(i, f, {{f: i}}).size() == 7
['text', 'list'].all(k, object.data[k].size() > 0 && k in object.data)
object.kind in ['Pod', 'ConfigMap'] && !(size({NAMES}) in [1, 2])
'example.com/g' in {NAMES} && 'a' in variables.parts && !('a' in variables.untyped)
'system:masters' in request.userInfo.groups && request.operation + object.kind != ''
[object.kind].size() + {{'a': object.kind}}.size() + {{'a': [1]}}.size() == 3
({NAMES} + {NAMES}).size() == 14 && !('a' in {NAMES} + ['b'])
object.data.text + object.data.text != object.data.text + '.'
variables.text + object.data.text >= variables.text && object.data.text <= object.data.text
object.?data.text.orValue('') + object.data.text != ''
object.data.text.matches('^[A-Z][a-z]+ .*') && matches(object.data.text, '^[A-Z][a-z]+ .*')
!object.data.text.matches(object.data.list) && object.data.text.findAll('[a-z]+ é').size() > 0
object.data.text.contains('Ab é Ab é Ab é') && object.data.text.startsWith('Ab')
object.data.text.lowerAscii().trim().substring(3).replace('b', 'cc').indexOf('é') == 0
variables.parts.join('----------').charAt(0) == 'a' && {NAMES}.indexOf('x') < 0
{NAMES}.isSorted() && [1, 2, size({NAMES})].sum() == 10
sets.contains({NAMES}, {NAMES}) && !sets.equivalent({NAMES}, variables.parts)
'%s and a long text after it'.format([object.kind]) != strings.quote(object.data.text)
size(bytes(variables.text)) > 0 && size(bytes(object.data.text)) > int('3')
quantity(object.data.size).isLessThan(quantity('2Gi')) && duration('1h') > duration('1m')
url('https://example.com/a/long/path').getHost() != '' && cidr('10.0.0.0/8').containsIP('10.1.2.3')
format.dns1123Label().validate(object.data.text).hasValue()
format.qualifiedName().validate(object.data.text).hasValue()
format.uuid().validate(object.data.text).hasValue()
request.kind.kind + object.data.text != '' && object.data == object.data
object.?data.text == object.?data.text
""".strip().splitlines()
# The first costs 999,000, and the second 1 for each ten characters.
PADDING = "!object.data.long.contains(object.data.other) && object.data.pad.lowerAscii() != 'x'"
ADMIN = ("--as", "admin", "--as-group", "system:masters")
OVER_LIMIT = "operation cancelled: actual cost limit exceeded"
OUT_OF_BUDGET = "running out of cost budget"


def padded(name, cost):
    data = DATA | {"long": "a" * 9990, "other": "b" * 10_000, "pad": "c" * (10 * cost - 5)}
    found = config(name, **data)
    found["metadata"]["finalizers"] = FINALIZERS
    return found


def test_check_reaches_the_limit_at_the_same_character_as_the_api_server(bare_cluster, tmp_path):
    variables = [{"name": name, "expression": it} for name, it in VARIABLES.items()]
    expressions = {f"e{number}": it for number, it in enumerate(EXPRESSIONS)}
    documents = []
    for name, expression in expressions.items():
        documents += vap(name, f"{PADDING} && ({expression})", variables=variables)
    bare_cluster.load(*documents)
    bare_cluster.await_policies()

    def most_padding(name):
        fits, too_much = 0, 1024
        while too_much - fits > 1:
            middle = (fits + too_much) // 2
            answer = bare_cluster.api.post(padded(name, middle), dry_run=True)
            assert answer.ok or OVER_LIMIT in answer.body["message"], answer.body["message"]
            fits, too_much = (middle, too_much) if answer.ok else (fits, middle)
        return fits

    limits = {name: most_padding(name) for name in expressions}
    bare_cluster.delete_policies()
    policies = write(tmp_path / "p.yaml", documents)

    def denied(more):
        manifests = write(tmp_path / "m.yaml", [padded(*it) for it in more])
        report = admitctl("check", manifests, "--policies", policies, "-ojson", *ADMIN, check=False)
        results = report.json()["results"]
        return {expressions[it["name"]] for it in results if OVER_LIMIT in json.dumps(it)}

    assert denied(limits.items()) == set()
    assert denied((name, it + 1) for name, it in limits.items()) == set(EXPRESSIONS)


# It costs 900,006, and 1,200,006 on the larger object.
COSTLY = "!object.data.long.contains(object.data.other)"


def conditions(count, last=COSTLY):
    texts = [COSTLY] * (count - 1) + [last]
    return [{"name": f"c{number}", "expression": it} for number, it in enumerate(texts)]


def annotations(count):
    return [{"key": f"k{it}", "valueExpression": f"string({COSTLY})"} for it in range(count)]


def with_message(expression):
    return {"expression": expression, "messageExpression": f"string({COSTLY})"}


COSTLY_VARIABLES = [{"name": f"v{it}", "expression": COSTLY} for it in range(12)]
READS = [f"variables.v{it}" for it in range(12)]
BUDGETS = {
    "within": ([COSTLY] * 11, {}),
    "beyond": ([COSTLY] * 12, {}),
    "beyond-after-a-violation": (["false"] + [COSTLY] * 12, {}),
    "beyond-ignored": (["false"] + [COSTLY] * 12, {"failurePolicy": "Ignore"}),
    "variables-within": ([" && ".join(READS[:11])] * 2, {"variables": COSTLY_VARIABLES}),
    "variables-beyond": ([" && ".join(READS)], {"variables": COSTLY_VARIABLES}),
    "variable-outvoted": (["variables.v0 || true"], {"variables": COSTLY_VARIABLES}),
    "limit-not-outvoted": ([f"{COSTLY} || true"], {}),
    "messages-within": ([with_message(COSTLY)] * 5, {}),
    "messages-beyond": ([with_message(COSTLY)] * 6, {}),
    "message": ([with_message("false")], {}),
    "conditions-within": ([COSTLY] * 11, {"matchConditions": conditions(2)}),
    "conditions-beyond": (["true"], {"matchConditions": conditions(3)}),
    "conditions-beyond-and-false": (
        ["true"],
        {"matchConditions": [{"name": "no", "expression": "false"}, *conditions(3)]},
    ),
    "annotations-within": ([COSTLY] * 11, {"auditAnnotations": annotations(11)}),
    "annotations-beyond": (["true"], {"auditAnnotations": annotations(12)}),
}


def test_the_function_has_the_api_servers_budgets(stack):
    documents, requests = [], {}
    for name, (checks, spec) in BUDGETS.items():
        documents += vap(name, *checks, **spec)
        for size in (9000, 12_000):
            requests[f"{name} {size}"] = create(config(name, long="a" * size, other="b" * 10_000))
    answers = ask_both(stack, documents, requests)
    stack.unregister()

    def verdict(answer):
        # The API server reports only the first failure.
        first = answer.denial.split("denied request: ")[1] if answer.denial else ""
        causes = [(first.find(it), it) for it in (OVER_LIMIT, OUT_OF_BUDGET) if it in first]
        return bool(answer.denial), min(causes, default=(0, ""))[1]

    theirs, ours = ({name: verdict(it[side]) for name, it in answers.items()} for side in (0, 1))
    assert ours == theirs
    assert len(set(theirs.values())) == 4


TOKENS = "(xox[abp]|glpat)-[A-Za-z0-9_-]{20,48}|-----BEGIN [A-Z ]+ KEY-----|sk_live_[a-z0-9]{24}"
WORDS = json.dumps([f"forbidden{it}" for it in range(80)])
CONFIG_MAPS = rule(operations="CREATE")
ENV = "object.spec.containers.all(c, c.?env.orValue([]).all(e, {}))"
VALUES = "object.?data.orValue({{}}).all(k, {})"
IN_THE_FUNCTION = [
    kyverno("tokens", VALUES.format(f"!object.data[k].matches('{TOKENS}')"), on=CONFIG_MAPS),
    kyverno(
        "keys", VALUES.format("k.matches('^[a-z][a-z0-9]*([._-][a-z0-9]+)*$')"), on=CONFIG_MAPS
    ),
    kyverno(
        "condition",
        "false",
        on=CONFIG_MAPS,
        matchConditions=[
            {
                "name": "has-token",
                "expression": "!" + VALUES.format(f"!object.data[k].matches('{TOKENS}')"),
            }
        ],
    ),
    kyverno("repeats", ENV.format("c.env.filter(other, other.name == e.name).size() == 1")),
    kyverno("words", ENV.format(f"!{WORDS}.exists(word, e.name.contains(word))")),
]
IN_THE_API_SERVER = [
    kyverno("names", ENV.format("!e.name.startsWith('AWS_SECRET')")),
    kyverno("images", "object.spec.containers.all(c, c.image.matches('^[a-z0-9./:-]+$'))"),
    kyverno("sizes", VALUES.format("size(object.data[k]) < 2000000"), on=CONFIG_MAPS),
    kyverno("labels", f"object.metadata.?labels.orValue({{}}).all(k, !k.matches('{TOKENS}'))"),
]


def large_objects():
    env = [{"name": f"SETTING_{it}", "value": "v" * 40} for it in range(100)]
    spec = {"containers": [{"name": f"c{it}", "image": "app:1", "env": env} for it in range(50)]}
    labels = {"app": "large"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    workload = {"selector": {"matchLabels": labels}, "template": template}
    many = {f"key{it}": "v" * 25 for it in range(30_000)}
    return [
        objects.manifest("v1", "ConfigMap", "one", "default", data={"a": "some text " * 100_000}),
        objects.manifest("v1", "ConfigMap", "many", "default", data=many),
        objects.manifest("v1", "Pod", "large", "default", spec=spec),
        objects.manifest("apps/v1", "Deployment", "large", "default", spec=workload),
    ]


def places(tmp_path, documents):
    printed = admitctl("policies", "--policies", write(tmp_path / "p.yaml", documents), "-ojson")
    return {it["name"]: it["reason"] for it in printed.json()["policies"]}


def test_a_kyverno_policy_that_could_exceed_a_limit_runs_in_the_function(tmp_path):
    scan = VALUES.format(f"!object.data[k].matches('{TOKENS}')")
    secrets = kyverno("secrets", scan, on=rule("secrets"))
    total = kyverno("total", *[VALUES.format("size(object.data[k]) > 0")] * 15, on=CONFIG_MAPS)
    costly = [*IN_THE_FUNCTION, secrets, total]
    reasons = places(tmp_path, [*costly, *IN_THE_API_SERVER, *vap("kubernetes", scan)])
    moved = {name for name, it in reasons.items() if "the API server's cost limit" in it}
    assert moved == {it["metadata"]["name"] for it in costly}
    assert "ConfigMap" in reasons["tokens"] and "50 containers" in reasons["repeats"]


@pytest.mark.parametrize("policy", IN_THE_FUNCTION, ids=lambda it: it["metadata"]["name"])
def test_large_clean_objects_are_allowed_wherever_a_kyverno_policy_runs(stack, policy):
    stack.placement = "auto"
    stack.run_policies([write(stack.folder / "large.yaml", [policy, *IN_THE_API_SERVER])])
    stack.register("--webhook", POLICIES)
    try:
        for obj in large_objects():
            answer = stack.cluster.api.post(obj, dry_run=True)
            assert answer.ok and not answer.warnings, answer.body.get("message")
        leak = config("leak", **{"Not-A-Name": "sk_live_" + "a" * 24})
        if policy["spec"]["matchConstraints"]["resourceRules"] == [CONFIG_MAPS]:
            assert not stack.cluster.api.post(leak, dry_run=True).ok
    finally:
        stack.unregister()
