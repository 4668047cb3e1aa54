//! Edits to a template on its way to `sam deploy`.

use admission_compiler::webhooks::Hook;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::parameters::logical_id;

/// The template to go back to, after a deploy of these functions.
///
/// Release 5123743 keeps its old versions, and Lambda may refuse to publish one of those again.
/// A variable that nothing reads makes it another.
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

/// The deployed template with a wider invoke permission for each route that `next` renames.
///
/// Version 0.1.0 called a greedy route `{secret+}`, which SAM copies into the permission as it is.
/// CloudFormation changes the API before it replaces that permission, and calls in between could
/// fail. What is added here covers both names, and goes when the update to `next` cleans up.
pub fn ready_for_renamed_routes(deployed: &Value, next: &Value, hooks: &[&Hook]) -> Value {
    let mut template = deployed.clone();
    for hook in hooks {
        let id = logical_id(hook);
        let route = format!("/Resources/{id}/Properties/Events/Secret/Properties/Path");
        if deployed.pointer(&route) == next.pointer(&route) {
            continue;
        }
        let api = "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}";
        template["Resources"][format!("{id}RenamedRoutePermission")] = json!({
            "Type": "AWS::Lambda::Permission",
            "Properties": {
                "Action": "lambda:InvokeFunction",
                "FunctionName": {"Ref": format!("{id}Aliaslive")},
                "Principal": "apigateway.amazonaws.com",
                "SourceArn": {"Fn::Sub": format!("{api}/*/POST{}/*", hook.registration.path)},
            },
        });
    }
    template
}
