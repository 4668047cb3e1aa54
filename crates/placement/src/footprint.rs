//! The fields that a mutating policy may read and write. It errs on the side of too many.

use admission_cel_expressions::Expression;
use admission_policy::{Input, Mutation, Policy};

/// Stands for all that is below it too. A controller's template counts as the Pod that it will be.
type Path = Vec<String>;

#[derive(Default)]
pub struct Footprint {
    reads: Vec<Path>,
    writes: Vec<Path>,
}

impl Footprint {
    pub fn of(policy: &Policy) -> Self {
        let mut whole = Self {
            reads: policy.all_but_mutations().flat_map(read_by).collect(),
            writes: Vec::new(),
        };
        let criteria = policy
            .bindings
            .iter()
            .map(|it| &it.resources)
            .chain([&policy.constraints]);
        let labels = criteria.flat_map(|it| {
            it.object_selector
                .keys()
                .chain(it.namespace_selector.keys())
        });
        whole
            .reads
            .extend(labels.map(|key| path(["metadata", "labels", key])));
        for part in policy
            .mutations
            .iter()
            .map(|it| Self::of_mutation(it, policy))
        {
            whole.reads.extend(part.reads);
            whole.writes.extend(part.writes);
        }
        whole
    }

    pub fn of_mutation(mutation: &Mutation, policy: &Policy) -> Self {
        let expression = &mutation.expression;
        let variables = policy
            .variables
            .iter()
            .filter(|_| expression.reads_variables());
        let mut reads = Vec::from_iter(
            variables
                .map(|(_, it)| it)
                .chain([expression])
                .flat_map(read_by),
        );
        if !mutation.is_patch {
            return Self {
                reads,
                writes: expression.paths_made().into_iter().map(path).collect(),
            };
        }
        let mut writes = Vec::from_iter(expression.pointers().into_iter().map(up_to_a_list));
        if writes.is_empty() {
            writes.push(Path::new());
        }
        // An operation depends on its field, and fails if the parent is missing.
        reads.extend(writes.iter().map(|field| match &field[..] {
            [parent, _] if parent == "metadata" || parent == "spec" => field.clone(),
            [parent @ .., _] if !parent.is_empty() => parent.to_vec(),
            _ => field.clone(),
        }));
        Self { reads, writes }
    }

    pub fn reads_what_is_written_by(&self, other: &Self) -> bool {
        overlap(&self.reads, &other.writes)
    }

    /// Whether the two give the same object in either order.
    pub fn commutes_with(&self, other: &Self) -> bool {
        !(overlap(&self.writes, &other.writes)
            || self.reads_what_is_written_by(other)
            || other.reads_what_is_written_by(self))
    }
}

fn read_by(expression: &Expression) -> impl Iterator<Item = Path> {
    let is_the_object = |input| input == Input::Object as usize || input == Input::Pod as usize;
    expression.paths_read(is_the_object).into_iter().map(path)
}

/// Any change to a list may shift its items.
fn up_to_a_list(pointer: &str) -> Path {
    let steps = pointer
        .split('/')
        .skip(1)
        .take_while(|it| *it != "-" && it.parse::<isize>().is_err());
    path(steps.map(|it| it.replace("~1", "/").replace("~0", "~")))
}

fn path(steps: impl IntoIterator<Item = impl Into<String>>) -> Path {
    let mut path = Path::from_iter(steps.into_iter().map(Into::into));
    for template in ["jobTemplate", "template"] {
        if path.len() > 1 && path[0] == "spec" && path[1] == template {
            path.drain(..2);
        }
    }
    // It may hold a template, with its metadata.
    if path == ["spec"] { Path::new() } else { path }
}

fn overlap(ours: &[Path], theirs: &[Path]) -> bool {
    ours.iter().any(|one| {
        theirs
            .iter()
            .any(|other| one.starts_with(other) || other.starts_with(one))
    })
}
