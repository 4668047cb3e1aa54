//! Splits an `apiCall`'s `urlPath` before its variables are filled in.

use admission::{is_dns_label, is_subdomain};

use super::parser::Parser;
use super::templates::{Piece, Place, split};
use crate::context::{ApiCall, parse_field_selector, parse_label_selector};
use crate::template::Text;

const NOT_A_RESOURCE: &str = "only an object or a list can be read: write a path such as \
                              /api/v1/namespaces/NAMESPACE/pods or /apis/GROUP/VERSION/RESOURCE/NAME";
const VARIABLE_RESOURCE: &str =
    "its group, version and resource must be written out, since its RBAC is made from them";

impl Parser<'_> {
    pub(super) fn url_path(&mut self, path: &str, written: &str) -> Option<ApiCall> {
        let place = Place::of_text(path);
        let mut halves = split_at(split(written.trim()), '?', 2).into_iter();
        let segments = split_at(halves.next().unwrap_or_default(), '/', usize::MAX);
        let segments = segments.into_iter().filter(|it| !it.is_empty());
        let segments = segments.map(|it| self.parts(&place, it));
        let mut call = match resource_call(segments.collect::<Option<_>>()?) {
            Ok(call) => call,
            Err(problem) => return self.refuse(path, problem),
        };
        for parameter in halves
            .flat_map(|it| split_at(it, '&', usize::MAX))
            .filter(|it| !it.is_empty())
        {
            let mut sides = split_at(parameter, '=', 2).into_iter().map(percent_decoded);
            let key = self.parts(&place, sides.next().unwrap_or_default())?;
            let value = self.parts(&place, sides.next().unwrap_or_default())?;
            if let Err(problem) = set_parameter(&mut call, &key.to_string(), value) {
                return self.refuse(path, problem);
            }
        }
        Some(call)
    }
}

/// `written` in its usual form, if it is for the API server's version or for what that serves.
pub(super) fn discovery_path(written: &str) -> Option<String> {
    let segments = Vec::from_iter(written.trim().split('/').filter(|it| !it.is_empty()));
    let is_discovery = match segments[..] {
        ["version" | "api" | "apis"] | ["api", "v1"] => true,
        ["apis", group] => is_subdomain(group),
        ["apis", group, version] => is_subdomain(group) && is_dns_label(version),
        _ => false,
    };
    is_discovery.then(|| format!("/{}", segments.join("/")))
}

fn resource_call(segments: Vec<Text>) -> Result<ApiCall, &'static str> {
    let literals = Vec::from_iter(segments.iter().map(Text::as_literal));
    let (api_version, start) = match literals[..] {
        [Some("api"), Some(version), _, ..] if is_dns_label(version) => (version.to_owned(), 2),
        [Some("apis"), Some(group), Some(version), _, ..]
            if is_subdomain(group) && is_dns_label(version) =>
        {
            (format!("{group}/{version}"), 3)
        }
        _ if literals.iter().take(3).any(Option::is_none) => return Err(VARIABLE_RESOURCE),
        _ => return Err(NOT_A_RESOURCE),
    };
    let is_namespaced = matches!(literals[start..], [Some("namespaces"), _, _, ..]);
    let mut rest = segments
        .into_iter()
        .skip(start + usize::from(is_namespaced));
    let namespace = is_namespaced.then(|| rest.next()).flatten();
    let resource = rest.next().unwrap_or_default();
    let resource = resource
        .as_literal()
        .ok_or(VARIABLE_RESOURCE)?
        .to_lowercase();
    let name = rest.next();
    // The subresource `status` gives the whole object.
    let mut subresources = rest.enumerate();
    let is_another_subresource =
        subresources.any(|(index, it)| index > 0 || it.as_literal() != Some("status"));
    if !is_dns_label(&resource) || is_another_subresource {
        return Err(NOT_A_RESOURCE);
    }
    Ok(ApiCall {
        api_version,
        resource,
        namespace,
        name,
        ..ApiCall::default()
    })
}

fn set_parameter(call: &mut ApiCall, key: &str, value: Text) -> Result<(), String> {
    let literal = value.as_literal();
    match key {
        "labelSelector" => {
            literal
                .map(parse_label_selector)
                .transpose()
                .map_err(|it| it.to_string())?;
            call.label_selector = Some(value);
        }
        "fieldSelector" => {
            literal
                .map(parse_field_selector)
                .transpose()
                .map_err(|it| it.to_string())?;
            call.field_selector = Some(value);
        }
        "limit" => {
            let limit = literal
                .and_then(|it| it.parse().ok())
                .ok_or("limit must be a number")?;
            call.limit = Some(limit).filter(|it| *it > 0);
        }
        // It only allows a stale answer, and every lookup is consistent.
        "resourceVersion" => {}
        _ => {
            return Err(format!(
                "the parameter {key:?} is not supported: use labelSelector, fieldSelector or limit"
            ));
        }
    }
    Ok(())
}

/// Splits into at most `most` lists, at each `separator` that is outside a variable.
fn split_at(pieces: Vec<Piece>, separator: char, most: usize) -> Vec<Vec<Piece>> {
    let (mut done, mut current) = (Vec::new(), Vec::new());
    for piece in pieces {
        let Piece::Literal(text) = piece else {
            current.push(piece);
            continue;
        };
        for (index, part) in text.splitn(most - done.len(), separator).enumerate() {
            if index > 0 {
                done.push(std::mem::take(&mut current));
            }
            current.extend((!part.is_empty()).then(|| Piece::Literal(part.to_owned())));
        }
    }
    done.push(current);
    done
}

/// Only the policy's own text is decoded. A variable's value is taken as it is.
fn percent_decoded(pieces: Vec<Piece>) -> Vec<Piece> {
    let decoded = |piece| match piece {
        Piece::Literal(text) => {
            let text = text.replace('+', " ");
            Piece::Literal(
                percent_encoding::percent_decode_str(&text)
                    .decode_utf8_lossy()
                    .into_owned(),
            )
        }
        variable => variable,
    };
    pieces.into_iter().map(decoded).collect()
}
