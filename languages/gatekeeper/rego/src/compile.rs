//! Compiles modules as OPA does, since its rewriting decides what a rule means: [`resolve`] gives
//! names their meaning and takes calls out of terms, and [`order`] orders each body.

mod catalog;
mod flat;
mod order;
mod reads;
mod resolve;
mod unify;

use admission_value::Projection;

use self::catalog::{Catalog, ENTRY_PACKAGE};
use self::flat::Findings;
use crate::inventory::Selection;
use crate::plan::{Rule, RuleId, RuleKind};
use crate::syntax::Problem;
use crate::{CompileError, Location, Version, parser};

/// What evaluation and the loader need of a template.
pub struct Compiled {
    pub rules: Vec<Rule>,
    pub violation: RuleId,
    /// These two are of the rules that `violation` depends on.
    pub inventory: Vec<(Location, Selection<Option<String>>)>,
    pub strings: Vec<(Location, String)>,
    pub inventory_reads: Projection,
}

pub fn compile(texts: &[&str], version: Version) -> Result<Compiled, CompileError> {
    let mut modules = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let mut module = parser::parse(text, version == Version::V1).map_err(within(index))?;
        if index == 0 {
            module.package = vec![ENTRY_PACKAGE.to_owned()];
        } else if module.package[0] != "lib" {
            let message = "the package of a lib must begin with `lib.`";
            return Err(within(index)(Problem::new(1, message)));
        }
        modules.push(module);
    }
    let catalog = Catalog::of(&modules)?;
    let mut rules = Vec::from_iter(catalog.entries.iter().map(|entry| Rule {
        name: entry.path[entry.path.len() - 1].clone(),
        kind: entry.kind,
        definitions: Vec::new(),
        default: None,
    }));
    let mut findings = Vec::from_iter(rules.iter().map(|_| Findings::default()));
    for (index, module) in modules.iter().enumerate() {
        for written in &module.rules {
            let (id, keys) = catalog.place_of(module, &written.head);
            let findings = &mut findings[id];
            findings.module = index;
            let clauses = written.clauses.iter().map(|clause| {
                let scope = resolve::Scope::new(&catalog, module, findings);
                order::plan(scope.clause(&written.head, keys, clause)?, findings)
            });
            let mut clauses: Vec<_> = (clauses.collect::<Result<_, _>>()).map_err(within(index))?;
            if !written.head.is_default {
                rules[id].definitions.push(clauses);
            } else if rules[id].default.replace(clauses.remove(0)).is_some() {
                let message = format!("multiple default rules {} found", rules[id].name);
                return Err(within(index)(Problem::new(written.head.line, message)));
            }
        }
    }

    let violation = catalog.find(&[ENTRY_PACKAGE, "violation"].map(str::to_owned));
    let violation = violation.filter(|id| !matches!(rules[*id].kind, RuleKind::Function(_)));
    let missing = || within(0)(Problem::new(1, "it has no rule named `violation`"));
    let violation = violation.ok_or_else(missing)?;
    let order = dependency_order(&catalog, &findings)?;
    let (mut inventory, mut strings) = (Vec::new(), Vec::new());
    let mut pending = vec![violation];
    while let Some(id) = pending.pop() {
        let found = std::mem::take(&mut findings[id]);
        if let Some(location) = found.replaces_more_than_input {
            let message = "`with` can replace only input or a part of it".to_owned();
            return Err(CompileError { location, message });
        }
        pending.extend(found.rules);
        inventory.extend(found.inventory);
        strings.extend(found.strings);
    }
    Ok(Compiled {
        inventory_reads: match inventory.is_empty() {
            true => Projection::Nothing,
            false => reads::of_inventory(&rules, &order),
        },
        rules,
        violation,
        inventory,
        strings,
    })
}

fn within(module: usize) -> impl Fn(Problem) -> CompileError {
    move |Problem { line, message }| CompileError {
        location: Location { module, line },
        message,
    }
}

/// Takes the rules that depend on no other, again and again. Any that remain lead to a recursive
/// one, which is refused.
fn dependency_order(catalog: &Catalog, findings: &[Findings]) -> Result<Vec<RuleId>, CompileError> {
    let mut waits_for = Vec::from_iter(findings.iter().map(|it| it.rules.len()));
    let mut users = vec![Vec::new(); findings.len()];
    for (id, found) in findings.iter().enumerate() {
        found.rules.iter().for_each(|used| users[*used].push(id));
    }
    let mut free = Vec::from_iter((0..findings.len()).filter(|id| waits_for[*id] == 0));
    let mut order = Vec::new();
    while let Some(id) = free.pop() {
        order.push(id);
        for &user in &users[id] {
            waits_for[user] -= 1;
            free.extend((waits_for[user] == 0).then_some(user));
        }
    }
    let first = waits_for.iter().position(|count| *count > 0);
    let next = |id: &RuleId| (findings[*id].rules.iter().copied()).find(|it| waits_for[*it] > 0);
    let Some(in_cycle) = std::iter::successors(first, next).nth(findings.len()) else {
        return Ok(order);
    };
    let entry = &catalog.entries[in_cycle];
    Err(CompileError {
        location: entry.location,
        message: format!("rule {} is recursive", entry.path[entry.path.len() - 1]),
    })
}
