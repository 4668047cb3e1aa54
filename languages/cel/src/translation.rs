//! A rule of another language, in CEL. From here on it is lowered as any CEL policy is, with the
//! same bindings, exemptions and limits.

use admission::Origin;
use admission_cel_expressions::{Environment, Expression};
use admission_policy::{NativeTarget, Rule};
use serde_json::Value;

use crate::inputs::Input;
use crate::load::reads::quotes_no_secret;
use crate::lower::{self, cost};
use crate::program::{Format, Program, Reason, Validation};

/// The expressions of one ValidatingAdmissionPolicy.
#[derive(Clone, Default)]
pub struct Translation {
    /// What follows the rule's name, where it takes several native policies.
    pub name_suffix: String,
    /// Its match conditions.
    pub conditions: Vec<String>,
    /// Its variables, by name.
    pub variables: Vec<(String, String)>,
    /// What must hold.
    pub validations: Vec<TranslatedValidation>,
    /// Whether a translator wrote the variables and the validations. They then have no errors, and
    /// allow for themselves an update of only finalizers or owners.
    pub is_generated: bool,
}

/// One thing that must hold.
#[derive(Clone)]
pub struct TranslatedValidation {
    /// The test.
    pub expression: String,
    /// It must be one line.
    pub message: String,
    /// What gives a better message.
    pub message_expression: Option<String>,
}

impl Translation {
    /// The expressions of a rule that was loaded as a ValidatingAdmissionPolicy.
    pub fn of(rule: &Rule) -> Result<Self, String> {
        let program: Program =
            serde_json::from_str(rule.program.compiled()).map_err(|error| error.to_string())?;
        let text = |it: &Expression| it.text().to_owned();
        let validation = |(index, it): (usize, &Validation)| TranslatedValidation {
            expression: text(&it.expression),
            message: it
                .plain_message(program.format, index)
                .replace(['\r', '\n'], " "),
            message_expression: it.message_expression.as_ref().map(text),
        };
        let variables = program.variables.iter();
        Ok(Self {
            conditions: program.conditions.iter().map(text).collect(),
            variables: variables
                .map(|(name, it)| (name.clone(), text(it)))
                .collect(),
            validations: program
                .validations
                .iter()
                .enumerate()
                .map(validation)
                .collect(),
            ..Self::default()
        })
    }

    /// The native policies and bindings that run it as `rule`. Its errors count as violations.
    ///
    /// # Errors
    ///
    /// Why this API server cannot run it.
    pub fn lower(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
        lower::objects(rule, &self.compile()?, &self.name_suffix, target)
    }

    /// # Errors
    ///
    /// If the API server could refuse a large object that `rule` matches, for the cost of this.
    pub fn check_cost(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<(), String> {
        cost::excess(rule, &self.compile()?, target).map_or(Ok(()), Err)
    }

    fn compile(&self) -> Result<Program, String> {
        let mut variables = Vec::new();
        for (name, text) in &self.variables {
            variables.push((name.clone(), compile(text, Some(&variables))?));
        }
        let validation = |it: &TranslatedValidation| {
            let message_expression = it.message_expression.as_ref();
            let message_expression = message_expression.map(|it| compile(it, Some(&variables)));
            let message_expression = message_expression.transpose()?;
            Ok(Validation {
                origin: Origin::default(),
                expression: compile(&it.expression, Some(&variables))?,
                message: it.message.clone(),
                message_quotes_no_secret: (message_expression.iter())
                    .all(|it| quotes_no_secret(it, &variables)),
                message_expression,
                reason: Reason::default(),
            })
        };
        let conditions = self.conditions.iter().map(|it| compile(it, None));
        Ok(Program {
            format: Format::Kubernetes,
            origin: Origin::default(),
            conditions: conditions.collect::<Result<_, _>>()?,
            validations: (self.validations.iter().map(validation))
                .collect::<Result<_, String>>()?,
            variables,
            mutations: Vec::new(),
            mutates_templates: false,
            replaces_atomics: false,
            annotations: Vec::new(),
            exceptions: Vec::new(),
            namespace: String::new(),
            global_references: Vec::new(),
            credentials: Default::default(),
            image_needs: Default::default(),
            images: None,
            work: None,
            is_generated: self.is_generated,
        })
    }
}

fn compile(text: &str, variables: Option<&[(String, Expression)]>) -> Result<Expression, String> {
    if text.len() > admission::cel::LONGEST_CONDITION {
        return Err("its CEL would be too long for the API server".to_owned());
    }
    let input = |path: &[&str]| {
        Some(Ok(match *path.first()? {
            "object" => Input::Object,
            "oldObject" => Input::OldObject,
            "request" => Input::Request,
            "namespaceObject" => Input::NamespaceObject,
            "authorizer" => Input::Authorizer,
            "params" => return Some(Err("it has a parameter".to_owned())),
            _ => return None,
        } as usize))
    };
    let environment = Environment {
        is_checked: true,
        inputs: &input,
        variables,
    };
    Expression::compile(text, &environment)
        .map_err(|error| format!("the API server would refuse its CEL: {error}"))
}
