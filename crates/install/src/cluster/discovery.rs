//! Asks a cluster which kinds it has.

use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use futures_util::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use super::{Cluster, cause};

impl Cluster {
    /// The kinds that can be listed, in the groups that `is_wanted`, with the preferred version
    /// first. A version that does not answer, as an aggregated API may not, is one error among them.
    pub async fn kinds(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Result<Kind>>> {
        let groups = self.client.list_api_groups().await.map_err(cause);
        let groups = groups.with_context(|| format!("cannot ask {self} for its API groups"))?;
        let mut versions = Vec::from_iter(is_wanted("").then(|| "v1".to_owned()));
        for group in groups.groups.into_iter().filter(|it| is_wanted(&it.name)) {
            versions.extend(group.versions.into_iter().map(|it| it.group_version));
        }
        let answers = join_all(versions.iter().map(|version| self.resources_of(version))).await;

        let mut kinds = Vec::new();
        for (version, answer) in versions.iter().zip(answers) {
            let kind = |it: APIResource| Kind {
                resource: it.name,
                is_namespaced: it.namespaced,
                ..Kind::guess(version, &it.kind)
            };
            match answer {
                Ok(all) => kinds.extend(all.into_iter().filter(is_listable).map(kind).map(Ok)),
                Err(error) => kinds.push(Err(error)),
            }
        }
        Ok(kinds)
    }

    pub(crate) async fn resources_of(&self, api_version: &str) -> Result<Vec<APIResource>> {
        let list = match api_version.contains('/') {
            true => self.client.list_api_group_resources(api_version).await,
            false => self.client.list_core_api_resources(api_version).await,
        };
        match list {
            Ok(list) => Ok(list.resources),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            Err(error) => {
                Err(cause(error)
                    .context(format!("cannot ask {self} for its kinds in {api_version}")))
            }
        }
    }
}

fn is_listable(resource: &APIResource) -> bool {
    resource.verbs.iter().any(|verb| verb == "list")
}
