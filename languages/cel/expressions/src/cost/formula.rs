//! What a call costs, by the sizes of its operands.

use super::NEW_LIST;
use crate::Value;
use crate::library::Format;
use crate::pattern::Pattern;
use crate::price::Formula;
use crate::types::{Scalar, Type};
use admission_value::comparison::DEEPEST_VALUE;

/// A value, or the largest that an operand may be.
pub(crate) trait Measured {
    /// The characters of a string, the items of a list or a map, and otherwise 1.
    fn size(&self) -> u64;
    /// The cost of reading it with all that it holds.
    fn traversal(&self) -> u64;
    /// The length that Kubernetes assumes for the regex of a named format.
    fn regex_length(&self) -> u64;
}

impl Formula {
    /// Where the types leave several overloads open, cel-go does not know which ran, and charges 1.
    /// Kubernetes' own functions go by their names alone.
    pub fn of(function: &str, operands: &[&Type]) -> Self {
        let has = |wanted| operands.contains(&&Type::Scalar(wanted));
        let has_text = has(Scalar::String) || has(Scalar::Bytes);
        match function {
            "_==_" | "_!=_" => Self::Comparison,
            "_<_" | "_<=_" | "_>_" | "_>=_" if has_text => Self::Comparison,
            "_+_" if has_text => Self::Concatenation,
            "@in" if matches!(operands, [_, Type::List(_)]) => Self::InList,
            "bytes" if has(Scalar::String) => Self::Scan,
            "string" if has(Scalar::Bytes) => Self::Scan,
            ".startsWith"
            | ".endsWith"
            | "strings.quote"
            | ".format"
            | "url"
            | ".lowerAscii"
            | ".upperAscii"
            | ".substring"
            | ".trim"
            | "jsonpatch.escapeKey"
            | "cidr"
            | "isIP"
            | "isCIDR"
            | "ip"
            | "quantity"
            | "isQuantity"
            | "semver"
            | "isSemver" => Self::Scan,
            ".replace" | ".split" | "ip.isCanonical" => Self::ScanAndCopy,
            ".join" => Self::Join,
            ".contains" => Self::Contains,
            ".matches" | ".find" | ".findAll" => Self::Regex,
            ".validate" => Self::Validation,
            ".isSorted" | ".sum" | ".max" | ".min" | ".indexOf" | ".lastIndexOf" => Self::Traversal,
            "sets.contains" | "sets.intersects" => Self::Pairs(1),
            "sets.equivalent" => Self::Pairs(2),
            ".slice" | ".reverse" | "lists.range" => Self::NewList,
            ".flatten" => Self::Flatten,
            ".sort" | ".distinct" => Self::Sort,
            ".containsIP" => Self::Network(1),
            ".containsCIDR" => Self::Network(3),
            _ => Self::One,
        }
    }

    /// Whether the sizes that it goes by are those of lists, and never of strings.
    #[cfg(feature = "compile")]
    pub fn is_for_lists(self) -> bool {
        matches!(
            self,
            Self::InList | Self::Pairs(_) | Self::NewList | Self::Flatten | Self::Sort
        )
    }

    /// A result that is an error is `None`, and has the size 1.
    pub fn cost<M: Measured>(self, operands: &[M], result: Option<&M>) -> u64 {
        let operand = |place: usize| operands.get(place);
        let size = |place| operand(place).map_or(1, M::size);
        let result = || result.map_or(1, M::size);
        let search =
            |text: u64, regex: u64| scan(text.saturating_add(1)).saturating_mul(regex.div_ceil(4));
        let new_list = |work: u64| work.saturating_add(1 + u64::from(NEW_LIST));
        match self {
            Self::One => 1,
            Self::Scan => scan(size(0)),
            Self::ScanAndCopy => scan(size(0).saturating_mul(2)),
            Self::Join => scan(result().saturating_mul(2)),
            Self::Comparison => scan(size(0).min(size(1))),
            Self::Concatenation => scan(size(0).saturating_add(size(1))),
            Self::Contains => scan(size(0)).saturating_mul(scan(size(1))),
            Self::Regex => search(size(0), size(1)),
            Self::Validation => search(size(1), operand(0).map_or(1, M::regex_length)),
            Self::InList => size(1),
            Self::Traversal => operand(0).map_or(1, M::traversal),
            Self::Pairs(times) => {
                let pairs = size(0).saturating_mul(size(1));
                pairs.saturating_mul(times.into()).saturating_add(1)
            }
            Self::NewList => new_list(result()),
            Self::Flatten => new_list(size(0)),
            // Sorting strings costs 2.1 a pair, and sorting numbers 2.
            Self::Sort => new_list(result().saturating_pow(2).saturating_mul(21) / 10),
            Self::Network(fixed) => u64::from(fixed) + scan(size(1)),
        }
    }
}

/// In floating point, so that it rounds as the API server does.
fn scan(characters: u64) -> u64 {
    (characters as f64 * 0.1).ceil() as u64
}

impl Measured for Value<'_> {
    fn size(&self) -> u64 {
        match self {
            Self::String(text) if text.is_ascii() => text.len() as u64,
            Self::String(text) => text.chars().count() as u64,
            Self::Pattern(literal) if let Some(it) = literal.downcast_ref::<Pattern>() => {
                it.text().chars().count() as u64
            }
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::List(list) => list.len() as u64,
            Self::Map(map) => map.len() as u64,
            Self::Optional(Some(content)) => content.size(),
            _ => 1,
        }
    }

    fn traversal(&self) -> u64 {
        traversal(self, DEEPEST_VALUE, &mut 0)
    }

    fn regex_length(&self) -> u64 {
        let Some(format) = self.as_opaque::<Format>() else {
            return 1;
        };
        match format.name {
            "dns1123Subdomain" | "dns1123SubdomainPrefix" | "qualifiedName" => 60,
            "labelValue" => 40,
            "uri" => LONGEST_FORMAT_REGEX,
            "uuid" => 70,
            "byte" => 84,
            "date" | "datetime" => 71,
            _ => 30,
        }
    }
}

pub(super) const LONGEST_FORMAT_REGEX: u64 = 1103;

/// Lists that share their items can hold more than could ever be visited, so it stops counting
/// once it has `visited` as many values as a policy's whole budget.
fn traversal(value: &Value<'_>, levels: usize, visited: &mut u64) -> u64 {
    *visited += 1;
    let is_cut_off = levels == 0 || *visited > super::POLICY_BUDGET;
    let mut inner = |value| traversal(value, levels - 1, visited);
    match value {
        Value::String(text) => (text.len() as f64 * 0.1) as u64,
        Value::Bytes(bytes) => (bytes.len() as f64 * 0.1) as u64,
        _ if is_cut_off => 1,
        Value::List(list) => list.iter().map(inner).sum(),
        Value::Map(map) => map.iter().map(|it| inner(&it.0) + inner(&it.1)).sum(),
        _ => 1,
    }
}
