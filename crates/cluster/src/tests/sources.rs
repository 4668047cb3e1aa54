//! Which source wins, and what is said of one that cannot be used.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::rig::{MINUTE, NODES, Rig, in_time};
use crate::ApiServer;
use crate::session::Opener;
use crate::source::{Source, eks_config};

fn source(names: &[&str]) -> Source {
    Source::from_variables(|name| names.contains(&name).then(|| name.to_lowercase()))
}

fn shell(script: &str) -> Value {
    json!({"exec": {"command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"}})
}

#[test]
fn the_first_source_that_is_set_wins() {
    let all = [
        "KUBECONFIG",
        "KUBECONFIG_SECRET_ARN",
        "EKS_CLUSTER_NAME",
        "EKS_ROLE_ARN",
    ];
    assert!(matches!(source(&all), Source::Files { .. }));
    assert!(matches!(source(&all[1..]), Source::Secret { .. }));
    assert!(matches!(source(&all[2..]), Source::Eks(_)));
    assert_eq!(source(&all[3..]), Source::Unset);
}

#[tokio::test]
async fn with_no_source_the_error_names_them_all() {
    let api = ApiServer::new(Opener::new(Source::Unset));
    let found = api.get::<Value>(NODES, "n", in_time(MINUTE)).await;
    assert_eq!(
        found.unwrap_err().to_string(),
        "no cluster is configured: set KUBECONFIG, KUBECONFIG_SECRET_ARN, \
         or EKS_CLUSTER_NAME and EKS_ROLE_ARN"
    );
}

#[test]
fn a_bad_eks_variable_is_named() {
    let error = |endpoint, ca: &str| eks_config(endpoint, ca).unwrap_err().to_string();
    assert_eq!(
        error("http://127.0.0.1", ""),
        "EKS_ENDPOINT is not an https URL"
    );
    for ca in ["not base64!", &STANDARD.encode("not PEM")] {
        let expected = "EKS_CA_DATA is not the base64 of PEM certificates";
        assert_eq!(error("https://127.0.0.1", ca), expected);
    }
}

#[tokio::test]
async fn the_role_is_assumed_under_a_fixed_session_name() {
    let rig = Rig::new().await;
    rig.succeeds().await;
    let call = &rig.sts.seen()[0].body;
    assert!(
        call.contains("role%2Freader&RoleSessionName=lambda-admission"),
        "{call}"
    );
}

#[tokio::test]
async fn without_a_role_the_process_signs_as_itself() {
    let rig = Rig::new().await;
    rig.use_aws("eks get-token --region=us-west-2 --cluster-name=demo");
    rig.succeeds().await;
    assert_eq!(rig.last_signed(), "OWNKEY at 03:00");
    assert!(rig.sts.seen().is_empty());
}

#[tokio::test]
async fn a_region_cannot_redirect_the_token() {
    let rig = Rig::new().await;
    rig.use_aws("eks get-token --region=example.com/ --cluster-name=demo");
    assert_eq!(rig.failure().await, "the AWS region is not a valid name");
}

#[tokio::test]
async fn several_contexts_are_refused_only_inside_lambda() {
    let (inside, outside) = (Rig::new().await, Rig::outside_lambda().await);
    for rig in [&inside, &outside] {
        let mut kubeconfig = rig.kubeconfig(&json!({"token": "t"}));
        let other = json!({"name": "other", "context": {"cluster": "other"}});
        kubeconfig["contexts"].as_array_mut().unwrap().push(other);
        rig.write(kubeconfig);
    }
    outside.succeeds().await;
    assert_eq!(
        inside.failure().await,
        "the kubeconfig has 2 contexts, and must have one (kubectl config view --minify --flatten)"
    );
}

#[tokio::test]
async fn an_only_context_need_not_be_current() {
    let rig = Rig::new().await;
    let mut kubeconfig = rig.kubeconfig(&json!({"token": "t"}));
    kubeconfig["current-context"] = json!("");
    rig.write(kubeconfig);
    rig.succeeds().await;
}

#[tokio::test]
async fn another_program_runs_only_outside_lambda() {
    let plugin = shell(r#"echo '{"status": {"token": "from-plugin"}}'"#);
    let outside = Rig::outside_lambda().await;
    outside.use_user(&plugin);
    outside.succeeds().await;
    assert_eq!(outside.last_authorization(), "Bearer from-plugin");

    let inside = Rig::new().await;
    let legacy = json!({"auth-provider": {"name": "gcp", "config": {"cmd-path": "/bin/sh"}}});
    for user in [plugin, legacy] {
        inside.use_user(&user);
        assert_eq!(
            inside.failure().await,
            r#"the kubeconfig needs the program "/bin/sh", which cannot run in Lambda"#
        );
    }
}

#[tokio::test]
async fn the_aws_stanza_is_signed_in_process_outside_lambda_too() {
    let rig = Rig::outside_lambda().await;
    rig.succeeds().await;
    assert_eq!(rig.last_signed(), "ROLE1 at 03:00");
}

#[tokio::test]
async fn a_plugins_output_is_never_shown() {
    let rig = Rig::outside_lambda().await;
    for (script, fault) in [
        (
            "echo hunter2; echo hunter2 >&2; exit 3",
            "failed with exit status: 3",
        ),
        ("echo 'status: [hunter2'", "printed no ExecCredential"),
    ] {
        rig.use_user(&shell(script));
        let expected = format!(r#"the kubeconfig's exec plugin "/bin/sh" {fault}"#);
        assert_eq!(rig.failure().await, expected);
    }
}

#[tokio::test]
async fn a_broken_kubeconfig_is_not_quoted_and_not_remembered() {
    let rig = Rig::new().await;
    let with = |user| rig.kubeconfig(&user).to_string();
    for (text, cause) in [
        (
            "kind: Config\nusers: hunter2\n".into(),
            "the kubeconfig is not valid at line 2",
        ),
        (String::new(), "the kubeconfig has no context"),
        (
            with(json!({"token": "hunter2\nhunter2"})),
            "the kubeconfig's token is not one line of text",
        ),
        (
            with(json!({"client-certificate-data": "", "client-key-data": "hunter2!"})),
            "the kubeconfig's client-key could not be loaded",
        ),
    ] {
        rig.write(text);
        assert_eq!(rig.failure().await, cause);
    }
    rig.use_user(&json!({"token": "t"}));
    rig.succeeds().await;
}

#[tokio::test]
async fn a_token_may_end_in_a_newline() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "t\r\n").unwrap();
    for user in [json!({"token": "t\n"}), json!({"tokenFile": file.path()})] {
        let rig = Rig::new().await;
        rig.use_user(&user);
        rig.succeeds().await;
        assert_eq!(rig.last_authorization(), "Bearer t");
    }
}

#[tokio::test]
async fn a_profile_flag_is_left_to_the_real_program_outside_lambda() {
    let (inside, outside) = (Rig::new().await, Rig::outside_lambda().await);
    for rig in [&inside, &outside] {
        rig.use_aws("eks get-token --region us-west-2 --cluster-name demo --profile sso");
    }
    inside.succeeds().await;
    assert_eq!(
        outside.failure().await,
        r#"the kubeconfig's exec plugin "/absent/aws" could not be started: entity not found"#
    );
}
