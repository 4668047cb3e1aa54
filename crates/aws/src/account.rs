//! Asks the account about what CloudFormation would refuse only after the build.

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_eks::operation::describe_cluster::DescribeClusterError;
use aws_sdk_eks::types::AuthenticationMode;

use crate::aws::failure;
use crate::changes::Changes;
use crate::parameters::{
    BACKGROUND_ROLE, BACKGROUND_SECRET, EKS_CLUSTER, EKS_ROLE, PROVISIONED, Parameters, RESERVED,
    has_lookup_role, installed, is_background, value,
};
use crate::target::DeployTarget;

/// Lambda keeps this much of an account's concurrency from being set aside.
const ALWAYS_UNRESERVED: i64 = 100;

pub async fn ensure_able(target: &DeployTarget, changes: &Changes) -> Result<()> {
    if let Some(cluster) = cluster_to_enter(&changes.after)
        && cluster_to_enter(&changes.before) != Some(cluster)
    {
        ensure_takes_access_entries(target, cluster).await?;
    }
    let more = set_aside(&changes.after)? - set_aside(&changes.before)?;
    if more > 0 {
        ensure_can_set_aside(target, more).await?;
    }
    Ok(())
}

/// The EKS cluster in which the stack makes an access entry.
fn cluster_to_enter(parameters: &Parameters) -> Option<&str> {
    let makes_role = has_lookup_role(parameters) && value(parameters, EKS_ROLE).is_empty();
    let enters_itself = installed(parameters).into_iter().any(is_background)
        && [BACKGROUND_ROLE, BACKGROUND_SECRET]
            .iter()
            .all(|it| value(parameters, it).is_empty());
    Some(value(parameters, EKS_CLUSTER))
        .filter(|name| (makes_role || enters_itself) && !name.is_empty())
}

async fn ensure_takes_access_entries(target: &DeployTarget, name: &str) -> Result<()> {
    let eks = aws_sdk_eks::Client::new(&target.aws);
    let is_missing = DescribeClusterError::is_resource_not_found_exception;
    let cluster = match eks.describe_cluster().name(name).send().await {
        Ok(reply) => reply.cluster,
        Err(error) if error.as_service_error().is_some_and(is_missing) => bail!(
            "this account has no EKS cluster {name:?} in {}. For one in another account, \
             add --parameter {EKS_ROLE}=ARN",
            target.region
        ),
        Err(error) => {
            let cause = failure("eks:DescribeCluster", name, error);
            unchecked("the cluster's authentication mode", &cause);
            return Ok(());
        }
    };
    let mode = cluster.and_then(|cluster| cluster.access_config?.authentication_mode);
    ensure!(
        mode.is_some_and(|mode| mode != AuthenticationMode::ConfigMap),
        "the EKS cluster {name} is in CONFIG_MAP mode, which takes no access entry. Run \
         `aws eks update-cluster-config --name {name} --access-config \
         authenticationMode=API_AND_CONFIG_MAP`, which cannot be undone, or map a role in \
         aws-auth and pass --parameter {EKS_ROLE}=ARN"
    );
    Ok(())
}

/// The concurrency that the functions take from the account's pool.
fn set_aside(parameters: &Parameters) -> Result<i64> {
    let number = |name| {
        let parsed = value(parameters, name).parse::<u32>();
        parsed.with_context(|| format!("{name} must be a whole number"))
    };
    let (reserved, provisioned) = (number(RESERVED)?, number(PROVISIONED)?);
    ensure!(
        reserved == 0 || provisioned <= reserved,
        "{PROVISIONED} cannot be more than {RESERVED}"
    );
    Ok(i64::from(reserved.max(provisioned)) * i64::try_from(installed(parameters).len())?)
}

async fn ensure_can_set_aside(target: &DeployTarget, more: i64) -> Result<()> {
    let lambda = aws_sdk_lambda::Client::new(&target.aws);
    let reply = lambda.get_account_settings().send().await;
    let unreserved = reply
        .map_err(|error| failure("lambda:GetAccountSettings", &target.region, error))
        .and_then(|reply| {
            let limits = reply.account_limit;
            let unreserved = limits.and_then(|limits| limits.unreserved_concurrent_executions);
            unreserved.context("Lambda did not say what is unreserved")
        });
    match unreserved {
        Ok(unreserved) => ensure!(
            more <= i64::from(unreserved) - ALWAYS_UNRESERVED,
            "the functions would set aside {more} more of the account's concurrency, but it has \
             {unreserved} unreserved, and Lambda keeps {ALWAYS_UNRESERVED} so. Lower {RESERVED} \
             or {PROVISIONED}, or ask for a higher quota"
        ),
        Err(cause) => unchecked("the account's concurrency", &cause),
    }
    Ok(())
}

/// With `--role-arn`, CloudFormation may have permissions that the user lacks.
fn unchecked(what: &str, cause: &anyhow::Error) {
    log::warn!("{what} was not checked: {cause:#}");
}
