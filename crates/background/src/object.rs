//! References to objects, and digests of their content.

use std::fmt;

use admission::{is_dns_label, is_subdomain};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

/// The API server changes these by itself.
const SERVER_METADATA: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Where an object is. It is stored as `GROUP/VERSION/RESOURCE/NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reference {
    /// It is empty for the core group.
    pub group: String,
    /// The version within the group.
    pub version: String,
    /// The plural name.
    pub resource: String,
    /// It is empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Reference {
    /// It is an error unless each part is one segment of a URL, since they come from users.
    pub fn new(parts: [&str; 5]) -> Result<Self, String> {
        let [group, version, resource, namespace, name] = parts;
        if !(namespace.is_empty() || is_dns_label(namespace)) {
            return Err(format!("{namespace:?} cannot be the name of a namespace"));
        }
        if ["", ".", ".."].contains(&name) || name.contains(['/', '%']) {
            return Err(format!("{name:?} cannot be the name of an object"));
        }
        if !((group.is_empty() || is_subdomain(group))
            && is_dns_label(version)
            && is_dns_label(resource))
        {
            return Err(format!("{:?} is not a resource", parts[..3].join("/")));
        }
        let [group, version, resource, namespace, name] = parts.map(str::to_owned);
        Ok(Self {
            group,
            version,
            resource,
            namespace,
            name,
        })
    }

    /// `NAMESPACE/NAME`, or `NAME`. The API server lists objects in the order of these.
    pub(crate) fn key(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }

    /// Whether both are the same object, in whichever versions.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (&self.group, &self.resource, &self.namespace, &self.name)
            == (&other.group, &other.resource, &other.namespace, &other.name)
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.group.is_empty() && self.resource == "secrets"
    }

    /// The namespace that it is in, or that it is.
    pub(crate) fn namespace_or_self(&self) -> &str {
        match (self.group.as_str(), self.resource.as_str()) {
            ("", "namespaces") => &self.name,
            _ => &self.namespace,
        }
    }
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = Vec::from_iter(text.split('/')).try_into();
        Self::new(parts.map_err(|_| format!("{text:?} does not have five parts"))?)
    }
}

impl From<Reference> for String {
    fn from(it: Reference) -> Self {
        [it.group, it.version, it.resource, it.namespace, it.name].join("/")
    }
}

/// As `deployments.apps shop/web`.
impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        let key = self.key();
        write!(
            formatter,
            "{}{dot}{} {}",
            self.resource,
            self.group,
            key.escape_debug()
        )
    }
}

/// A string of an object's `metadata`, or nothing.
pub(crate) fn metadata<'a>(object: &'a Json, key: &str) -> &'a str {
    object["metadata"][key].as_str().unwrap_or_default()
}

pub(crate) fn created_at(object: &Json) -> Option<Timestamp> {
    metadata(object, "creationTimestamp").parse().ok()
}

pub(crate) fn is_terminating(object: &Json) -> bool {
    !metadata(object, "deletionTimestamp").is_empty()
}

/// The object without its status, and without what the API server changes by itself.
pub(crate) fn content(object: &Json) -> Json {
    let mut content = object.clone();
    if let Some(fields) = content.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Json::Object(fields)) = content.get_mut("metadata") {
        fields.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    }
    content
}

/// Sixteen hex digits that stand for a value. Records hold them, so they never change.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let mut json = serde_json::to_value(value).unwrap_or_default();
    json.sort_all_objects();
    hex::encode(&Sha256::digest(json.to_string())[..8])
}

/// Whether `whole` has all that `part` says. What is null or empty says nothing, since the API
/// server leaves it out.
pub(crate) fn contains(whole: &Json, part: &Json) -> bool {
    match (whole, part) {
        (_, Json::Null) => true,
        (Json::Null | Json::Object(_), Json::Object(fields)) => {
            fields.iter().all(|(key, it)| contains(&whole[key], it))
        }
        (Json::Null, Json::Array(items)) => items.is_empty(),
        (Json::Array(all), Json::Array(items)) => {
            all.len() == items.len() && all.iter().zip(items).all(|(a, b)| contains(a, b))
        }
        _ => whole == part,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_part_of_a_reference_can_reach_another_url() {
        let parse = |text: &str| Reference::try_from(text.to_owned());
        assert!(parse("apps/v1/deployments/shop/web").is_ok());
        for text in [
            "/v1/pods/../web",
            "/v1/pods/shop/..",
            "/v1/pods?a/shop/b",
            "/v1/pods/a/b/exec",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn digests_are_the_same_in_every_release() {
        assert_eq!(digest(&json!({"b": 1, "a": [true]})), "708747538ba81fd6");
    }

    #[test]
    fn an_object_contains_what_the_api_server_has_added_defaults_to() {
        let stored = json!({"ports": [{"port": 80, "protocol": "TCP"}], "type": "ClusterIP"});
        assert!(contains(
            &stored,
            &json!({"ports": [{"port": 80}], "selector": {}})
        ));
        assert!(!contains(&stored, &json!({"ports": [{"port": 81}]})));
        assert!(!contains(&stored, &json!({"ports": []})));
    }
}
