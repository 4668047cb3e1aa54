//! The candidate's template: the new one, cut down to what some functions need in order to run.

use admission_compiler::webhooks::{self, Hook};
use serde_json::{Map, Value, json};

use crate::parameters::{Parameters, enabled, logical_id, reads_cluster};
use crate::stack::Stack;
use crate::target::DeployTarget;
use crate::template::LOOKUP_ROLE;

/// The parameter that tells a candidate from a stack that merely has such a name.
pub const MARK: &str = "CandidateFor";
/// What is there for the cluster's calls, or takes from the account's concurrency.
const FOR_TRAFFIC: [&str; 7] = [
    "AutoPublishAlias",
    "AutoPublishAliasAllProperties",
    "DeploymentPreference",
    "Events",
    "ProvisionedConcurrencyConfig",
    "ReservedConcurrentExecutions",
    "VersionDeletionPolicy",
];

/// By number, since with the webhook's name it could outgrow Lambda's 64 characters.
pub fn function_name(stack_name: &str, hook: &Hook) -> String {
    let number = webhooks::ALL.iter().take_while(|it| *it != hook).count();
    format!("{stack_name}-{number}")
}

pub(super) fn of(
    target: &DeployTarget,
    stack_name: &str,
    live: &Stack,
    whole: &Value,
    parameters: &Parameters,
    hooks: &[&Hook],
) -> (Value, Parameters) {
    let resource = |id: &str| (id.to_owned(), whole["Resources"][id].clone());
    let mut resources =
        Map::from_iter(["FunctionLog", "Kubeconfig", "Reader", LOOKUP_ROLE].map(resource));

    // Other accounts' roles and keys trust the lookups' role by its name, so the candidate has the
    // live one's. Where that role exists, the candidate lends it the new permissions, in a policy of its
    // own name, since an earlier candidate may be deleting its policy meanwhile.
    let role_name = format!("{}-{}-lookups", target.options.stack_name, target.region);
    let reader = &mut resources["Reader"]["Properties"]["Parameters"];
    reader["FunctionRoleArn"] = json!({"Fn::Sub": format!("arn:${{AWS::Partition}}:iam::${{AWS::AccountId}}:role/{role_name}")});
    let role = &mut resources[LOOKUP_ROLE];
    let role_arn = if let Ok(arn) = live.output("LookupRoleArn") {
        let document = role["Properties"]["Policies"][0]["PolicyDocument"].take();
        role["Type"] = "AWS::IAM::Policy".into();
        role["Properties"] =
            json!({"PolicyName": stack_name, "Roles": [role_name], "PolicyDocument": document});
        arn.into()
    } else {
        role["Properties"]["RoleName"] = role_name.into();
        json!({"Fn::GetAtt": [LOOKUP_ROLE, "Arn"]})
    };

    for hook in hooks {
        let (id, mut function) = resource(&logical_id(hook));
        if reads_cluster(hook, parameters) {
            function["DependsOn"] = LOOKUP_ROLE.into();
            function["Properties"]["Role"] = role_arn.clone();
        } else {
            let own_role = format!("{id}Role");
            function["Properties"]["Role"] = json!({"Fn::GetAtt": [own_role, "Arn"]});
            resources.extend([resource(&own_role)]);
        }
        let properties = &mut function["Properties"];
        properties["FunctionName"] = function_name(stack_name, hook).into();
        let variables = &mut properties["Environment"]["Variables"];
        remove(variables, &["ADMISSION_PATH_SECRETS"]);
        remove(properties, &FOR_TRAFFIC);
        resources.insert(id, function);
    }

    let (mut template, mut parameters) = (whole.clone(), parameters.clone());
    template["Resources"] = resources.into();
    template["Outputs"] = json!({"KubeconfigSecretArn": whole["Outputs"]["KubeconfigSecretArn"]});
    template["Parameters"][MARK] = json!({"Type": "String"});
    parameters.insert(MARK.to_owned(), target.options.stack_name.clone());
    for hook in webhooks::ALL {
        parameters.insert(enabled(hook), hooks.contains(&hook).to_string());
    }
    (template, parameters)
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Value::Object(fields) = object {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
