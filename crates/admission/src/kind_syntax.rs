//! Kyverno's way of writing a kind, which a rule's `kinds` and the `excludeResources` setting share.

const ANY: &str = "*";

/// The parts of `[[GROUP/]VERSION/]KIND[/SUBRESOURCE]`. Each may have wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindParts<'t> {
    /// It is `*` if it was left out.
    pub group: &'t str,
    /// It is `*` if it was left out.
    pub version: &'t str,
    /// It begins with a capital or a wildcard.
    pub kind: &'t str,
    /// It is empty if it was left out.
    pub subresource: &'t str,
}

impl<'t> KindParts<'t> {
    /// Splits `text`, unless it names no kind. The subresource may also follow a dot.
    pub fn parse(text: &'t str) -> Option<Self> {
        let mut parts = Vec::from_iter(text.split('/'));
        let last = parts.pop()?;
        parts.extend(last.split('.'));
        let is_subresource = |part: &str| !part.contains(char::is_uppercase);
        let (group, version, kind, subresource) = match parts[..] {
            [kind] => (ANY, ANY, kind, ""),
            [ANY, subresource] if is_subresource(subresource) => (ANY, ANY, ANY, subresource),
            [version, kind] if is_version(version) => (ANY, version, kind, ""),
            [kind, subresource] => (ANY, ANY, kind, subresource),
            [version, kind, subresource] if is_version(version) && is_subresource(subresource) => {
                (ANY, version, kind, subresource)
            }
            [group, version, kind] => (group, version, kind, ""),
            [group, version, kind, subresource] => (group, version, kind, subresource),
            _ => return None,
        };
        kind.starts_with(|it: char| it.is_ascii_uppercase() || matches!(it, '*' | '?'))
            .then_some(Self {
                group,
                version,
                kind,
                subresource,
            })
    }
}

/// Whether it is `*`, or like `v1` or `v2beta1`.
fn is_version(text: &str) -> bool {
    let is_number = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
    text == ANY
        || text.strip_prefix('v').is_some_and(|rest| {
            let stages = rest.split_once("alpha").or_else(|| rest.split_once("beta"));
            stages.map_or(is_number(rest), |(major, minor)| {
                is_number(major) && is_number(minor)
            })
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_every_form() {
        for (text, expected) in [
            ("Pod", ["*", "*", "Pod", ""]),
            ("*/Pod", ["*", "*", "Pod", ""]),
            ("*/*", ["*", "*", "*", "*"]),
            ("*/*/*", ["*", "*", "*", "*"]),
            ("*/scale", ["*", "*", "*", "scale"]),
            ("Pod.status", ["*", "*", "Pod", "status"]),
            ("*/Pod/exec", ["*", "*", "Pod", "exec"]),
            ("v1/Pod/exec", ["*", "v1", "Pod", "exec"]),
            ("v10beta12/Mouse", ["*", "v10beta12", "Mouse", ""]),
            ("*/v1/Pod", ["*", "v1", "Pod", ""]),
            ("v3io.io/v1/Mouse", ["v3io.io", "v1", "Mouse", ""]),
            (
                "apps/v1/Deployment/scale",
                ["apps", "v1", "Deployment", "scale"],
            ),
        ] {
            let parts =
                KindParts::parse(text).map(|it| [it.group, it.version, it.kind, it.subresource]);
            assert_eq!(parts, Some(expected), "{text}");
        }
    }

    #[test]
    fn rejects_what_names_no_kind() {
        for text in ["", "pods", "apps/Deployment", "apps/v1/", "a/v1/B/c/d"] {
            assert_eq!(KindParts::parse(text), None, "{text}");
        }
    }
}
