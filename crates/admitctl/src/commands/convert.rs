//! `admitctl convert`

mod layout;

use admission_compiler::install::{Install, LABELS, POLICY_ANNOTATION, PolicySummary, rank};
use admission_compiler::settings::SettingsFile;
use admission_compiler::{provenance, webhooks};
use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Exit;
use crate::args::{KubeVersion, SettingsArgs};
use crate::terminal::{self, count};

/// The keys that come first, in the order in which people write them.
const KEY_ORDER: &str = "apiVersion kind metadata name key policyName failurePolicy paramKind \
    matchConstraints resourceRules apiGroups apiVersions operations resources matchConditions \
    variables validations mutations expression message messageExpression";

/// Print your policies as plain ValidatingAdmissionPolicies, which need nothing of admitctl's
///
/// Each rule that has no exact form as one goes to standard error with the reason, and makes the
/// exit code 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl convert --policies policies/ > native.yaml
  admitctl convert --settings settings.yaml --kube-version 1.34 | kubectl apply -f -")]
pub struct Args {
    /// Leave out the openshift-* namespaces too
    #[arg(long)]
    openshift: bool,
    #[command(flatten)]
    kube_version: KubeVersion,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let given = args.settings.load()?;
    let mut document = given.document().clone();
    document["placement"] = "auto".into();
    let settings = SettingsFile::from_value(document)?.with_policies(given.policies().clone());
    ensure!(
        !settings.policies().is_empty(),
        "there are no policies to convert: pass --policies"
    );
    let hooks = webhooks::Phase::ALL.map(webhooks::for_policies);
    let install = Install::compile(&settings, &hooks, &args.kube_version.server(args.openshift))?;
    let (converted, left): (Vec<_>, Vec<_>) = install
        .each_rule_once()
        .partition(|it| it.is_native() && !it.is_sent);

    let mut printed = Vec::new();
    for rule in &converted {
        let mut objects = Vec::from_iter(&rule.native);
        objects.sort_by_key(|it| rank(it));
        for object in objects {
            // Rules may share a parameter.
            if !printed.contains(&object) {
                terminal::print_yaml_for_people(&source_of(rule), &InOrder(&plain(object)))?;
                printed.push(object);
            }
        }
    }
    for rule in &left {
        let reason = match rule.is_native() {
            true => "it has an exemption that expires, and the API server has no clock",
            false => &rule.reason,
        };
        terminal::note(format_args!(
            "{}:{}: {} is not converted: {reason}",
            rule.file, rule.line, rule.name
        ));
    }
    let left_out = settings.policies().left_out();
    for it in left_out {
        terminal::note(format_args!("left out {}: {}", it.file, it.reason));
    }
    terminal::note(format_args!(
        "{} of {} converted",
        converted.len(),
        count(converted.len() + left.len(), "rule")
    ));
    Ok(if left.is_empty() {
        Exit::Clean
    } else {
        Exit::Findings
    })
}

fn source_of(rule: &PolicySummary) -> String {
    let name = &rule.name;
    let policy = [name.namespace(), name.name()].join("/");
    let policy = format!("the {} {}", name.kind(), policy.trim_start_matches('/'));
    match name.to_string() == name.policy() {
        true => format!("From {policy}, in {}", rule.file),
        false => format!(
            "From the rule {} of {policy}, in {}",
            name.rule(),
            rule.file
        ),
    }
}

/// Without what would make `deploy` take it for its own, and with its expressions laid out.
fn plain(object: &Value) -> Value {
    let mut object = object.clone();
    let ours = [
        ("labels", LABELS.map(|(key, _)| key)),
        ("annotations", [POLICY_ANNOTATION, provenance::ANNOTATION]),
    ];
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for (field, keys) in ours {
            if let Some(Value::Object(entries)) = metadata.get_mut(field) {
                entries.retain(|key, _| !keys.contains(&key.as_str()));
            }
        }
        metadata.retain(|_, it| it.as_object().is_none_or(|it| !it.is_empty()));
    }
    let is_a_policy = object["kind"]
        .as_str()
        .is_some_and(|it| it.ends_with("AdmissionPolicy"));
    for list in ["matchConditions", "variables", "validations"] {
        let items = object
            .pointer_mut(&format!("/spec/{list}"))
            .filter(|_| is_a_policy);
        for item in items.and_then(Value::as_array_mut).into_iter().flatten() {
            // With no message, the expression is the message, which must be one line.
            if list == "validations" && item["message"].is_null() {
                continue;
            }
            for key in ["expression", "messageExpression"] {
                if let Some(Value::String(text)) = item.get_mut(key) {
                    *text = layout::laid_out(text);
                }
            }
        }
    }
    object
}

struct InOrder<'v>(&'v Value);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Object(members) => {
                let mut members = Vec::from_iter(members);
                members.sort_by_key(|(key, _)| {
                    KEY_ORDER
                        .split(' ')
                        .position(|it| it == *key)
                        .unwrap_or(usize::MAX)
                });
                serializer.collect_map(members.into_iter().map(|(key, it)| (key, Self(it))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
