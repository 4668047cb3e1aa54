//! Kubernetes' semver library.

use semver::Version;

use crate::Error;
use crate::error::Result;

overloads! { |meter|
    "semver" [String(text)] => Semver(parse(text, false)?.into());
    "semver" [String(text), Bool(normalize)] => Semver(parse(text, *normalize)?.into());
    "isSemver" [String(text)] => parse(text, false).is_ok();
    "isSemver" [String(text), Bool(normalize)] => parse(text, *normalize).is_ok();
    ".major" [Semver(it)] => it.major as i64;
    ".minor" [Semver(it)] => it.minor as i64;
    ".patch" [Semver(it)] => it.patch as i64;
    ".compareTo" [Semver(a), Semver(b)] => a.cmp_precedence(b);
    ".isLessThan" [Semver(a), Semver(b)] => a.cmp_precedence(b).is_lt();
    ".isGreaterThan" [Semver(a), Semver(b)] => a.cmp_precedence(b).is_gt();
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
