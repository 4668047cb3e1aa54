//! Reads the compiled policies of a version 1 bundle, which release 0.1.0 wrote.

use std::collections::BTreeSet;

use admission::{FailurePolicy, Origin, RbacRule, RuleName};
use admission_policy::{
    Binding, Exception, Match, Needs, Phase, Policy, PolicySet, Program, Reinvocation, Rule,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Result, from_str};

/// A policy of version 0.1.0, which knew only CEL. Its program's keys stand among these.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyV1 {
    name: String,
    format: String,
    constraints: Match,
    #[serde(default)]
    reinvokes: bool,
    failure_policy: FailurePolicy,
    bindings: Vec<Binding>,
    exceptions: Vec<Exception>,
    judges_writes: bool,
    judges_stored: bool,
    #[serde(default)]
    reads_namespace: bool,
    #[serde(default)]
    lookups: BTreeSet<RbacRule>,
}

pub fn read(json: &str, phase: Phase) -> Result<PolicySet> {
    #[derive(Deserialize)]
    struct SetV1 {
        policies: Vec<Box<RawValue>>,
        parameters: Vec<admission_policy::Parameter>,
        #[serde(default, rename = "shapes")]
        schemas: admission_patch::Schemas,
    }
    let old: SetV1 = from_str(json)?;
    let policies = old.policies.into_iter().map(|it| migrated(it, phase));
    let policies = policies.collect::<Result<Vec<_>>>()?;
    let bindings = policies
        .iter()
        .flat_map(|it| &it.rules)
        .flat_map(Rule::admitting);
    let keys = bindings.flat_map(|it| [&it.entry, &it.narrow_entry]);
    Ok(PolicySet {
        entries: keys.map(|key| (key.clone(), String::new())).collect(),
        policies,
        parameters: old.parameters,
        schemas: old.schemas,
    })
}

fn migrated(json: Box<RawValue>, phase: Phase) -> Result<Policy> {
    let old: PolicyV1 = from_str(json.get())?;
    let is_kyverno = old.format == "Kyverno";
    let name = RuleName::of_policy("", "", &old.name);
    let rule = Rule {
        background: None,
        name: name.clone(),
        phase,
        matches: old.constraints,
        bindings: old.bindings,
        exceptions: old.exceptions,
        failure_policy: old.failure_policy,
        runs_on_writes: old.judges_writes,
        runs_on_stored_objects: old.judges_stored,
        reinvocation: match (old.reinvokes, is_kyverno) {
            (false, _) => Reinvocation::Never,
            (true, true) => Reinvocation::AfterLaterChange,
            (true, false) => Reinvocation::AfterAnyChange,
        },
        matches_mutated_labels: is_kyverno,
        needs: Needs {
            function: !old.lookups.is_empty(),
            lookups: old.lookups,
            namespace: old.reads_namespace,
            finalizers_or_owners: true,
        },
        program: Program::from_compiled("cel", json),
    };
    Ok(Policy {
        name,
        origin: Origin::default(),
        rules: vec![rule],
    })
}
