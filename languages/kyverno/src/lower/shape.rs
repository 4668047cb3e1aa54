//! What is certain about a part of an object, so that tests which cannot fail are left out.
//!
//! The API server validates an object before it runs a validating policy. So a built-in kind has
//! the types of its schema, and its required fields.

use admission_patch::{Schema, Schemas};

/// The type of a value, and where the value is.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub schema: &'static Schema,
    place: Place,
    /// Whether it is in a Pod, in a controller of Pods, or in `metadata`, whose nulls are known.
    omits_empty_lists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// An object of a kind that is stored, and so has `metadata` with a name.
    Object,
    /// Its own `metadata`.
    Metadata,
    Labels,
    /// A string that Kubernetes limits to letters, digits and `-_./`.
    Name,
    Elsewhere,
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.schema, other.schema)
            && (self.place, self.omits_empty_lists) == (other.place, other.omits_empty_lists)
    }
}

impl Shape {
    /// That of a value of which nothing is known.
    pub fn unknown() -> Self {
        static ANY: Schema = Schema::Any;
        Self::of(&ANY)
    }

    pub fn of(schema: &'static Schema) -> Self {
        Self {
            schema,
            place: Place::Elsewhere,
            omits_empty_lists: true,
        }
    }

    /// That of a stored object. Of a custom kind only `metadata` is known, since its CRD may change.
    pub fn of_object(api_version: &str, kind: &str) -> Self {
        static NO_CRDS: Schemas = Schemas::new();
        let is_built_in = Schema::built_in(api_version, kind).is_some();
        Self {
            schema: Schema::of(api_version, kind, &NO_CRDS),
            place: Place::Object,
            omits_empty_lists: is_built_in && admission_pod_security::template_path(kind).is_some(),
        }
    }

    pub fn member(self, key: &str) -> Self {
        let place = match (self.place, key) {
            (Place::Object, "metadata") => Place::Metadata,
            (Place::Labels, _) => Place::Name,
            (_, "labels") if self.declares("ownerReferences") => Place::Labels,
            (Place::Metadata, "namespace") => Place::Name,
            (_, "name") if self.is_container() || self.declares("hostPath") => Place::Name,
            _ => Place::Elsewhere,
        };
        Self {
            schema: self.schema.member(key).unwrap_or(Self::unknown().schema),
            place,
            omits_empty_lists: self.omits_empty_lists || place == Place::Metadata,
        }
    }

    /// That of the value of any key.
    pub fn any_member(self) -> Self {
        match self.schema {
            Schema::Map { fields, .. } if fields.is_empty() => self.member(""),
            _ => Self::unknown(),
        }
    }

    pub fn item(self) -> Self {
        Self {
            schema: self.schema.item(),
            place: Place::Elsewhere,
            ..self
        }
    }

    /// Whether this map always has the member `key`.
    pub fn requires(self, key: &str) -> bool {
        match (self.place, key) {
            (Place::Object, "apiVersion" | "kind" | "metadata") | (Place::Metadata, "name") => true,
            (_, "name") => self.is_container(),
            (_, "spec" | "metadata" | "template" | "jobTemplate" | "containers") => {
                self.omits_empty_lists && self.declares(key)
            }
            _ => false,
        }
    }

    /// Whether the member `key` can be null though it has a type. Go writes an empty time so, and
    /// a missing list or pointer that is not marked `omitempty`.
    pub fn allows_null(self, key: &str) -> bool {
        let is_list = matches!(
            self.member(key).schema,
            Schema::List(_) | Schema::Set(_) | Schema::Keyed(..)
        );
        self.declares(key)
            && (key.ends_with("Time")
                || key.ends_with("Timestamp")
                || ["apiGroup", "sources"].contains(&key)
                || is_list && !self.omits_empty_lists)
    }

    /// Whether this string has no quote, backslash or wildcard.
    pub fn is_name(self) -> bool {
        self.place == Place::Name
    }

    /// Whether that is true of this map's keys.
    pub fn has_names_as_keys(self) -> bool {
        self.place == Place::Labels || matches!(self.schema, Schema::Map { others: None, .. })
    }

    fn is_container(self) -> bool {
        self.declares("env") && self.declares("image")
    }

    fn declares(self, key: &str) -> bool {
        matches!(self.schema, Schema::Map { fields, .. } if fields.contains_key(key))
    }
}
