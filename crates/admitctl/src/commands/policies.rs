//! `admitctl policies`

use std::collections::BTreeSet;

use admission::Mode;
use admission_placement::Place;
use admission_policy::{Phase, Policy, Rule};
use admission_policy_load::{Document, without_schema};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use crate::args::{KubeVersion, Output, SettingsArgs};
use crate::terminal::count;
use crate::{Exit, terminal};

/// Load your policies, and list what each matches, what it does and where it runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl policies --policies policies/ --kube-version 1.34
  admitctl policies --settings settings.yaml --output json")]
pub struct Args {
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    kube_version: KubeVersion,

    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Serialize)]
struct Listing<'a> {
    name: &'a str,
    kind: &'static str,
    file: &'a str,
    line: usize,
    matches: BTreeSet<String>,
    #[serde(skip)]
    resources: Vec<String>,
    actions: BTreeSet<String>,
    placement: &'static str,
    reason: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let settings = args.settings.load()?;
    ensure!(
        !settings.policies().is_empty(),
        "there are no policies to list: pass --policies"
    );
    let (sets, mut listings) = (
        Phase::ALL.map(|it| (it, settings.policies_in_effect(it))),
        Vec::new(),
    );
    for (phase, set) in &sets {
        let (placement, sources) = (
            settings.place(*phase, &args.kube_version.server(false))?,
            settings.policies().documents(*phase),
        );
        listings.extend(
            set.policies
                .iter()
                .zip(&placement.places)
                .map(|(policy, place)| Listing::of(policy, place, sources)),
        );
    }
    let left_out = settings.policies().left_out();
    match args.output {
        Output::Json => terminal::print_json(&json!({"policies": listings, "leftOut": left_out}))?,
        Output::Text => {
            terminal::print_table(
                ["NAME", "MATCHES", "ACTION", "RUNS IN", "BECAUSE"],
                listings.iter().map(Listing::row),
            )?;
            for it in left_out {
                terminal::note(format_args!("left out {}: {}", it.file, it.reason));
            }
        }
    }
    terminal::note(format_args!("{} loaded", count(listings.len(), "policy")));
    Ok(Exit::Clean)
}

impl<'a> Listing<'a> {
    fn of(policy: &'a Policy, place: &Place, sources: &[Document]) -> Self {
        let reach = policy
            .bindings
            .iter()
            .flat_map(|binding| policy.reach(binding));
        Self {
            name: &policy.name,
            kind: policy.kind(),
            file: &policy.origin.file,
            line: policy.origin.line,
            matches: reach.map(|rule| describe(&rule)).collect(),
            actions: policy
                .bindings
                .iter()
                .map(|binding| match (policy.phase(), binding.mode) {
                    (Phase::Mutate, Mode::Deny) => "mutate".to_owned(),
                    (_, mode) => format!("{mode:?}").to_lowercase(),
                })
                .collect(),
            placement: if place.is_native() {
                "apiserver"
            } else {
                "function"
            },
            resources: policy
                .bindings
                .iter()
                .flat_map(|it| policy.reach(it))
                .flat_map(|it| it.resources)
                .collect(),
            reason: reason(policy, place, sources),
        }
    }

    fn row(&self) -> [String; 5] {
        let resources = match BTreeSet::from_iter(&self.resources).len() {
            0..=2 => Vec::from_iter(BTreeSet::from_iter(self.resources.iter().cloned())).join(","),
            all => format!("{} and {} more", self.resources[0], all - 1),
        };
        let actions = Vec::from_iter(self.actions.iter().cloned()).join(",");
        [
            self.name,
            &resources,
            &actions,
            self.placement,
            &self.reason,
        ]
        .map(str::to_owned)
    }
}

fn describe(rule: &Rule) -> String {
    let groups = Vec::from_iter(
        rule.api_groups
            .iter()
            .map(|it| if it.is_empty() { "core" } else { it }),
    );
    let [operations, resources, versions] =
        [&rule.operations, &rule.resources, &rule.api_versions].map(|it| it.join(","));
    format!(
        "{operations} {resources} in {}/{versions}",
        groups.join(",")
    )
}

fn reason(policy: &Policy, place: &Place, sources: &[Document]) -> String {
    let mut reason = place.reason.clone();
    let unknown = Vec::from_iter(without_schema(policy, sources));
    if !unknown.is_empty() {
        reason += &format!(
            ". The files have no schema for {}, so a merge into a list needs the cluster's CRD",
            unknown.join(", ")
        );
    }
    let [named, left_out] = policy.sensitive_resources();
    if !named.is_empty() && !place.is_native() {
        reason += &format!(
            ". It names {}, which are therefore sent there",
            named.join(", ")
        );
    }
    if !left_out.is_empty() {
        reason += &format!(
            ". Its wildcard leaves out {}, which a policy must name",
            left_out.join(", ")
        );
    }
    reason
}
