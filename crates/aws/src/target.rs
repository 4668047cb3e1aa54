//! A stack's place in AWS, and the cluster that it serves.

use std::time::Duration;
use std::{fmt, io};

use admission_install::cluster::{Cluster, cause};
use admission_install::endpoint::Endpoints;
use anyhow::{Context, Result, ensure};
use aws_config::SdkConfig;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use crate::aws;
use crate::cloudformation::CloudFormation;
use crate::parameters::CLUSTER_ID;
use crate::secrets::Secrets;
use crate::stack::{Deployment, Stack};

/// With a function's name after it, it must fit Lambda's 64 characters.
const MAX_STACK_NAME: usize = 39;

/// The command-line options that choose a [`DeployTarget`], and say how to probe it.
pub struct TargetOptions {
    /// The name of the CloudFormation stack.
    pub stack_name: String,
    /// The stack's region, in place of the environment's or the profile's.
    pub region: Option<String>,
    /// The AWS profile, in place of the credentials in the environment.
    pub profile: Option<String>,
    /// The endpoint's CA in PEM, unless its certificate is publicly trusted.
    pub ca_bundle: Option<Vec<u8>>,
    /// The namespace of the server-side dry runs.
    pub probe_namespace: String,
    /// How long a probe may keep failing.
    pub patience: Duration,
    /// Shows a line of a plan or of a result.
    pub show: fn(String) -> io::Result<()>,
}

/// The options of `sam deploy` that cannot send it to another stack than the one we read.
#[derive(Clone, Default)]
pub struct SamOptions {
    /// The bucket for a new stack's code, in place of the one that SAM manages.
    pub s3_bucket: Option<String>,
    /// The role that CloudFormation assumes.
    pub role_arn: Option<String>,
    /// Tags to add to those that the stack has.
    pub tags: Vec<(String, String)>,
}

/// A stack in AWS, which need not exist yet, and the cluster that it serves.
pub struct DeployTarget {
    /// What `sam deploy` is told. A command that deploys nothing leaves it empty.
    pub sam: SamOptions,
    pub(crate) options: TargetOptions,
    pub(crate) region: String,
    pub(crate) aws: SdkConfig,
    pub(crate) cloudformation: CloudFormation,
    pub(crate) secrets: Secrets,
    pub(crate) cluster: Cluster,
    /// The UID of `kube-system`, which is as near as a cluster comes to an identity.
    pub(crate) cluster_id: String,
    pub(crate) openshift: bool,
    pub(crate) endpoints: Endpoints,
}

impl DeployTarget {
    /// Loads the AWS configuration, and then connects to the cluster.
    pub async fn open(
        options: TargetOptions,
        cluster: impl Future<Output = Result<Cluster>>,
    ) -> Result<Self> {
        let aws = aws::configure(options.region.as_deref(), options.profile.as_deref()).await;
        let region = aws.region().map(ToString::to_string);
        let region = region.context("no AWS region is set: pass --region")?;
        ensure!(
            is_name(&region),
            "{region:?} is not the name of an AWS region"
        );
        let cluster = cluster.await?;
        let namespaces = Api::<Namespace>::all(cluster.client.clone());
        let system = namespaces.get("kube-system").await.map_err(cause);
        let system = system.with_context(|| format!("cannot read kube-system in {cluster}"))?;
        Ok(Self {
            cloudformation: CloudFormation::new(&aws, &options.stack_name),
            region,
            secrets: Secrets::new(&aws),
            aws,
            openshift: cluster.is_openshift().await?,
            cluster,
            cluster_id: system.metadata.uid.context("kube-system has no UID")?,
            endpoints: Endpoints::new(options.ca_bundle.as_deref())?,
            sam: SamOptions::default(),
            options,
        })
    }

    pub(crate) fn show(&self, line: impl fmt::Display) -> io::Result<()> {
        (self.options.show)(line.to_string())
    }

    /// The stack, once CloudFormation has finished whatever an earlier run began.
    pub(crate) async fn settled_stack(&self) -> Result<Option<Stack>> {
        let mut stack = self.cloudformation.settled().await?;
        stack.take_if(|stack| stack.is_only_planned());
        ensure!(
            stack.as_ref().is_none_or(Stack::is_ours),
            "{self} was not made from this project's template: pass another --stack-name"
        );
        Ok(stack)
    }

    /// The stack, which must be in working order and serve this cluster.
    pub(crate) async fn working_stack(&self) -> Result<Stack> {
        let stack = self.settled_stack().await?;
        let stack = stack.with_context(|| format!("{self} does not exist"))?;
        self.ensure_working(&stack)?;
        self.ensure_same_cluster(stack.parameter(CLUSTER_ID))?;
        Ok(stack)
    }

    /// The stack with its template, unless there is none or it could not be created.
    pub(crate) async fn deployment(&self) -> Result<Option<Deployment>> {
        let stack = self.settled_stack().await?;
        let Some(stack) = stack.filter(|it| !it.failed_to_create()) else {
            return Ok(None);
        };
        self.ensure_working(&stack)?;
        let template = self.cloudformation.template().await?;
        Ok(Some(Deployment { stack, template }))
    }

    pub(crate) fn ensure_working(&self, stack: &Stack) -> Result<()> {
        ensure!(
            stack.is_working(),
            "{self} is {}: see its events in CloudFormation, and repair it or pass --remove",
            stack.status
        );
        Ok(())
    }

    /// With the wrong context, a removal or a rotation would find nothing to unregister, and then
    /// cut off the cluster that does call the stack.
    pub(crate) fn ensure_same_cluster(&self, recorded: &str) -> Result<()> {
        ensure!(
            recorded.is_empty() || recorded == self.cluster_id,
            "{self} serves another cluster than {}. Check --context and --stack-name. \
             To move the stack here, deploy with --parameter {CLUSTER_ID}={}",
            self.cluster,
            self.cluster_id,
        );
        Ok(())
    }
}

impl fmt::Display for DeployTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, region) = (&self.options.stack_name, &self.region);
        write!(f, "the stack {name} in {region}")
    }
}

/// Accepts a stack name that leaves room for the functions' names.
pub fn parse_stack_name(text: &str) -> Result<String> {
    ensure!(
        is_name(text) && text.len() <= MAX_STACK_NAME,
        "expected a letter, then letters, digits and hyphens, {MAX_STACK_NAME} in all at most"
    );
    Ok(text.to_owned())
}

fn is_name(text: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || it == '-';
    text.starts_with(|first: char| first.is_ascii_alphabetic()) && text.chars().all(is_allowed)
}
