//! What merging must know of a kind: its fields, its lists' keys, and what is atomic.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use admission_value::Value;
use admission_value::memory::Reservation;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::error::Result;
use crate::json::to_json;

pub(crate) const METADATA: &str = "meta.v1.ObjectMeta";
/// About what the tables that pair the items of two lists take for each item.
const BYTES_TO_PAIR_AN_ITEM: usize = 128;

/// Kubernetes' own types, by name. A review parses only the few that it meets.
static BUILT_IN: LazyLock<Vec<(&str, &str, OnceLock<Schema>)>> = LazyLock::new(|| {
    let rows = include_str!("schemas.tsv")
        .lines()
        .filter_map(|row| row.split_once('\t'));
    rows.map(|(name, json)| (name, json, OnceLock::new()))
        .collect()
});

/// An object of a kind whose CRD has not been seen.
static SCHEMALESS: LazyLock<Schema> = LazyLock::new(|| Schema::Map {
    fields: [("metadata".to_owned(), Schema::Named(METADATA.to_owned()))].into(),
    others: Some(Schema::Unknown.into()),
    is_atomic: false,
});

/// The type of a field. A bundle holds those of custom kinds.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "most are OpenAPI's own words")]
pub enum Schema {
    /// A map is merged, and anything else is replaced.
    Any,
    /// No schema has been seen. A map is merged, and a list may be keyed, so it is never replaced.
    Unknown,
    String,
    Integer,
    Number,
    Boolean,
    /// A string or a number.
    Scalar,
    /// One of Kubernetes' own.
    Named(String),
    /// An atomic list.
    List(Box<Self>),
    Set(Box<Self>),
    /// The fields that tell its items apart, with their defaults, and the items' schema.
    Keyed(BTreeMap<String, Json>, Box<Self>),
    Map {
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        fields: BTreeMap<String, Self>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        others: Option<Box<Self>>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_atomic: bool,
    },
}

/// What tells an item of a list from the others.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Identity<'v> {
    /// The item or its only key, if that is a string, as it mostly is.
    Name(&'v str),
    /// The item or its keys, as JSON.
    Json(String),
}

/// The schemas of custom kinds, by `apiVersion` and kind with a space between.
pub type Schemas = BTreeMap<String, Schema>;

impl Schema {
    /// That of one of Kubernetes' own kinds.
    pub fn built_in(api_version: &str, kind: &str) -> Option<&'static Self> {
        named(&format!("{api_version} {kind}")).map(Self::resolved)
    }

    /// That of any kind.
    pub fn of<'s>(api_version: &str, kind: &str, custom: &'s Schemas) -> &'s Self {
        let known = Self::built_in(api_version, kind)
            .or_else(|| custom.get(&format!("{api_version} {kind}")));
        known.unwrap_or_else(|| &SCHEMALESS)
    }

    /// `None` for a field that is not declared.
    pub fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map { fields, others, .. } => {
                fields.get(key).or(others.as_deref()).map(Self::resolved)
            }
            Self::Unknown => Some(self),
            _ => Some(&Self::Any),
        }
    }

    /// That of a list's items.
    pub fn item(&self) -> &Self {
        match self {
            Self::List(item) | Self::Set(item) | Self::Keyed(_, item) => item.resolved(),
            _ => &Self::Any,
        }
    }

    /// Whether it is a quantity, which may be written as a number, but is always a string in a review.
    pub fn is_quantity(&self) -> bool {
        named("api.resource.Quantity").is_some_and(|it| std::ptr::eq(it, self))
    }

    /// What tells each item of this list from the others. They count in `memory`.
    pub(crate) fn identities_of<'v>(
        &'v self,
        items: &'v [Value<'_>],
        memory: &Reservation,
    ) -> Result<Vec<Identity<'v>>> {
        memory.reserve(BYTES_TO_PAIR_AN_ITEM * items.len())?;
        items
            .iter()
            .map(|it| self.identity_of(it, memory))
            .collect()
    }

    fn identity_of<'v>(
        &'v self,
        item: &'v Value<'_>,
        memory: &Reservation,
    ) -> Result<Identity<'v>> {
        let name = match self {
            Self::Keyed(keys, _) => {
                (keys.first_key_value().filter(|_| keys.len() == 1)).and_then(|(key, default)| {
                    item.member(key).map_or(default.as_str(), Value::as_str)
                })
            }
            _ => item.as_str(),
        };
        if let Some(name) = name {
            return Ok(Identity::Name(name));
        }
        let key = |(name, default): (&String, &Json)| {
            item.member(name)
                .map_or_else(|| Ok(default.clone()), to_json)
        };
        let json = match self {
            Self::Keyed(keys, _) => keys.iter().map(key).collect(),
            _ => to_json(item),
        };
        let json = json?.to_string();
        memory.reserve(json.capacity())?;
        Ok(Identity::Json(json))
    }

    fn resolved(&self) -> &Self {
        match self {
            Self::Named(name) => named(name).unwrap_or(&Self::Any),
            _ => self,
        }
    }
}

fn named(name: &str) -> Option<&'static Schema> {
    let (_, json, schema) = &BUILT_IN[BUILT_IN.binary_search_by_key(&name, |row| row.0).ok()?];
    Some(
        schema.get_or_init(|| {
            serde_json::from_str(json).expect("the table is generated from schemas")
        }),
    )
}
