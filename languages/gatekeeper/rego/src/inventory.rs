//! `data.inventory`: the cluster's objects, as Gatekeeper lays them out.
//!
//! ```text
//! data.inventory.cluster[API_VERSION][KIND][NAME]
//! data.inventory.namespace[NAMESPACE][API_VERSION][KIND][NAME]
//! ```

use admission_value::{Result, Value};

/// Finds the objects that a reference to `data.inventory` can lead to.
pub trait Inventory<'a> {
    /// It may give more objects than were asked for.
    ///
    /// # Errors
    ///
    /// After one of the kind `Unknown`, evaluation goes on with the other items of a loop, so that
    /// all their objects are asked for in the same round.
    fn objects(&self, selection: &Selection<String>) -> Result<Vec<Synced<'a>>>;
}

/// The keys of a reference that are known before it is followed. The others are iterated over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "they are named after the keys")]
pub struct Selection<Key> {
    /// Whether the first key is `namespace`, and not `cluster`.
    pub is_namespaced: Option<bool>,
    pub namespace: Option<Key>,
    pub api_version: Option<Key>,
    pub kind: Option<Key>,
    pub name: Option<Key>,
}

/// An object, with the keys that lead to it.
#[expect(missing_docs, reason = "they are named after the keys")]
pub struct Synced<'a> {
    /// It is empty for a cluster-scoped object.
    pub namespace: String,
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub object: Value<'a>,
}

impl<Key> Selection<Key> {
    /// The same selection with each known key converted, unless one cannot be.
    pub(crate) fn try_map<'s, Other, E>(
        &'s self,
        mut convert: impl FnMut(&'s Key) -> Result<Other, E>,
    ) -> Result<Selection<Other>, E> {
        let mut convert = |key: &'s Option<Key>| key.as_ref().map(&mut convert).transpose();
        Ok(Selection {
            is_namespaced: self.is_namespaced,
            namespace: convert(&self.namespace)?,
            api_version: convert(&self.api_version)?,
            kind: convert(&self.kind)?,
            name: convert(&self.name)?,
        })
    }
}
