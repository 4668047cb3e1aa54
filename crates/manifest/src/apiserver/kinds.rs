//! Each kind's resource and scope.

use std::collections::BTreeSet;

use admission::WebhookSpec;

use super::go_types;

/// A kind in one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The version within the group.
    pub version: String,
    /// The name, as an object's `kind` has it.
    pub name: String,
    /// The plural name that URLs and match rules use.
    pub resource: String,
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
}

/// The kinds that are known, which are at first Kubernetes' own.
#[derive(Clone)]
pub struct Kinds {
    known: Vec<Kind>,
    /// The groups in which there can be no others.
    closed_groups: BTreeSet<String>,
}

impl Kind {
    fn new(api_version: &str, name: &str, resource: &str, is_namespaced: bool) -> Self {
        let (group, version) = split(api_version);
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            name: name.to_owned(),
            resource: resource.to_owned(),
            is_namespaced,
        }
    }

    /// With the plural that English suggests, and in a namespace.
    pub fn guess(api_version: &str, name: &str) -> Self {
        let singular = name.to_lowercase();
        let stem = singular
            .strip_suffix('y')
            .filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']));
        let plural = match stem {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with(['s', 'x']) => format!("{singular}es"),
            None => format!("{singular}s"),
        };
        Self::new(api_version, name, &plural, true)
    }

    /// Whether it is one of Kubernetes' own that policies can be for.
    pub fn is_built_in(&self) -> bool {
        go_types::fields_of(&self.type_name()).is_some()
    }

    /// The name of its Go type in the table, such as `apps/v1 Deployment`.
    pub(super) fn type_name(&self) -> String {
        format!("{} {}", self.api_version(), self.name)
    }

    /// The group and the version, as an object's `apiVersion` has them.
    pub fn api_version(&self) -> String {
        [self.group.as_str(), &self.version]
            .join("/")
            .trim_start_matches('/')
            .to_owned()
    }
}

impl From<&WebhookSpec> for Kind {
    fn from(it: &WebhookSpec) -> Self {
        Self::new(&it.api_version(), it.kind, it.resource, it.namespaced)
    }
}

impl Kinds {
    /// Kubernetes' own kinds, and `more`, which are all that their groups have.
    pub fn built_in(more: impl IntoIterator<Item = Kind>) -> Self {
        let rows = include_str!("kinds.tsv").lines().filter_map(|row| {
            let [api_version, name, resource, scope] = Vec::from_iter(row.split('\t'))[..] else {
                return None;
            };
            let is_namespaced = scope == "Namespaced";
            Some(Kind::new(api_version, name, resource, is_namespaced))
        });
        let known = Vec::from_iter(rows.chain(more));
        let groups = known.iter().map(|kind| kind.group.clone());
        Self {
            closed_groups: groups.chain(["extensions".to_owned()]).collect(),
            known,
        }
    }

    /// Every kind that is known, in each of its versions.
    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.known.iter()
    }

    /// Adds a kind from a CRD or from a cluster's discovery.
    pub fn learn(&mut self, kind: Kind) {
        if !self.known.contains(&kind) {
            self.known.push(kind);
        }
    }

    /// Guesses a kind that is not known, with the help of the `[group, resource]` pairs that
    /// policies name. Also gives those of the resources that may be this kind's after all.
    pub fn guess<'a>(
        &self,
        api_version: &str,
        name: &str,
        named: impl IntoIterator<Item = [&'a str; 2]>,
    ) -> (Kind, BTreeSet<&'a str>) {
        let mut kind = Kind::guess(api_version, name);
        let is_accounted_for = |[group, resource]: &[&str; 2]| {
            let mut known = self.known.iter();
            known.any(|it| it.resource == *resource && ["*", &it.group].contains(group))
        };
        let candidates = BTreeSet::from_iter(
            (named.into_iter())
                .map(|[group, entry]| [group, entry.split('/').next().unwrap_or(entry)])
                .filter(|[group, resource]| ["*", &kind.group].contains(group) && *resource != "*")
                .filter(|it| !is_accounted_for(it))
                .map(|[_, resource]| resource),
        );
        let plurals = ["", "s", "es"].map(|ending| name.to_lowercase() + ending);
        let mut plurals = std::iter::once(kind.resource.clone()).chain(plurals);
        match plurals.find(|it| candidates.contains(it.as_str())) {
            Some(plural) => {
                kind.resource = plural;
                (kind, BTreeSet::new())
            }
            None => (kind, candidates),
        }
    }

    /// The kind of an object with this `apiVersion` and `kind`. What was learnt last wins.
    pub fn find(&self, api_version: &str, name: &str) -> Option<&Kind> {
        let (group, version) = split(api_version);
        self.known
            .iter()
            .rfind(|it| it.name == name && it.group == group && it.version == version)
    }

    /// Whether a kind of this group that is not [found](Self::find) is removed, or misspelt.
    pub fn knows_all_of(&self, api_version: &str) -> bool {
        self.closed_groups.contains(split(api_version).0)
    }

    /// The kind that the author of an unknown one may have meant.
    pub fn namesake(&self, name: &str) -> Option<&Kind> {
        self.known
            .iter()
            .rfind(|it| it.name.eq_ignore_ascii_case(name))
    }
}

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
