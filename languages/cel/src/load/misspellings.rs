//! Warns of a field that no matched kind has, and of a comparison of types that cannot be compared.
//! Either gives the same answer for every object. Wherever a type is not known for sure, nothing is said.

mod comparisons;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use admission_cel_expressions::{Comparison, Expression, Scalar, Types};
use admission_manifest::apiserver::kinds::Kinds;
use admission_patch::{Schema, Schemas, schemas_of_crd};
use admission_policy::{Document, Match, ResourceRule, covers, split};

use super::Loader;
use super::schemas::defined_by;
use crate::inputs::Input;
use crate::program::Program;

/// Those whose object is their parent's. Another's is a Scale, an Eviction or the like.
const WHOLE_SUBRESOURCES: [&str; 4] = ["", "ephemeralcontainers", "resize", "status"];

/// Variables that add each other up would double a type each time.
const MOST_POSSIBILITIES: usize = 256;

/// The fields of `request` that policies compare.
static REQUEST: LazyLock<Schema> = LazyLock::new(|| {
    let strings = ["name", "namespace", "operation", "subResource"].map(|it| (it, Schema::String));
    let user = Schema::Named("authentication.v1.UserInfo".to_owned());
    let others = [
        ("dryRun", Schema::Boolean),
        ("kind", open_object([])),
        ("resource", open_object([])),
        ("userInfo", user),
    ];
    open_object(strings.into_iter().chain(others))
});

/// What a value may be. It is `None` if that is not known.
type Type<'s> = Option<Vec<Possibility<'s>>>;

#[derive(Clone)]
enum Possibility<'s> {
    Described(&'s Schema),
    ListOf(Type<'s>),
    Scalar(Scalar),
}

struct Checker<'s> {
    object: Type<'s>,
    params: Type<'s>,
    variables: Vec<Type<'s>>,
    problems: BTreeSet<String>,
}

/// The kinds that a policy may be for.
pub struct InputSchemas<'d> {
    built_in: Kinds,
    crds: Vec<(&'d Document, Schemas)>,
}

impl Loader<'_> {
    pub fn check_fields(&mut self, matches: &Match, program: &Program, schemas: &InputSchemas<'_>) {
        let each = matches.resource_rules.iter().map(|it| schemas.of(it));
        let checker = &mut Checker {
            object: each.collect::<Option<Vec<_>>>().map(|it| it.concat()),
            params: schemas.of_kind(&self.document.value()["spec"]["paramKind"]),
            variables: Vec::new(),
            problems: BTreeSet::new(),
        };
        for (index, (_, it)) in program.variables.iter().enumerate() {
            let found = self.check(&format!("spec.variables[{index}].expression"), it, checker);
            checker.variables.push(found);
        }
        for (index, it) in program.conditions.iter().enumerate() {
            let path = format!("spec.matchConditions[{index}].expression");
            self.check(&path, it, checker);
        }
        for (index, it) in program.validations.iter().enumerate() {
            let path = format!("spec.validations[{index}]");
            self.check(&format!("{path}.expression"), &it.expression, checker);
            if let Some(message) = &it.message_expression {
                self.check(&format!("{path}.messageExpression"), message, checker);
            }
        }
        for (index, (_, it)) in program.annotations.iter().enumerate() {
            let path = format!("spec.auditAnnotations[{index}].valueExpression");
            self.check(&path, it, checker);
        }
        for (index, it) in program.mutations.iter().enumerate() {
            self.check(&format!("spec.mutations[{index}]"), &it.expression, checker);
        }
    }

    fn check<'s>(
        &mut self,
        path: &str,
        expression: &Expression,
        checker: &mut Checker<'s>,
    ) -> Type<'s> {
        let found = expression.infer(checker);
        for (regex, why) in expression.regexes_that_go_refuses() {
            let problem = format!("the API server and Kyverno refuse the regex {regex:?}: {why}");
            self.warn(path, problem);
        }
        for problem in std::mem::take(&mut checker.problems) {
            self.warn(path, problem);
        }
        found
    }
}

impl<'d> InputSchemas<'d> {
    pub fn new(documents: &[&'d Document]) -> Self {
        let crds = documents.iter().filter(|it| defined_by(it).is_some());
        Self {
            built_in: Kinds::built_in([]),
            crds: crds.map(|it| (*it, schemas_of_crd(it.value()))).collect(),
        }
    }

    fn knows(&self, group: &str) -> bool {
        let mut custom = self.crds.iter().filter_map(|(crd, _)| defined_by(crd));
        group == "*"
            || self.built_in.iter().any(|it| it.group == group)
            || custom.any(|it| it.0 == group)
    }

    /// `named` has an `apiVersion` and a `kind`.
    fn of_kind(&self, named: &serde_json::Value) -> Type<'_> {
        let (version, kind) = (named["apiVersion"].as_str()?, named["kind"].as_str()?);
        let key = format!("{version} {kind}");
        let custom = || self.crds.iter().find_map(|(_, schemas)| schemas.get(&key));
        described_by([Schema::built_in(version, kind).or_else(custom)?])
    }

    fn of(&self, rule: &ResourceRule) -> Type<'_> {
        // A custom kind may have the plural of one of Kubernetes' own, as Knative's Service has.
        if !rule.api_groups.iter().all(|it| self.knows(it)) {
            return None;
        }
        let mut schemas = Vec::new();
        for entry in &rule.resources {
            let (resource, subresource) = split(entry);
            let is_it = |group: &str, plural: &str| {
                plural == resource && rule.api_groups.iter().any(|it| covers(it, group))
            };
            let built_in = self
                .built_in
                .iter()
                .filter(|it| is_it(&it.group, &it.resource));
            let custom = self.crds.iter().filter(|(crd, _)| {
                defined_by(crd).is_some_and(|(group, plural)| is_it(group, plural))
            });
            let before = schemas.len();
            schemas.extend(built_in.filter_map(|it| Schema::built_in(&it.api_version(), &it.name)));
            schemas.extend(custom.flat_map(|(_, it)| it.values()));
            if schemas.len() == before || !WHOLE_SUBRESOURCES.contains(&subresource) {
                return None;
            }
        }
        described_by(schemas)
    }
}

impl<'s> Types for Checker<'s> {
    type Type = Type<'s>;

    fn input(&self, place: usize) -> Type<'s> {
        let is = |input: Input| input as usize == place;
        let core = |kind| described_by([Schema::built_in("v1", kind)?]);
        match () {
            () if is(Input::Object) || is(Input::OldObject) => self.object.clone(),
            () if is(Input::Pod) || is(Input::OldPod) => core("Pod"),
            () if is(Input::NamespaceObject) => core("Namespace"),
            () if is(Input::Params) => self.params.clone(),
            () if is(Input::Request) => described_by([&*REQUEST]),
            () => None,
        }
    }

    fn variable(&self, place: usize) -> Type<'s> {
        self.variables.get(place)?.clone()
    }

    fn field(&mut self, of: &Type<'s>, name: &str) -> Type<'s> {
        let of = of.as_ref().filter(|it| !it.is_empty())?;
        let maps = of.iter().filter_map(|it| match it {
            Possibility::Described(schema @ Schema::Map { fields, .. }) => Some((*schema, fields)),
            _ => None,
        });
        let found = Vec::from_iter(maps.clone().filter_map(|(schema, _)| schema.member(name)));
        if !found.is_empty() {
            return described_by(found);
        }
        let distance =
            |it: &&String| strsim::osa_distance(&it.to_lowercase(), &name.to_lowercase());
        let declared = maps.flat_map(|(_, fields)| fields.keys());
        let advice = match declared.min_by_key(distance) {
            Some(nearest) => format!("the nearest is {nearest:?}"),
            None => "what it is taken from has no fields".to_owned(),
        };
        self.problems.insert(format!(
            "no matched kind has a field {name:?} there: {advice}"
        ));
        None
    }

    fn item(&self, of: &Type<'s>) -> Type<'s> {
        let item = |it: &Possibility<'s>| match it {
            Possibility::ListOf(item) => item.clone(),
            Possibility::Described(schema @ Schema::Map { fields, .. }) => {
                described_by([schema.member("").filter(|_| fields.is_empty())?])
            }
            Possibility::Described(schema) => described_by([schema.item()]),
            Possibility::Scalar(_) => None,
        };
        self.one_of(of.as_ref()?.iter().map(item).collect())
    }

    fn is_list(&self, of: &Type<'s>) -> bool {
        of.iter()
            .flatten()
            .all(|it| !matches!(it, Possibility::Described(Schema::Map { .. })))
    }

    fn list(&self, of: Type<'s>) -> Type<'s> {
        (size(&of) < MOST_POSSIBILITIES).then(|| vec![Possibility::ListOf(of)])
    }

    fn one_of(&self, types: Vec<Type<'s>>) -> Type<'s> {
        let mut all = types.into_iter().collect::<Option<Vec<_>>>()?.concat();
        // A long list of literals must not use up the possibilities.
        all.dedup_by(
            |a, b| matches!((a, b), (Possibility::Scalar(a), Possibility::Scalar(b)) if a == b),
        );
        let all = Some(all);
        (size(&all) < MOST_POSSIBILITIES).then_some(all)?
    }

    fn scalar(&self, scalar: Scalar) -> Type<'s> {
        Some(vec![Possibility::Scalar(scalar)])
    }

    fn key(&self, of: &Type<'s>) -> Type<'s> {
        let is_map =
            |it: &Possibility<'s>| matches!(it, Possibility::Described(Schema::Map { .. }));
        let of = of.as_ref().filter(|it| !it.is_empty())?;
        match of.iter().filter(|it| is_map(it)).count() {
            0 => self.scalar(Scalar::Number),
            maps if maps == of.len() => self.scalar(Scalar::String),
            _ => None,
        }
    }

    fn compare(&mut self, how: Comparison, left: &Type<'s>, right: &Type<'s>) {
        let problem = comparisons::problem(self, how, left, right);
        self.problems.extend(problem);
    }
}

/// It may have other fields too.
fn open_object<'f>(fields: impl IntoIterator<Item = (&'f str, Schema)>) -> Schema {
    let fields = fields.into_iter().map(|(name, it)| (name.to_owned(), it));
    Schema::Map {
        fields: fields.collect(),
        others: Some(Schema::Any.into()),
        is_atomic: false,
    }
}

fn described_by<'s>(schemas: impl IntoIterator<Item = &'s Schema>) -> Type<'s> {
    schemas
        .into_iter()
        .map(|it| (!matches!(it, Schema::Any)).then_some(Possibility::Described(it)))
        .collect()
}

fn size(of: &Type<'_>) -> usize {
    let own = |it: &Possibility<'_>| match it {
        Possibility::Described(_) | Possibility::Scalar(_) => 1,
        Possibility::ListOf(item) => 1 + size(item),
    };
    of.iter().flatten().map(own).sum()
}
