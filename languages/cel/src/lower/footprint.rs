//! The fields that a mutating policy may read and write. It errs on the side of too many.

use admission_cel_expressions::Expression;
use admission_policy::{FieldPath, Footprint, Rule};

use crate::inputs::Input;
use crate::program::{Mutation, Program};

pub fn of(rule: &Rule, program: &Program) -> Footprint {
    let criteria = rule
        .bindings
        .iter()
        .map(|it| &it.resources)
        .chain([&rule.matches]);
    let labels = criteria.flat_map(|it| {
        it.object_selector
            .keys()
            .chain(it.namespace_selector.keys())
    });
    let labels = labels.map(|key| path(["metadata", "labels", key]));
    let mut whole = Footprint {
        reads: program
            .all_but_mutations()
            .flat_map(read_by)
            .chain(labels)
            .collect(),
        ..Footprint::default()
    };
    if program.images.is_some() {
        whole.reads.push(path(["spec"]));
        whole.writes.push(path(["spec"]));
    }
    for step in program.mutations.iter().map(|it| of_mutation(it, program)) {
        whole.builds_on_itself |= step.reads_what_is_written_by(&whole);
        whole.reads.extend(step.reads);
        whole.writes.extend(step.writes);
    }
    whole
}

fn of_mutation(mutation: &Mutation, program: &Program) -> Footprint {
    let expression = &mutation.expression;
    let variables = program
        .variables
        .iter()
        .filter(|_| expression.reads_variables());
    let expressions = variables.map(|(_, it)| it).chain([expression]);
    let mut step = Footprint {
        reads: expressions.flat_map(read_by).collect(),
        ..Footprint::default()
    };
    if !mutation.is_patch {
        step.writes = expression.paths_made().into_iter().map(path).collect();
        return step;
    }
    step.writes = expression
        .pointers()
        .into_iter()
        .map(up_to_a_list)
        .collect();
    if step.writes.is_empty() {
        step.writes.push(FieldPath::new());
    }
    // An operation depends on its field, and fails if the parent is missing.
    step.reads
        .extend(step.writes.iter().map(|field| match &field[..] {
            [parent, _] if parent == "metadata" || parent == "spec" => field.clone(),
            [parent @ .., _] if !parent.is_empty() => parent.to_vec(),
            _ => field.clone(),
        }));
    step
}

fn read_by(expression: &Expression) -> impl Iterator<Item = FieldPath> {
    let is_the_object = |input| input == Input::Object as usize || input == Input::Pod as usize;
    expression.paths_read(is_the_object).into_iter().map(path)
}

/// Any change to a list may shift its items.
fn up_to_a_list(pointer: &str) -> FieldPath {
    let steps = pointer
        .split('/')
        .skip(1)
        .take_while(|it| *it != "-" && it.parse::<isize>().is_err());
    path(steps.map(|it| it.replace("~1", "/").replace("~0", "~")))
}

fn path(steps: impl IntoIterator<Item = impl Into<String>>) -> FieldPath {
    let mut path = FieldPath::from_iter(steps.into_iter().map(Into::into));
    for template in ["jobTemplate", "template"] {
        if path.len() > 1 && path[0] == "spec" && path[1] == template {
            path.drain(..2);
        }
    }
    // It may hold a template, with its metadata.
    if path == ["spec"] {
        FieldPath::new()
    } else {
        path
    }
}
