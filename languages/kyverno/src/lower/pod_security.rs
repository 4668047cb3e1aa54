//! `podSecurity`, from the table that the interpreter uses too.
//!
//! An exclusion cancels one error of a field for each error of that field that it allows. That is
//! the same as allowing each by itself, but for the two cases in which errors are counted here.

use admission_cel_tree::{Comparison, Expr};
use admission_pod_security::{
    Allowed, CONTAINER_LISTS, Check, Exclusion, Field, Restriction, Revision, Scope,
};
use serde_json::json;

use super::wildcards::{any_matches, matches};

/// An exclusion, and whether it is in force. That of a PolicyException may not be.
pub type ConditionalExclusion<'p> = (Expr, &'p Exclusion);

struct Checker<'c> {
    spec: Expr,
    annotations: Expr,
    exclusions: Vec<&'c ConditionalExclusion<'c>>,
}

/// One place in a Pod that a check looks at.
struct Finding {
    is_error: Expr,
    /// Whether it has no value to blame, or `patterns` cover what it has.
    is_covered_by: TestOfPatterns,
}

type TestOfPatterns = Box<dyn Fn(&[String]) -> Expr>;

/// Whether `pod`, which is a Pod or a template, violates `check`.
pub fn violates(
    pod: &Expr,
    check: &Check,
    revision: &Revision,
    exclusions: &[ConditionalExclusion<'_>],
) -> Expr {
    let checker = Checker {
        spec: pod.member("spec"),
        annotations: pod.member("metadata").member_or("annotations", json!({})),
        exclusions: exclusions
            .iter()
            .filter(|(_, it)| check.control == Some(&it.control_name))
            .collect(),
    };
    let (has_os, os) = at(&checker.spec, "os.name");
    let is_skipped = Expr::from(revision.skips_windows) & has_os & os.equals("windows");
    !is_skipped & checker.violates(revision.restrictions)
}

impl Checker<'_> {
    fn violates(&self, restrictions: &'static [Restriction]) -> Expr {
        let fields = |scopes: &[Scope]| {
            let chosen = restrictions
                .iter()
                .filter(|Restriction(scope, _)| scopes.contains(scope));
            Vec::from_iter(chosen.flat_map(|Restriction(_, fields)| *fields))
        };
        let of_pod = fields(&[Scope::Pod, Scope::PodAndContainers]);
        let of_containers = fields(&[Scope::Containers, Scope::PodAndContainers]);
        let in_containers = CONTAINER_LISTS.map(|list| {
            let violates = |container: Expr| {
                let each = of_containers.iter().map(|it| {
                    self.is_needed(it, restrictions) & self.field(it, &container, Some(list))
                });
                Expr::any(each)
            };
            match list {
                "containers" => self.any_container(&of_containers, violates),
                _ => self.spec.has(list) & self.spec.member(list).exists(violates),
            }
        });
        Expr::any(of_pod.iter().map(|it| self.field(it, &self.spec, None)))
            | Expr::any(
                fields(&[Scope::Annotations])
                    .iter()
                    .map(|it| self.annotation(it)),
            )
            | Expr::any(in_containers)
    }

    /// Kyverno tests an exclusion without images on the Pod with one empty container. If that lacks
    /// a field which it may inherit, the exclusion cancels the error of one real container too.
    fn any_container(&self, fields: &[&Field], violates: impl Fn(Expr) -> Expr) -> Expr {
        let containers = self.spec.member("containers");
        let any = containers.exists(&violates);
        let inherited = fields.iter().find(|it| is_inherited(&it.1));
        let first = self
            .exclusions
            .iter()
            .position(|(_, it)| it.images.is_empty());
        let Some((field @ Field(path, _), first)) = inherited.zip(first).filter(|_| !any.is(false))
        else {
            return any;
        };
        if self.exclusions[first..]
            .iter()
            .any(|(_, it)| !it.images.is_empty())
        {
            return Expr::untranslatable(
                "which container its podSecurity exclusions are for depends on their order",
            );
        }
        let cancelled = self.exclusions[first..]
            .iter()
            .map(|(is_in_force, exclusion)| {
                let is_for_it = is_for(exclusion, &format!("spec.containers[*].{path}"));
                Expr::choose(is_in_force & is_for_it & !self.is_set_by_pod(field), 1, 0)
            });
        (containers.filter(violates).apply("size")).compare(Comparison::Greater, sum(cancelled))
    }

    /// Whether the containers need not set a field that they inherit.
    fn is_set_by_pod(&self, Field(path, allowed): &Field) -> Expr {
        let (is_there, value) = at(&self.spec, path);
        match allowed {
            Allowed::RequiredUnlessPodIsTrue => is_there & value.equals(true),
            Allowed::RequiredUnlessPodHasIt => is_there,
            _ => false.into(),
        }
    }

    /// A missing profile is not looked for where another is forbidden, even if that one is excluded.
    fn is_needed(&self, field: &Field, restrictions: &'static [Restriction]) -> Expr {
        let is_hidden = match field.1 {
            Allowed::RequiredUnlessPodHasIt if !self.exclusions.is_empty() => {
                let strict = Checker {
                    spec: self.spec.clone(),
                    annotations: self.annotations.clone(),
                    exclusions: Vec::new(),
                };
                strict.violates(&restrictions[..restrictions.len() - 1])
            }
            _ => false.into(),
        };
        !self.is_set_by_pod(field) & !is_hidden
    }

    /// `start` is the Pod's `spec`, or a container of `list`.
    fn field(
        &self,
        Field(path, allowed): &'static Field,
        start: &Expr,
        list: Option<&str>,
    ) -> Expr {
        let name = list.map_or(format!("spec.{path}"), |list| {
            format!("spec.{list}[*].{path}")
        });
        let exclusions = self.exclusions.iter().map(|(is_in_force, exclusion)| {
            let is_for_start = match list {
                Some(_) => any_matches(&exclusion.images, &start.member_or("image", "")),
                None => exclusion.images.is_empty().into(),
            };
            (is_in_force & is_for_start, *exclusion)
        });
        let exclusions = Vec::from_iter(exclusions.filter(|(it, _)| !it.is(false)));
        let allows =
            |(applies, exclusion): &ConditionalExclusion<'_>, item: &Expr, found: &Finding| {
                let source = exclusion.restricted_field.strip_prefix(&format!("{name}."));
                applies
                    & match (allowed, source) {
                        _ if exclusion.restricted_field.is_empty() => true.into(),
                        (Allowed::HasMemberOf(_), source) => source
                            .filter(|it| *it != "name")
                            .map_or(false.into(), |it| item.has(it)),
                        _ => {
                            Expr::from(is_for(exclusion, &name))
                                & (found.is_covered_by)(&exclusion.values)
                        }
                    }
            };
        let remains = |item: &Expr, rest: &str| {
            let found = find(allowed, item, rest);
            &found.is_error & !Expr::any(exclusions.iter().map(|it| allows(it, item, &found)))
        };
        let Some((items, rest)) = path.split_once("[*]") else {
            return remains(start, path);
        };
        let (has_items, items) = at(start, items);
        let any_remains = items.exists(|it| remains(&it, rest));
        if exclusions.len() < 2
            || any_remains.is(false)
            || matches!(allowed, Allowed::HasMemberOf(_))
        {
            return has_items & any_remains;
        }
        // An item that two exclusions allow cancels two errors.
        let count = |exclusion: Option<&ConditionalExclusion<'_>>| {
            let counts = |item: Expr| {
                let found = find(allowed, &item, rest);
                &found.is_error & Expr::all(exclusion.map(|it| allows(it, &item, &found)))
            };
            items.filter(counts).apply("size")
        };
        has_items
            & count(None).compare(
                Comparison::Greater,
                sum(exclusions.iter().map(|it| count(Some(it)))),
            )
    }

    fn annotation(&self, Field(pattern, allowed): &Field) -> Expr {
        let Allowed::OneOf(values) = allowed else {
            return Expr::untranslatable("its podSecurity has a check that is not known");
        };
        let any_error = self.annotations.exists(|key| {
            matches(pattern, &key) & !is_one_of(values, &self.annotations.index(&key))
        });
        let excusing = self
            .exclusions
            .iter()
            .filter(|(_, it)| it.images.is_empty())
            .map(|(is_in_force, it)| {
                let is_for_annotations =
                    it.restricted_field.is_empty() || it.restricted_field.starts_with("metadata.");
                let is_for_all = Expr::from(it.restricted_field.is_empty());
                let in_part =
                    Expr::untranslatable("its podSecurity has an exclusion for some annotations");
                is_in_force & is_for_annotations & (is_for_all | in_part)
            });
        any_error & !Expr::any(excusing)
    }
}

fn is_inherited(allowed: &Allowed) -> bool {
    matches!(
        allowed,
        Allowed::RequiredUnlessPodIsTrue | Allowed::RequiredUnlessPodHasIt
    )
}

fn is_for(exclusion: &Exclusion, field: &str) -> bool {
    exclusion.restricted_field.is_empty() || exclusion.restricted_field == field
}

fn sum(numbers: impl Iterator<Item = Expr>) -> Expr {
    numbers.fold(0.into(), |sum: Expr, it| sum + it)
}

/// Whether there is something at `path` below `start`, and that.
fn at(start: &Expr, path: &str) -> (Expr, Expr) {
    let keys = path.split('.').filter(|it| !it.is_empty());
    keys.fold(
        (true.into(), start.clone()),
        |(is_there, it): (Expr, Expr), key| (is_there & it.has(key), it.member(key)),
    )
}

fn is_one_of(patterns: &[&str], text: &Expr) -> Expr {
    Expr::any(patterns.iter().map(|it| matches(it, text)))
}

fn find(allowed: &'static Allowed, start: &Expr, path: &str) -> Finding {
    let (is_there, value) = at(start, path);
    let (has_parent, _) = at(
        start,
        path.rsplit_once('.').map_or("", |(parent, _)| parent),
    );
    let is_error = match allowed {
        Allowed::Bool(wanted) => &is_there & value.equals(!wanted),
        Allowed::Zero => &is_there & !value.equals(0),
        Allowed::NotZero => &is_there & value.equals(0),
        // The API server has seen to it that a profile has a type.
        Allowed::OneOf(patterns) | Allowed::ProfileType(patterns) => {
            &is_there & !is_one_of(patterns, &value)
        }
        Allowed::ItemsOf(names) => &is_there & value.exists(|it| !is_one_of(names, &it)),
        Allowed::HasMemberOf(keys) => !Expr::any(keys.iter().map(|it| value.has(it))),
        Allowed::Absent(_) => is_there.clone(),
        Allowed::RequiredFalse => !&is_there | value.equals(true),
        Allowed::RequiredItem(name) => !&is_there | !Expr::from(*name).is_in(value.clone()),
        Allowed::RequiredUnlessPodIsTrue | Allowed::RequiredUnlessPodHasIt => !&is_there,
    };
    let is_covered_by = move |patterns: &[String]| {
        let covers = |text: Expr| text.equals("") | any_matches(patterns, &text);
        let if_there = match allowed {
            Allowed::Bool(wanted) => covers((!wanted).to_string().into()),
            Allowed::RequiredFalse => covers("true".into()),
            Allowed::Zero | Allowed::NotZero => any_matches(patterns, &value.apply("string")),
            Allowed::ItemsOf(names) => {
                !value.exists(|it| !is_one_of(names, &it) & !any_matches(patterns, &it))
            }
            Allowed::RequiredItem(_) => !value.exists(|it| !any_matches(patterns, &it)),
            Allowed::Absent(key) => covers(value.member_or(key, "")),
            _ => covers(value.clone()),
        };
        let is_nil = Expr::from(matches!(allowed, Allowed::RequiredFalse)) & &has_parent;
        Expr::choose(&is_there, if_there, !is_nil | covers("nil".into()))
    };
    Finding {
        is_error,
        is_covered_by: Box::new(is_covered_by),
    }
}
