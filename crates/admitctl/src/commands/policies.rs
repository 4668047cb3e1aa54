//! `admitctl policies`

use std::collections::BTreeSet;

use admission_compiler::install::{Install, PolicySummary};
use admission_compiler::webhooks::{self, Phase};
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
    #[serde(skip)]
    full_name: String,
    name: &'a str,
    rule: String,
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    file: &'a str,
    line: usize,
    matches: &'a BTreeSet<String>,
    #[serde(skip)]
    resources: &'a [String],
    actions: &'a BTreeSet<&'static str>,
    placement: &'static str,
    reason: String,
}

pub fn run(args: &Args) -> Result<Exit> {
    let settings = args.settings.load()?;
    // A template with no constraint is loaded, and is no policy.
    let has_documents = !settings.policies().documents(Phase::Validate).is_empty();
    ensure!(
        has_documents || !settings.policies().is_empty(),
        "there are no policies to list: pass --policies"
    );
    let hooks = Phase::ALL.map(webhooks::for_policies);
    let install = Install::compile(&settings, &hooks, &args.kube_version.server(false))?;
    let listings = Vec::from_iter(install.each_rule_once().map(Listing::of));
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
    let policies = BTreeSet::from_iter(listings.iter().map(|it| (it.kind, it.namespace, it.name)));
    terminal::note(format_args!("{} loaded", count(policies.len(), "policy")));
    Ok(Exit::Clean)
}

impl<'a> Listing<'a> {
    fn of(policy: &'a PolicySummary) -> Self {
        let sentences = [&policy.reason].into_iter().chain(&policy.notes);
        Self {
            full_name: policy.name.to_string(),
            name: policy.name.name(),
            rule: policy.name.rule(),
            kind: policy.name.kind(),
            namespace: policy.name.namespace(),
            file: &policy.file,
            line: policy.line,
            matches: &policy.matches,
            resources: &policy.resources,
            actions: &policy.actions,
            placement: match policy.phase {
                Phase::Background => "background",
                _ if policy.is_native() => "apiserver",
                _ => "function",
            },
            reason: Vec::from_iter(sentences.map(String::as_str)).join(". "),
        }
    }

    fn row(&self) -> [String; 5] {
        let distinct = BTreeSet::from_iter(self.resources.iter().map(String::as_str));
        let resources = match distinct.len() {
            0..=2 => Vec::from_iter(distinct).join(","),
            all => format!("{} and {} more", self.resources[0], all - 1),
        };
        let actions = Vec::from_iter(self.actions.iter().copied()).join(",");
        [
            self.full_name.as_str(),
            &resources,
            &actions,
            self.placement,
            &self.reason,
        ]
        .map(str::to_owned)
    }
}
