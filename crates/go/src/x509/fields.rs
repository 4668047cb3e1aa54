//! How Go's slices and identifiers look in JSON.

use admission_value::Error;
use serde_json::Value as Json;
use x509_parser::der_parser::oid::Oid;

/// A Go slice is null until it has an item.
pub fn push(slice: &mut Json, item: impl Into<Json>) {
    match slice {
        Json::Array(items) => items.push(item.into()),
        _ => *slice = Json::Array(vec![item.into()]),
    }
}

/// The numbers of an object identifier.
pub fn arcs(identifier: &Oid<'_>) -> Json {
    identifier.iter().into_iter().flatten().collect()
}

pub fn malformed(what: &str) -> Error {
    Error::failed(format!("x509: malformed {what}"))
}
