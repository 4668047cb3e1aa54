//! `admitctl policies`

use std::collections::BTreeSet;

use admission_policy::{Policy, Rule};
use anyhow::{Result, ensure};
use console::style;
use serde::Serialize;
use serde_json::json;

use crate::args::{Output, SettingsArgs};
use crate::terminal::{count, printable};
use crate::{Exit, terminal};

/// Load your policies, and list what each matches, what it does and where it runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl policies --policies policies/
  admitctl policies --settings settings.yaml --output json")]
pub struct Args {
    /// The form of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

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
    actions: BTreeSet<String>,
    placement: &'static str,
    reason: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let set = args.settings.load()?.policies_in_effect();
    ensure!(
        !set.policies.is_empty(),
        "there are no policies to list: pass --policies"
    );
    let listings = Vec::from_iter(set.policies.iter().map(Listing::of));
    match args.output {
        Output::Json => terminal::print_json(&json!({"policies": listings}))?,
        Output::Text => listings.iter().try_for_each(Listing::print)?,
    }
    terminal::note(format_args!("{} loaded", count(listings.len(), "policy")));
    Ok(Exit::Clean)
}

impl<'a> Listing<'a> {
    fn of(policy: &'a Policy) -> Self {
        let reach = policy
            .bindings
            .iter()
            .flat_map(|binding| policy.reach(binding));
        Self {
            name: &policy.name,
            kind: policy.format.kind(),
            file: &policy.origin.file,
            line: policy.origin.line,
            matches: reach.map(|rule| describe(&rule)).collect(),
            actions: policy
                .bindings
                .iter()
                .map(|binding| format!("{:?}", binding.mode).to_lowercase())
                .collect(),
            placement: "function",
            reason: reason(policy),
        }
    }

    fn print(&self) -> std::io::Result<()> {
        terminal::print(style(self.name).bold())?;
        let origin = (
            "from",
            format!("{}:{}, a {}", self.file, self.line, self.kind),
        );
        let matches = self.matches.iter().map(|rule| ("matches", rule.clone()));
        let actions = self.actions.iter().map(|action| ("action", action.clone()));
        let placement = ("runs in", format!("{}: {}", self.placement, self.reason));
        let mut rows = [origin]
            .into_iter()
            .chain(matches)
            .chain(actions)
            .chain([placement]);
        rows.try_for_each(|(label, text)| {
            terminal::print(format_args!("  {label:8} {}", printable(&text)))
        })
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

fn reason(policy: &Policy) -> String {
    if policy.bindings.is_empty() {
        return "it has no binding, so it judges nothing".to_owned();
    }
    if !policy.judges_writes {
        return "its evaluation.admission is off, so only `audit` runs it".to_owned();
    }
    let mut reason = "every policy runs in policy-validate".to_owned();
    let [named, left_out] = policy.sensitive_resources();
    if !named.is_empty() {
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
