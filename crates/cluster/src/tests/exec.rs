//! The `exec` stanzas that tools and people write.

use crate::aws::Identity;
use crate::{Error, parse_exec};

fn parse(line: &str, env: &[(&str, &str)]) -> Result<Option<Identity>, Error> {
    let words: Vec<String> = line.split(' ').map(Into::into).collect();
    let env: Vec<_> = env.iter().map(|&(k, v)| (k.into(), v.into())).collect();
    parse_exec(&words[0], &words[1..], &env)
}

#[test]
fn reads_each_spelling() {
    for line in [
        "aws --region west eks get-token --cluster-name demo --output json --role R",
        "aws eks get-token --cluster-name demo --role-arn R --region west",
        "aws eks get-token --cluster-name=demo --role-arn=R --region=west",
        "/usr/local/bin/aws --no-cli-pager eks --region west get-token --cluster-id demo --role=R",
        r"C:\tools\aws.exe eks get-token --role X --role R --cluster-name demo --region west",
        "aws-iam-authenticator token -i demo -r R --region west",
        "aws-iam-authenticator token -i=demo -rR --region=west --cache",
        "aws-iam-authenticator --cluster-id demo token --role=R --region west",
    ] {
        let identity = parse(line, &[]).unwrap().unwrap();
        let read = (
            &*identity.cluster,
            identity.role.as_deref(),
            identity.access.region.as_deref(),
        );
        assert_eq!(read, ("demo", Some("R"), Some("west")), "{line}");
    }
}

#[test]
fn reads_the_external_id_and_the_session_name() {
    let line = "aws-iam-authenticator token -i demo --external-id=a=b -s me";
    let identity = parse(line, &[]).unwrap().unwrap();
    assert_eq!(identity.external_id.as_deref(), Some("a=b"));
    assert_eq!(identity.session_name.as_deref(), Some("me"));
}

#[test]
fn a_flag_outranks_the_stanzas_env() {
    let env = [("AWS_DEFAULT_REGION", "default"), ("AWS_REGION", "env")];
    let region = |line, env| parse(line, env).unwrap().unwrap().access.region.unwrap();
    assert_eq!(
        region("aws-iam-authenticator token -i d", &env[..1]),
        "default"
    );
    assert_eq!(region("aws-iam-authenticator token -i d", &env), "env");
    assert_eq!(
        region("aws-iam-authenticator token -i d --region flag", &env),
        "flag"
    );
}

#[test]
fn leaves_other_commands_alone() {
    for line in [
        "gke-gcloud-auth-plugin",
        "aws-vault exec prod -- aws eks get-token --cluster-name demo",
        "aws sts get-caller-identity",
        "aws-iam-authenticator verify -i demo",
    ] {
        assert_eq!(parse(line, &[]), Ok(None), "{line}");
    }
}

#[test]
fn rejects_what_it_cannot_honour() {
    for (args, fault) in [
        (
            "--cluster-name demo --mfa=hunter2",
            r#"has the unknown flag "--mfa""#,
        ),
        ("--cluster-name demo --role", "has no value for --role"),
        ("--role --cluster-name demo", "has no value for --role"),
        ("--cluster-name=", "names no cluster"),
        ("-é", r#"has the unknown flag "-é""#),
        ("-", r#"has the unknown flag "-""#),
    ] {
        let error = parse(&format!("aws eks get-token {args}"), &[]).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!(r#"the kubeconfig's "aws" command {fault}"#)
        );
    }
}

#[test]
fn debug_shows_no_credential() {
    let names = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    ];
    let env = names.map(|name| (name, "hunter2"));
    let identity = parse("aws-iam-authenticator token -i d -e hunter2", &env);
    let identity = identity.unwrap().unwrap();
    assert!(identity.access.keys.is_some());
    assert!(!format!("{identity:?}").contains("hunter2"));
}
