//! The cluster that a command works on.

pub mod crds;
mod discovery;

use std::fmt;
use std::path::{Path, PathBuf};

use admission_compiler::install::{Install, Server, VERSION};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{Hook, Lookups, Phase};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result, anyhow};
use http::{Request, StatusCode, header};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};

/// A connection to one cluster's API server.
#[derive(Clone)]
pub struct Cluster {
    /// The client, with the credentials of the kubeconfig's context.
    pub client: kube::Client,
    /// The context's name.
    pub name: String,
    description: String,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
}

impl Cluster {
    /// Connects as kubectl would with these `--kubeconfig` and `--context`.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let connected = admission_cluster::connect(kubeconfig, context).await;
        let connected = connected.context("cannot connect to a cluster")?;
        let server = connected.server.trim_end_matches('/');
        Ok(Self {
            description: format!("context {:?} ({server})", connected.context),
            name: connected.context,
            client: connected.client,
            kubeconfig: kubeconfig.map(Into::into),
            context: context.map(Into::into),
        })
    }

    /// Says which cluster is about to change: `announce("disable the webhooks in")`.
    pub fn announce(&self, action: &str) {
        log::info!("About to {action} {self}");
    }

    /// For a webhook that is to read this cluster.
    pub fn lookups(&self) -> Lookups<'_> {
        Lookups::Kubeconfig(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    /// A second connection, for the code that is shared with the functions.
    pub fn api_server(&self) -> admission_cluster::ApiServer {
        admission_cluster::ApiServer::from_kubeconfig(
            self.kubeconfig.as_deref(),
            self.context.as_deref(),
        )
    }

    /// Its API server, to place policies for.
    pub async fn server(&self) -> Result<Server> {
        let version = self.client.apiserver_version().await.map_err(cause);
        let version = version.with_context(|| format!("cannot ask {self} for its version"))?;
        let minor = version.minor;
        // EKS and GKE say "34+".
        let number = minor.trim_end_matches('+').parse();
        let number = number.with_context(|| format!("{self} has the minor version {minor:?}"))?;
        Ok(Server {
            mutating_version: self.policy_version(Phase::Mutate).await?,
            ..Server::new(number, self.is_openshift().await?)
        })
    }

    /// Compiles `hook`'s part of `settings` for it, with these policies kept `in_function`.
    ///
    /// Only the deploy knew which policies the API server refused, so a later command goes by where
    /// it finds them.
    pub(crate) async fn compile_as_placed(
        &self,
        settings: &SettingsFile,
        hook: &'static Hook,
        in_function: impl Iterator<Item = String>,
    ) -> Result<Install> {
        let mut server = self.server().await?;
        let with_reason = |name| (name, "it is not in the API server".to_owned());
        server.refused.extend(in_function.map(with_reason));
        Install::compile(settings, &[hook], &server)
    }

    /// The `apiVersion` of the policies that it runs by itself, if it has such.
    pub async fn policy_version(&self, phase: Phase) -> Result<Option<&'static str>> {
        if phase != Phase::Mutate {
            return Ok((phase == Phase::Validate).then_some(VERSION));
        }
        for version in [VERSION, "admissionregistration.k8s.io/v1beta1"] {
            if self.has_kind(version, phase.policy_kind()).await? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// Whether it is an OpenShift cluster.
    pub async fn is_openshift(&self) -> Result<bool> {
        self.has_kind("config.openshift.io/v1", "ClusterVersion")
            .await
    }

    /// Whether the cluster knows the kind that a webhook is for.
    pub async fn serves(&self, hook: &Hook) -> Result<bool> {
        let probed = &hook.probe.spec;
        self.has_kind(&probed.api_version(), probed.kind).await
    }

    /// One object of a cluster-scoped kind.
    pub async fn get(&self, kind: &Kind, name: &str) -> kube::Result<Option<Value>> {
        self.get_in(kind, None, name).await
    }

    /// One object. There is none either if the cluster does not serve its kind.
    pub async fn get_in(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> kube::Result<Option<Value>> {
        let is_path_segment = !["", ".", ".."].contains(&name) && !name.contains(['/', '%']);
        if !is_path_segment || !namespace.is_none_or(is_object_name) {
            return Ok(None);
        }
        match self.api(kind, namespace).get(name).await {
            // 405 is for a kind that is never stored, such as a SubjectAccessReview.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 405) => Ok(None),
            found => Ok(Some(json!(found?))),
        }
    }

    pub(crate) fn api(&self, kind: &Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        let (client, resource) = (self.client.clone(), resource_of(kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    /// Has the API server pretend to create `object` in the collection at `path`.
    pub(crate) async fn dry_run(&self, path: &str, object: &Value) -> Result<DryRun> {
        let request = Request::post(format!("{path}?dryRun=All"))
            .header(header::CONTENT_TYPE, "application/json")
            .body(object.to_string().into_bytes().into())?;
        let (head, body) = self.client.send(request).await.map_err(cause)?.into_parts();
        let body = body.collect_bytes().await.map_err(cause)?;
        // A warning is `299 - "text"`, with no escapes that JSON does not have.
        let warnings = head.headers.get_all(header::WARNING).iter();
        let quoted = warnings.filter_map(|it| it.as_bytes().strip_prefix(b"299 - "));
        Ok(DryRun {
            status: head.status,
            warnings: quoted.flat_map(serde_json::from_slice).collect(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        })
    }

    async fn has_kind(&self, api_version: &str, kind: &str) -> Result<bool> {
        let resources = self.resources_of(api_version).await?;
        Ok(resources.iter().any(|resource| resource.kind == kind))
    }
}

/// The API server's answer to a dry run.
pub(crate) struct DryRun {
    pub status: StatusCode,
    pub warnings: Vec<String>,
    /// The object as it would be stored, or a `Status`.
    pub body: Value,
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// A kind, as `kube` names it.
pub fn resource_of(kind: &Kind) -> ApiResource {
    let named = GroupVersionKind::gvk(&kind.group, &kind.version, &kind.name);
    ApiResource::from_gvk_with_plural(&named, &kind.resource)
}

/// The kind that a webhook's objects are about.
pub fn kind_of(referent: &admission::Referent) -> Kind {
    Kind {
        resource: referent.resource.to_owned(),
        is_namespaced: false,
        ..Kind::guess("v1", referent.kind)
    }
}

/// Anything else names no object, and must not reach a URL.
pub fn is_object_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// Whether RBAC refused the request.
pub fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}

/// The part of a client error that helps a reader: kube's own text repeats itself.
pub fn cause(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!("{}", status.message),
        other => anyhow!("{}", anyhow!(other).root_cause()),
    }
}
