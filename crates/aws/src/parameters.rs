//! The parameters of `template.yaml`.

use std::collections::BTreeMap;

use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub type Parameters = BTreeMap<String, String>;

pub const ARCHITECTURE: &str = "Architecture";
pub const BACKGROUND_ROLE: &str = "BackgroundEksRoleArn";
pub const BACKGROUND_SECRET: &str = "BackgroundKubeconfigSecret";
pub const CANARY: &str = "Canary";
pub const CLUSTER_ID: &str = "ClusterId";
pub const EKS_CLUSTER: &str = "EksClusterName";
pub const EKS_ROLE: &str = "EksRoleArn";
pub const KUBECONFIG_DIGEST: &str = "KubeconfigDigest";
pub const KUBECONFIG_SECRET: &str = "KubeconfigSecret";
pub const PROVISIONED: &str = "ProvisionedConcurrency";
pub const RESERVED: &str = "ReservedConcurrency";
pub const SECRET_VERSION: &str = "PathSecretVersion";
pub const PREVIOUS_SECRET_VERSION: &str = "PreviousPathSecretVersion";
/// Changing one of these changes every webhook's URL.
pub const IN_EVERY_URL: [&str; 2] = ["DomainName", "UsePathSecret"];
/// Changing one of these publishes a new version of every function.
pub const IN_EVERY_FUNCTION: [&str; 3] = [ARCHITECTURE, "MemorySize", RESERVED];
/// These are for the functions that read the cluster.
pub const FOR_LOOKUPS: [&str; 9] = [
    EKS_CLUSTER,
    EKS_ROLE,
    "EksExternalId",
    "EksEndpoint",
    "EksCaData",
    KUBECONFIG_SECRET,
    KUBECONFIG_DIGEST,
    "SubnetIds",
    "SecurityGroupIds",
];

/// These are for policy-background, which shares no credentials with those.
pub const FOR_BACKGROUND: [&str; 8] = [
    BACKGROUND_ROLE,
    BACKGROUND_SECRET,
    EKS_CLUSTER,
    "EksExternalId",
    "EksEndpoint",
    "EksCaData",
    "SubnetIds",
    "SecurityGroupIds",
];

/// The value of a `…Settings` parameter whose function has a bundle.
pub const BUNDLED: &str = "bundled";

/// Lambda's limit on a function's environment, names and punctuation included.
const ENVIRONMENT_BYTES: usize = 4096;
/// Room for the metrics namespace, two path secrets, and the variables' names.
const COMMON_VARIABLES_BYTES: usize = 300;
/// Room for the names of the cluster's variables, and for the ARNs that the stack generates.
const LOOKUP_VARIABLES_BYTES: usize = 400;

/// A function's id in the template: `neoset-mutate` is `NeosetMutate`.
pub fn logical_id(hook: &Hook) -> String {
    let capitalize = |word: &str| word[..1].to_uppercase() + &word[1..];
    hook.function().split('-').map(capitalize).collect()
}

pub fn enabled(hook: &Hook) -> String {
    logical_id(hook) + "Enabled"
}

pub fn is_background(hook: &Hook) -> bool {
    webhooks::phase_of(hook) == Some(Phase::Background)
}

/// Only policy-mutate and policy-validate have this one.
pub fn looks_up(hook: &Hook) -> String {
    logical_id(hook) + "LooksUp"
}

/// What a policies' function may read in ECR and KMS.
pub fn image_grants(hook: &Hook) -> [String; 3] {
    crate::image_grants::PARAMETERS.map(|it| logical_id(hook) + it)
}

pub fn reads_cluster(hook: &Hook, parameters: &Parameters) -> bool {
    hook.needs_cluster() || value(parameters, &looks_up(hook)) == "true"
}

/// Whether the stack has the role that the functions share for their lookups.
pub fn has_lookup_role(parameters: &Parameters) -> bool {
    let functions = installed(parameters);
    functions.iter().any(|hook| reads_cluster(hook, parameters))
}

pub fn installed(parameters: &Parameters) -> Vec<&'static Hook> {
    let is_enabled = |hook: &&Hook| value(parameters, &enabled(hook)) == "true";
    webhooks::ALL.iter().filter(is_enabled).collect()
}

pub fn settings(hook: &Hook) -> String {
    logical_id(hook) + "Settings"
}

pub fn value<'a>(parameters: &'a Parameters, name: &str) -> &'a str {
    parameters.get(name).map_or("", String::as_str)
}

/// Reads a `--parameter NAME=VALUE`, and refuses the parameters that admitctl sets itself.
pub fn parse_assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    for hook in webhooks::ALL {
        ensure!(
            name != enabled(hook),
            "choose functions with --webhook and --remove"
        );
        let is_derived = name == looks_up(hook) || image_grants(hook).iter().any(|it| it == name);
        ensure!(!is_derived, "that follows from the policies");
        ensure!(name != settings(hook), "pass settings with --settings");
    }
    ensure!(
        ![SECRET_VERSION, PREVIOUS_SECRET_VERSION].contains(&name),
        "change the path secret with --rotate-secret"
    );
    ensure!(
        value.bytes().all(|byte| matches!(byte, b' '..=b'~')),
        "the value must be printable ASCII"
    );
    ensure!(
        survives_sam(value),
        "the SAM CLI would strip the value's quotes or backslashes"
    );
    Ok((name.to_owned(), value.to_owned()))
}

/// Even from a file, the SAM CLI strips the quotes around a value, and a backslash before a space
/// or a quote. It does so twice, so escaping would rest on a quirk: we send it nothing to strip.
pub fn survives_sam(value: &str) -> bool {
    let is_quoted = |quote| value.starts_with(quote) && value.ends_with(quote);
    let has_escape = [r"\ ", r#"\""#, r"\'"]
        .iter()
        .any(|escape| value.contains(escape));
    !(is_quoted('"') || is_quoted('\'') || has_escape)
}

/// The same JSON, spelled so that it reaches the function as it is. It [`survives_sam`], and
/// CloudFormation finds in it no `{{resolve:…}}` to obey, and nothing but ASCII to give back.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::new();
    let mut in_string = false;
    let mut characters = json.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|next| character == '\\' && matches!(next, '\\' | '"'));
        let is_active = character > '~' || in_string && character == '{';
        if let Some(awkward) = escaped.or(is_active.then_some(character)) {
            for unit in awkward.encode_utf16(&mut [0; 2]) {
                inert += &format!("\\u{unit:04x}");
            }
        } else {
            in_string ^= character == '"';
            inert.push(character);
        }
    }
    inert
}

/// Whether a function's `…Settings` parameter has room beside its other variables.
pub fn fits_environment(hook: &Hook, parameters: &Parameters) -> bool {
    let mut taken = COMMON_VARIABLES_BYTES;
    if hook.needs_cluster() {
        let is_variable = |name: &str| name.starts_with("Eks") || name == KUBECONFIG_SECRET;
        let variables = parameters.iter().filter(|(name, _)| is_variable(name));
        taken += LOOKUP_VARIABLES_BYTES + variables.map(|(_, value)| value.len()).sum::<usize>();
    }
    let room = ENVIRONMENT_BYTES.saturating_sub(taken);
    // Lambda measures the environment as JSON, in which each quote takes a backslash.
    let size = Value::from(value(parameters, &settings(hook)))
        .to_string()
        .len();
    size <= room
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::declarations::Declarations;

    #[test]
    fn inert_json_means_the_same_in_plain_ascii_without_references() {
        let settings =
            json!({"a\\": {"b": "{{resolve:ssm:x}} \"{ ${Api} \\", "c": [{"d": "上限 🦀\u{7f}"}]}});
        let inert = inert_json(&settings.to_string());
        assert_eq!(serde_json::from_str::<Value>(&inert).unwrap(), settings);
        assert!(
            inert.bytes().all(|byte| matches!(byte, b' '..=b'~')),
            "{inert}"
        );
        assert!(
            survives_sam(&inert) && !inert.contains("{{") && !inert.contains("${"),
            "{inert}"
        );
    }

    #[test]
    fn the_template_declares_every_parameter_that_is_named_here() {
        let template = include_str!("../../../template.yaml");
        let declared = Declarations::read(template).unwrap().defaults();
        let single = [
            CANARY,
            CLUSTER_ID,
            PROVISIONED,
            SECRET_VERSION,
            PREVIOUS_SECRET_VERSION,
        ];
        for name in [
            &single[..],
            &IN_EVERY_URL,
            &IN_EVERY_FUNCTION,
            &FOR_LOOKUPS,
            &FOR_BACKGROUND,
        ]
        .concat()
        {
            assert!(declared.contains_key(name), "{name}");
        }
        for hook in webhooks::ALL {
            assert_eq!(declared[&enabled(hook)], (!hook.takes_policies).to_string());
            assert_eq!(declared[&settings(hook)], "{}");
        }
        assert_eq!(declared["MemorySize"], "256");
    }
}
