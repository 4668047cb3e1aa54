//! Reads a template, and edits it on its way to `sam deploy`.

use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::parameters::{EKS_ROLE, KUBECONFIG_SECRET, Parameters, logical_id, value};

/// The role that the functions share for their lookups.
pub const LOOKUP_ROLE: &str = "NodemaintenanceValidateRole";
/// In a function's `Metadata`: what it was deployed from. It is no part of a Lambda version.
pub const RECORD: &str = "Admitctl";

/// A short checksum, for the record and the plan.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..6])
}

/// The [`RECORD`] of a function.
pub fn record_in<'t>(template: &'t Value, hook: &Hook) -> &'t Value {
    &template["Resources"][logical_id(hook)]["Metadata"][RECORD]
}

/// Reads a template that the SAM CLI wrote, in which no function has its short `!` form.
pub fn parse_template(text: &str) -> Result<Value> {
    admission_manifest::documents(text)?
        .into_iter()
        .next()
        .context("the template is empty")
}

/// The template to go back to, after a deploy of these functions.
///
/// A stack of the first release keeps its old Lambda versions, and Lambda may refuse to
/// publish one of those again. A variable that nothing reads makes it a different version.
pub fn restorable(previous: &Value, deployed: &[&Hook]) -> Value {
    let mut template = previous.clone();
    for hook in deployed {
        let pointer = format!("/Resources/{}/Properties", logical_id(hook));
        if let Some(function) = template.pointer_mut(&pointer)
            && function["VersionDeletionPolicy"] != "Delete"
        {
            let now = Timestamp::now().as_millisecond().to_string();
            function["Environment"]["Variables"]["RESTORED_AT"] = now.into();
        }
    }
    template
}

/// Adds a wider invoke permission to the deployed template for each API Gateway route that `next` renames.
///
/// Version 0.1.0 called a greedy route `{secret+}`, which SAM copies into the permission as it is.
/// CloudFormation changes the API before it replaces that permission, and calls in between could
/// fail. What is added here covers both names, and goes when the update to `next` cleans up.
pub fn permit_renamed_routes(deployed: &mut Value, next: &Value, hooks: &[&Hook]) {
    for hook in hooks {
        let id = logical_id(hook);
        let route = format!("/Resources/{id}/Properties/Events/Secret/Properties/Path");
        if deployed.pointer(&route) == next.pointer(&route) {
            continue;
        }
        let api = "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}";
        deployed["Resources"][format!("{id}RenamedRoutePermission")] = json!({
            "Type": "AWS::Lambda::Permission",
            "Properties": {
                "Action": "lambda:InvokeFunction",
                "FunctionName": {"Ref": format!("{id}Aliaslive")},
                "Principal": "apigateway.amazonaws.com",
                "SourceArn": {"Fn::Sub": format!("{api}/*/POST{}/*", hook.spec.path)},
            },
        });
    }
}

/// Adds an IAM policy to the deployed template, with the lookup role's permissions for both the
/// deployed parameters and the `next` ones.
///
/// CloudFormation replaces the role's own policy before it moves the aliases, which would cut the
/// running version off from the cluster. The next template lacks this policy, so CloudFormation
/// deletes it when it cleans up, after the aliases have moved.
pub fn permit_both_versions_to_look_up(deployed: &mut Value, next: &Parameters) -> Result<()> {
    let role = &deployed["Resources"][LOOKUP_ROLE];
    let mut document = role["Properties"]["Policies"][0]["PolicyDocument"].clone();
    let statements = document["Statement"]
        .as_array_mut()
        .with_context(|| format!("the deployed template has no policy in {LOOKUP_ROLE}"))?;
    // The running version may read a new kubeconfig, which names the new role, before the update.
    // And IAM gets time to spread the permission before the new version needs it.
    for (parameter, action) in [
        (EKS_ROLE, "sts:AssumeRole"),
        (KUBECONFIG_SECRET, "secretsmanager:GetSecretValue"),
    ] {
        let arn = value(next, parameter);
        if arn.starts_with("arn:") {
            statements.push(json!({"Effect": "Allow", "Action": action, "Resource": arn}));
        }
    }
    deployed["Resources"]["LookupsDuringUpdate"] = json!({
        "Type": "AWS::IAM::Policy",
        "Condition": role["Condition"],
        "Properties": {
            "PolicyName": "look-up-during-update",
            "Roles": [{"Ref": LOOKUP_ROLE}],
            "PolicyDocument": document,
        },
    });
    Ok(())
}

/// Has the deployed template make the secret for a kubeconfig, which no function reads yet.
pub fn add_kubeconfig_secret(deployed: &mut Value) {
    for pointer in ["/Resources/Kubeconfig", "/Outputs/KubeconfigSecretArn"] {
        if let Some(Value::Object(definition)) = deployed.pointer_mut(pointer) {
            definition.remove("Condition");
        }
    }
}
