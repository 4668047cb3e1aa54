#!/bin/sh
# Fuzz each target for a while: scripts/fuzz.sh [SECONDS [TARGET...]]
# Needs a C++ compiler. With no sanitizer, which safe Rust has little use for, stable Rust will do.
set -eu
cd "$(dirname "$0")/.."

seconds=${1:-60}
[ $# -gt 0 ] && shift
PATH="$PWD/.tools/bin:$PATH"
[ -x .tools/bin/cargo-fuzz ] || cargo install --locked --debug --root .tools cargo-fuzz@0.13.2

seed() {
	mkdir -p "fuzz/corpus/$1"
	printf '%b' "$3" >"fuzz/corpus/$1/$2"
}
seed quantity seed '500m,1.5Gi,-1e3,8Ei'
seed percentage seed '000525%'
seed request_path seed 'old, new\n/validate/new'
seed exec_stanza aws 'aws --region us-east-1 eks get-token --cluster-name=a --role arn:aws:iam::1:role/r\nAWS_PROFILE=p'
seed exec_stanza authenticator 'aws-iam-authenticator token -i a -r arn:aws:iam::1:role/r\nAWS_REGION=eu-west-1'
pod='{"metadata":{"finalizers":["a"]},"spec":{"containers":[{"name":"a","ports":[{"containerPort":1}]}]}}'
seed merge configuration "$pod\n$pod"
seed strategic_merge anchors "$pod\n"'{"spec":{"containers":[{"(name)":"a","+(tty)":true},{"<(name)":"a"}]}}'
seed merge patch "$pod\n"'[{"op":"copy","from":"/spec","path":"/spec/containers/-"},{"op":"test","path":"/a","value":1}]'
rule='{name: r, match: {resources: {kinds: [apps/*/Deployment]}},'
# shellcheck disable=SC2016 # `$(…)` is a reference in a pattern.
seed classic lookup "$rule"' context: [{name: a, apiCall: {urlPath: "/api/v1/pods?labelSelector=a in (b),!c", jmesPath: items}}], validate: {pattern: {a: "{{ a }}", b: "$(./../a)"}}}'
mkdir -p fuzz/corpus/review fuzz/corpus/evaluator fuzz/corpus/jmespath fuzz/corpus/loader fuzz/corpus/bundle fuzz/corpus/rego
for suite in policies mutations; do
	cp "tests/$suite/bundle-v1.json" "fuzz/corpus/bundle/$suite"
done
for policy in examples/*/*/policy.yaml; do
	cp "$policy" "fuzz/corpus/loader/$(basename "$(dirname "$policy")")"
done
for file in examples/gatekeeper/*.yaml examples/gatekeeper/[tu]*-*/*.yaml; do
	echo ---
	cat "$file"
done >fuzz/corpus/loader/gatekeeper
split -l 1 tests/policies/expressions.txt fuzz/corpus/evaluator/seed-
PYTHONPATH=tests python3 - <<'PYTHON'
import json, pathlib, random
from differential.classic_cases import Generator
from differential.jmespath_cases import expression
from differential.rego_cases import template
for seed in range(200):
    make = Generator(random.Random(seed))
    rule = make.validating_rule("CREATE") if seed % 3 else make.mutating_rule("*")
    pathlib.Path(f"fuzz/corpus/classic/seed-{seed}").write_text(json.dumps(rule | {"name": "r"}))
for seed in range(500):
    pathlib.Path(f"fuzz/corpus/jmespath/seed-{seed}").write_text(expression(random.Random(seed)))
for seed in range(500):
    rego = template(random.Random(seed), ["v0", "v1"][seed % 2])
    pathlib.Path(f"fuzz/corpus/rego/seed-{seed}").write_text(rego)
for event in pathlib.Path("events").glob("*/*.json"):
    if body := json.loads(event.read_text()).get("body"):
        pathlib.Path("fuzz/corpus/review", f"{event.parent.name}-{event.stem}").write_text(body)
PYTHON

[ $# -gt 0 ] || set -- bundle classic evaluator exec_stanza jmespath loader merge percentage quantity rego request_path review strategic_merge
for target in "$@"; do
	echo "fuzz: $target" >&2
	cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- \
		-max_total_time="$seconds" -timeout=5 -verbosity=0 -print_final_stats=1
done
