//! Kubernetes' URL library. It reads a URL as Go does, which normalises far less than a browser.

use std::borrow::Cow;
use std::collections::BTreeMap;

use admission::quote;
use admission_value::Opaque;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use crate::{Error, Value};
use admission_value::Result;

const NEVER_IN_A_PATH: &str = " \"<>\\^`{|}";
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}')
    .add(b'!')
    .add(b'#')
    .add(b'%')
    .add(b'\'')
    .add(b'(')
    .add(b')')
    .add(b'*')
    .add(b'?')
    .add(b'[')
    .add(b']');

/// An absolute URL, or an absolute path.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Url {
    scheme: String,
    user: String,
    /// With its port.
    host: String,
    path: String,
    query: String,
    fragment: String,
}

overloads! { |meter|
    "url" [String(text)] => {
        meter.allocate(text.len())?;
        Opaque::new("kubernetes.URL", parse(text)?)
    };
    "isURL" [String(text)] => parse(text).is_ok();
    ".getScheme" [it in Url] => it.scheme.clone();
    ".getHost" [it in Url] => it.host.clone();
    ".getHostname" [it in Url] => name_and_port(&it.host).0.trim_matches(['[', ']']).to_owned();
    ".getPort" [it in Url] => name_and_port(&it.host).1.to_owned();
    ".getEscapedPath" [it in Url] => escaped(&it.path);
    ".getQuery" [it in Url] => {
        meter.allocate_values(it.query.len())?;
        parameters(&it.query)
    };
}

pub(super) fn parse(text: &str) -> Result<Url> {
    split(text).map_err(|why| {
        let text = quote(text);
        Error::failed(format!(
            "URL parse error during conversion from string: parse {text}: {why}"
        ))
    })
}

fn split(text: &str) -> std::result::Result<Url, &'static str> {
    if text.contains(|it: char| it.is_ascii_control()) {
        return Err("net/url: invalid control character in URL");
    }
    let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let with_scheme = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme));
    let (scheme, rest) = with_scheme.unwrap_or(("", rest));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None if rest.starts_with('/') => ("", rest),
        None if scheme.is_empty() => return Err("invalid URI for request"),
        None => ("", ""),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = name_and_port(host);
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("invalid port after host");
    }
    if authority.contains([' ', '\\', '^', '`', '{', '|', '}'])
        || name.starts_with('[') != name.ends_with(']')
    {
        return Err("invalid character in host name");
    }
    if ![authority, path]
        .iter()
        .all(|part| part.split('%').skip(1).all(is_escape))
    {
        return Err("invalid URL escape");
    }
    Ok(Url {
        scheme: scheme.to_ascii_lowercase(),
        user: user.to_owned(),
        host: host.to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        fragment: fragment.to_owned(),
    })
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphabetic())
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
}

fn name_and_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .unwrap_or((host, ""))
}

/// A path that is validly escaped already is kept as it was written.
fn escaped(path: &str) -> String {
    if path.is_ascii() && !path.contains(|it| NEVER_IN_A_PATH.contains(it)) {
        return path.to_owned();
    }
    percent_encode(&Cow::from(percent_decode_str(path)), ESCAPED).to_string()
}

fn parameters<'a>(query: &str) -> Value<'a> {
    let mut values = BTreeMap::<_, Vec<Value<'a>>>::new();
    let pairs = query.split('&').filter(|pair| !pair.contains(';'));
    for (key, value) in pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes())) {
        values
            .entry(key.into_owned())
            .or_default()
            .push(value.into_owned().into());
    }
    Value::object(
        values
            .into_iter()
            .map(|(key, values)| (key.into(), values.into())),
    )
}
