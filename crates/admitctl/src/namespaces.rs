//! The labels of Namespaces, which a policy's `namespaceSelector` needs.

use std::collections::HashMap;

use admission_install::cluster::Cluster;
use admission_manifest::apiserver::kinds::Kind;
use admission_policy::Labels;
use serde_json::Value;

#[derive(Default)]
pub struct Namespaces(HashMap<String, Option<Labels>>);

impl Namespaces {
    pub fn learn(&mut self, namespace: &Value) {
        if let Some(name) = namespace["metadata"]["name"].as_str() {
            self.0.insert(name.to_owned(), Some(labels_of(namespace)));
        }
    }

    /// Asks the cluster once for each. Without an answer, a policy that needs one is not checked.
    pub async fn fetch(&mut self, name: Option<&str>, cluster: Option<&Cluster>) {
        if let (Some(name), Some(cluster)) = (name, cluster)
            && !self.0.contains_key(name)
        {
            let kind = Kind::guess("v1", "Namespace");
            let found = cluster.get_in(&kind, None, name).await.ok().flatten();
            self.0
                .insert(name.to_owned(), found.as_ref().map(labels_of));
        }
    }

    pub fn labels(&self, name: Option<&str>) -> Option<&Labels> {
        self.0.get(name?)?.as_ref()
    }
}

/// With the one that the API server adds.
pub fn labels_of(namespace: &Value) -> Labels {
    let metadata = &namespace["metadata"];
    let written = metadata["labels"].as_object().into_iter().flatten();
    let written = written.map(|(key, value)| (key.as_str(), value));
    let all = written.chain([("kubernetes.io/metadata.name", &metadata["name"])]);
    all.filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.to_owned())))
        .collect()
}
