//! Kubernetes' semver library.

use admission_value::Opaque;
use semver::{BuildMetadata, Version};

use crate::Error;
use admission_value::Result;

overloads! { |meter|
    "semver" [String(text)] => semver(parse(text, false)?);
    "semver" [String(text), Bool(normalize)] => semver(parse(text, *normalize)?);
    "isSemver" [String(text)] => parse(text, false).is_ok();
    "isSemver" [String(text), Bool(normalize)] => parse(text, *normalize).is_ok();
    ".major" [it in Version] => it.major as i64;
    ".minor" [it in Version] => it.minor as i64;
    ".patch" [it in Version] => it.patch as i64;
    ".compareTo" [a in Version, b in Version] => a.cmp_precedence(b);
    ".isLessThan" [a in Version, b in Version] => a.cmp_precedence(b).is_lt();
    ".isGreaterThan" [a in Version, b in Version] => a.cmp_precedence(b).is_gt();
}

/// Two versions that differ only in their builds are equal.
fn semver(version: Version) -> Opaque {
    let build = BuildMetadata::EMPTY;
    Opaque::new("kubernetes.Semver", Version { build, ..version })
}

fn parse(text: &str, normalize: bool) -> Result<Version> {
    let version = if normalize {
        normalized(text).parse()
    } else {
        text.parse()
    };
    version.map_err(|error| Error::failed(format!("not a semantic version: {error}")))
}

/// With no `v`, no leading zeros, and all three numbers.
fn normalized(text: &str) -> String {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.');
    let parts = parts.map(|part| match part.trim_start_matches('0') {
        rest if part.is_empty() || rest.starts_with(|it: char| it.is_ascii_digit()) => {
            rest.to_owned()
        }
        rest => format!("0{rest}"),
    });
    let mut parts = Vec::from_iter(parts);
    // A pre-release or a build needs all three before it, and then fails to parse.
    if !text.contains(['-', '+']) {
        parts.resize(3, "0".to_owned());
    }
    parts.join(".")
}
