//! Whether a policy may read certain fields of the object. It errs on the side of yes.

use admission_cel_expressions::Expression;
use admission_policy::{FINALIZERS_AND_OWNERS, HIDDEN, Phase, Rule, SECRET_VALUES};

use super::Loader;
use super::expressions::Names;
use super::lookups::rbac;
use crate::inputs::Input;
use crate::program::Program;

const OBJECTS: [Input; 4] = [Input::Object, Input::OldObject, Input::Pod, Input::OldPod];

/// Whether an update of nothing but finalizers and owners can change its result.
pub fn reads_finalizers_or_owners(program: &Program, phase: Phase) -> bool {
    let paths = FINALIZERS_AND_OWNERS.map(|key| ["metadata", key]);
    let is_concerned = |expression: &Expression| match phase {
        Phase::Validate | Phase::Background => {
            paths.iter().any(|it| may_read(expression, &OBJECTS, it))
        }
        // Only a mutation that puts a finalizer back has any business with such an update.
        Phase::Mutate => expression.text().contains("finalizers"),
    };
    program.expressions().any(is_concerned)
}

impl Loader<'_> {
    /// Finds the messages and audit annotations that could quote a Secret, and hides the annotations.
    pub fn guard_secret_values(&mut self, rule: &Rule, program: &mut Program, names: Names<'_>) {
        let takes_a_secret = rule.has_secret_parameter();
        let mut inputs = OBJECTS.to_vec();
        inputs.extend(takes_a_secret.then_some(Input::Params));
        let may_quote = |it: &Expression| may_quote(it, &inputs, &program.variables);
        for it in &mut program.validations {
            it.message_quotes_no_secret = !it.message_expression.iter().any(may_quote);
        }
        let is_for_a_secret = match takes_a_secret || rule.looks_up_secrets() {
            true => "true",
            false => "request.resource.resource == 'secrets'",
        };
        for (index, (_, expression)) in program.annotations.iter_mut().enumerate() {
            if rule.may_see_secrets() && may_quote(expression) {
                let path = format!("spec.auditAnnotations[{index}].valueExpression");
                let problem =
                    "it reads a Secret's values, so the audit log will not show its result";
                self.warn(&path, problem);
                let text = format!("{is_for_a_secret} ? '{HIDDEN}' : ({}\n)", expression.text());
                if let Some(hidden) = self.compile(&path, &text, names) {
                    *expression = hidden;
                }
            }
        }
    }
}

/// Whether `expression` is sure to read none of the values of a Secret that is being written.
pub fn quotes_no_secret(expression: &Expression, variables: &[(String, Expression)]) -> bool {
    !may_quote(expression, &OBJECTS, variables)
}

fn may_quote(
    expression: &Expression,
    inputs: &[Input],
    variables: &[(String, Expression)],
) -> bool {
    let reads_a_value = |it: &Expression| {
        SECRET_VALUES.iter().any(|path| may_read(it, inputs, path))
            || rbac(it).flatten().any(|lookup| lookup.is_for_secrets())
    };
    // A variable reads only those before it, so one pass settles them all.
    let mut quoting = Vec::<bool>::new();
    for it in variables.iter().map(|(_, it)| it).chain([expression]) {
        quoting.push(reads_a_value(it) || it.variables_read().any(|place| quoting[place]));
    }
    quoting.last() == Some(&true)
}

fn may_read(expression: &Expression, inputs: &[Input], path: &[&str]) -> bool {
    let read = expression.paths_read(|input| inputs.iter().any(|it| *it as usize == input));
    read.iter()
        .any(|it| it.starts_with(path) || path.starts_with(it))
}
