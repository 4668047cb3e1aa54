//! Kubernetes' format library. A policy may show the complaints, so they are the API server's.

use admission::{has_dns_label_form, has_name_form};
use admission_value::Opaque;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::url;
use crate::{Error, Value};
use admission_value::Result;

/// A named format of strings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) name: &'static str,
    complaints: fn(&str) -> Vec<String>,
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

const FORMATS: &[Format] = &[
    format("dns1123Label", label),
    format("dns1123LabelPrefix", |text| label(&completed(text))),
    format("dns1123Subdomain", subdomain),
    format("dns1123SubdomainPrefix", |text| subdomain(&completed(text))),
    format("dns1035Label", label_1035),
    format("dns1035LabelPrefix", |text| label_1035(&completed(text))),
    format("qualifiedName", qualified_name),
    format("labelValue", |text| {
        complaints(
            text,
            63,
            text.is_empty() || has_name_form(text),
            LABEL_VALUE,
        )
    }),
    format("uri", |text| {
        unless(url::parse(text).is_ok(), "invalid URI")
    }),
    format("uuid", |text| {
        unless(is_uuid(text), "does not match the UUID format")
    }),
    format("byte", |text| {
        unless(
            !text.is_empty() && BASE64_STANDARD.decode(text).is_ok(),
            "invalid base64",
        )
    }),
    format("date", |text| {
        unless(
            admission_go::time::parse_rfc3339(&format!("{text}T00:00:00Z")).is_some(),
            "invalid date",
        )
    }),
    format("datetime", |text| {
        unless(
            admission_go::time::parse_rfc3339(&text.to_ascii_uppercase()).is_some(),
            "invalid datetime",
        )
    }),
];

const LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters \
    or '-', and must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', \
    regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric \
    characters, '-' or '.', and must start and end with an alphanumeric character (e.g. \
    'example.com', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const LABEL_1035: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or \
    '-', start with an alphabetic character, and end with an alphanumeric character (e.g. \
    'my-name',  or 'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const NAME: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and \
    end with an alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used \
    for validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric \
    characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. \
    'MyValue',  or 'my_value',  or '12345', regex used for validation is \
    '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";

overloads! { |meter|
    "format.named" [String(name)] => named(name).ok();
    "format.dns1123Label" [] => named("dns1123Label")?;
    "format.dns1123LabelPrefix" [] => named("dns1123LabelPrefix")?;
    "format.dns1123Subdomain" [] => named("dns1123Subdomain")?;
    "format.dns1123SubdomainPrefix" [] => named("dns1123SubdomainPrefix")?;
    "format.dns1035Label" [] => named("dns1035Label")?;
    "format.dns1035LabelPrefix" [] => named("dns1035LabelPrefix")?;
    "format.qualifiedName" [] => named("qualifiedName")?;
    "format.labelValue" [] => named("labelValue")?;
    "format.uri" [] => named("uri")?;
    "format.uuid" [] => named("uuid")?;
    "format.byte" [] => named("byte")?;
    "format.date" [] => named("date")?;
    "format.datetime" [] => named("datetime")?;
    ".validate" [format in Format, String(text)] => {
        let complaints = (format.complaints)(text);
        meter.allocate(complaints.iter().map(|it| it.len()).sum())?;
        let complaints = Vec::from_iter(complaints.into_iter().map(Value::from));
        (!complaints.is_empty()).then(|| Value::from(complaints))
    };
}

const fn format(name: &'static str, complaints: fn(&str) -> Vec<String>) -> Format {
    Format { name, complaints }
}

fn named<'a>(name: &str) -> Result<Value<'a>> {
    let format = FORMATS.iter().find(|format| format.name == name);
    let format = format.ok_or_else(Error::no_overload)?;
    Ok(Opaque::new("kubernetes.NamedFormat", *format).into())
}

fn unless(holds: bool, complaint: &str) -> Vec<String> {
    Vec::from_iter((!holds).then(|| complaint.to_owned()))
}

fn complaints(text: &str, longest: usize, is_well_formed: bool, form: &str) -> Vec<String> {
    let too_long = format!("must be no more than {longest} characters");
    [
        unless(text.len() <= longest, &too_long),
        unless(is_well_formed, form),
    ]
    .concat()
}

/// A prefix may end with a dash, since more will follow.
fn completed(prefix: &str) -> String {
    let stem = prefix.strip_suffix('-').filter(|stem| !stem.is_empty());
    stem.map_or_else(|| prefix.to_owned(), |stem| format!("{stem}a"))
}

fn label(text: &str) -> Vec<String> {
    let has_dots = text.contains('.') && text.split('.').all(has_dns_label_form);
    complaints(
        text,
        63,
        has_dns_label_form(text),
        if has_dots {
            "must not contain dots"
        } else {
            LABEL
        },
    )
}

fn subdomain(text: &str) -> Vec<String> {
    complaints(
        text,
        253,
        text.split('.').all(has_dns_label_form),
        SUBDOMAIN,
    )
}

fn label_1035(text: &str) -> Vec<String> {
    let starts_well = text.starts_with(|it: char| it.is_ascii_lowercase());
    complaints(
        text,
        63,
        starts_well && has_dns_label_form(text),
        LABEL_1035,
    )
}

fn qualified_name(text: &str) -> Vec<String> {
    let (of_prefix, name) = match text.split_once('/') {
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {NAME} with an optional DNS subdomain prefix and '/' \
                 (e.g. 'example.com/MyName')"
            )];
        }
        Some(("", name)) => (unless(false, "must be non-empty"), name),
        Some((prefix, name)) => (subdomain(prefix), name),
        None => (Vec::new(), text),
    };
    let of_name = [
        unless(!name.is_empty(), "must be non-empty"),
        complaints(name, 63, has_name_form(name), NAME),
    ];
    let of_prefix = of_prefix.into_iter().map(|it| format!("prefix part {it}"));
    of_prefix
        .chain(
            of_name
                .concat()
                .into_iter()
                .map(|it| format!("name part {it}")),
        )
        .collect()
}

/// Each of its dashes may be left out.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].iter().try_fold(text, |rest, &length| {
        let rest = rest
            .strip_prefix('-')
            .filter(|_| length != 8)
            .unwrap_or(rest);
        let (digits, rest) = rest.split_at_checked(length)?;
        digits
            .bytes()
            .all(|it| it.is_ascii_hexdigit())
            .then_some(rest)
    });
    rest == Some("")
}
