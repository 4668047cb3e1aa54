//! The expressions of one native policy, and the variables that keep them short.

use admission_cel::{TranslatedValidation, Translation};
use admission_cel_tree::Expr;
use admission_pod_security::{CONTAINER_LISTS, template_path};
use serde_json::json;

use super::messages::on_one_line;
use super::requests::{RequestClass, by_request_class};

/// The expressions of a native policy, as trees.
#[derive(Default)]
pub struct Expressions {
    pub conditions: Vec<Expr>,
    variables: Vec<(String, Expr)>,
    /// Each test, with its plain message and its full one.
    validations: Vec<(Expr, String, Option<Expr>)>,
    /// What follows the name of a variable that is the rule's own.
    suffix: String,
}

/// The inputs that may hold a Pod, each with the names of the variables for its parts.
const PODS: [(&str, [&str; 3]); 2] = [
    ("object", ["podSpec", "podMetadata", "containers"]),
    (
        "oldObject",
        ["oldPodSpec", "oldPodMetadata", "oldContainers"],
    ),
];

impl Expressions {
    /// Defines the variables that [`Self::join`] may put in place of a Pod's parts.
    pub fn new<'c>(
        classes: impl Iterator<Item = &'c RequestClass> + Clone,
        suffix: String,
    ) -> Self {
        let mut expressions = Self {
            suffix,
            ..Self::default()
        };
        for (input, [spec, metadata, containers]) in PODS {
            for (name, key) in [(spec, "spec"), (metadata, "metadata")] {
                let parts = classes
                    .clone()
                    .filter_map(|it| Some((it, pod_in(input, it)?.member(key))));
                expressions
                    .variables
                    .push((name.to_owned(), by_request_class(parts)));
            }
            expressions
                .variables
                .push((containers.to_owned(), all_containers(&variable(spec))));
        }
        expressions
    }

    /// One expression for all the classes. What autogen made of a rule for Pods differs only in where
    /// the Pod is, so with variables for that, it is mostly the same expression.
    pub fn join<'c>(results: impl IntoIterator<Item = (&'c RequestClass, Expr)>) -> Expr {
        let results = Vec::from_iter(results);
        if results.windows(2).all(|pair| pair[0].1 == pair[1].1) {
            return by_request_class(results);
        }
        by_request_class(
            results
                .into_iter()
                .map(|(class, it)| (class, with_pod_variables(class, it))),
        )
    }

    /// What reads `value` through a variable called `name`, unless it is a constant.
    pub fn define(&mut self, name: &str, value: Expr) -> Expr {
        if value.as_literal().is_some() {
            return value;
        }
        let name = format!("{name}{}", self.suffix);
        let reference = variable(&name);
        self.variables.push((name, value));
        reference
    }

    pub fn require(&mut self, test: Expr, plain_message: String, message: Option<Expr>) {
        if !test.is(true) {
            self.validations.push((test, plain_message, message));
        }
    }

    /// Prints it, with only the variables that are read. `adjust` is applied to each expression.
    ///
    /// # Errors
    ///
    /// The reason of a part that has no exact form in CEL.
    pub fn print(&self, adjust: fn(&Expr) -> Expr) -> Result<Translation, String> {
        let mut printer = Printer {
            adjust,
            printed: Vec::new(),
        };
        let conditions = self.conditions.iter().map(|it| printer.print(it));
        let mut translation = Translation {
            conditions: conditions.collect::<Result<_, _>>()?,
            is_generated: true,
            ..Translation::default()
        };
        for (test, plain, message) in &self.validations {
            let constant = message.as_ref().and_then(|it| it.as_literal()?.as_str());
            let constant = constant
                .map(|it| on_one_line(it.trim()))
                .filter(|it| !it.is_empty());
            let computed = message.as_ref().filter(|it| it.as_literal().is_none());
            translation.validations.push(TranslatedValidation {
                expression: printer.print(test)?,
                message: constant.unwrap_or_else(|| plain.clone()),
                message_expression: computed.map(|it| printer.print(it)).transpose()?,
            });
        }
        // The API server wants at least one.
        if translation.validations.is_empty() {
            translation.validations.push(TranslatedValidation {
                expression: "true".to_owned(),
                message: "no request can violate this rule".to_owned(),
                message_expression: None,
            });
        }
        // A variable reads only those before it.
        for (name, value) in self.variables.iter().rev() {
            if printer
                .printed
                .iter()
                .any(|it| it.contains(&variable(name)))
            {
                translation
                    .variables
                    .insert(0, (name.clone(), printer.print(value)?));
            }
        }
        Ok(translation)
    }
}

struct Printer {
    adjust: fn(&Expr) -> Expr,
    printed: Vec<Expr>,
}

impl Printer {
    fn print(&mut self, expr: &Expr) -> Result<String, String> {
        if let Some(reason) = expr.why_untranslatable() {
            return Err(reason.to_owned());
        }
        let mut expr = (self.adjust)(expr).shortened();
        for (_, [spec, _, name]) in PODS {
            let containers = all_containers(&variable(spec));
            if expr != containers {
                expr = expr.replace(&containers, &variable(name));
            }
        }
        self.printed.push(expr.clone());
        Ok(expr.to_string())
    }
}

fn variable(name: &str) -> Expr {
    Expr::name("variables").member(name)
}

/// The Pod or the template in `input`, if objects of the class have one.
fn pod_in(input: &'static str, class: &RequestClass) -> Option<Expr> {
    let path = template_path(&class.kind?.name)?;
    Some(
        path.iter()
            .fold(Expr::name(input), |it, key| it.member(key)),
    )
}

fn with_pod_variables(class: &RequestClass, mut expr: Expr) -> Expr {
    for (input, [spec, metadata, _]) in PODS {
        for (name, key) in [(spec, "spec"), (metadata, "metadata")] {
            if let Some(pod) = pod_in(input, class) {
                expr = expr.replace(&pod.member(key), &variable(name));
            }
        }
    }
    expr
}

/// In the order in which loops over them are merged.
fn all_containers(spec: &Expr) -> Expr {
    let [init, regular, ephemeral] = CONTAINER_LISTS;
    spec.member(regular) + spec.member_or(ephemeral, json!([])) + spec.member_or(init, json!([]))
}
