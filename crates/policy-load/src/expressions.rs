//! Which names an expression may use, and what to do about those that we cannot give it.

use admission_cel::{Environment, Expression};
use admission_policy::Input;

use crate::{Document, Loader, Purpose};

/// What one expression may read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Names<'a> {
    pub has_params: bool,
    pub is_autogen: bool,
    pub variables: Option<&'a [(String, Expression)]>,
}

impl Loader {
    pub(crate) fn compile(
        &mut self,
        document: &Document,
        path: &str,
        text: &str,
        names: Names<'_>,
    ) -> Option<Expression> {
        let purpose = self.purpose;
        let environment = Environment {
            is_checked: true,
            inputs: &|path| match (input(path, names), objection(path, names, purpose)) {
                (_, Some(why)) => Some(Err(format!(
                    "{} {why}",
                    path[..path.len().min(2)].join(".")
                ))),
                (input, None) => input.map(|input| Ok(input as usize)),
            },
            variables: names.variables,
        };
        self.accept(
            Expression::compile(text, &environment).map_err(|error| document.remark(path, error)),
        )
    }
}

fn input(path: &[&str], names: Names<'_>) -> Option<Input> {
    let is_the_pods = match path {
        [_, "metadata", "namespace", ..] => false,
        [_, "metadata" | "spec", ..] => names.is_autogen,
        _ => false,
    };
    Some(match *path.first()? {
        "object" if is_the_pods => Input::Pod,
        "oldObject" if is_the_pods => Input::OldPod,
        "object" => Input::Object,
        "oldObject" => Input::OldObject,
        "request" => Input::Request,
        "params" => Input::Params,
        "namespaceObject" => Input::NamespaceObject,
        _ => return None,
    })
}

fn objection(path: &[&str], names: Names<'_>, purpose: Purpose) -> Option<&'static str> {
    Some(match path {
        ["params", ..] if !names.has_params => "is undeclared: give the policy a paramKind",
        ["variables"] => "must be followed by a variable's name, as in variables.x",
        ["variables", ..] => {
            "is undeclared: match conditions come before the variables, so repeat its expression"
        }
        ["namespaceObject", ..] if purpose == Purpose::Enforce => {
            "needs a lookup, and lookups are not supported: use a namespaceSelector, or request.namespace"
        }
        ["resource", "Post" | "post", ..] => {
            "is not supported, since a policy may not write: leave it to Kyverno"
        }
        ["resource", ..] => {
            "needs a lookup, and lookups are not supported: put the data in a parameter or a variable"
        }
        ["time", ..] => "needs the clock, which is not supported: use an exemption that expires",
        ["authorizer", ..] => {
            "exists only in the API server: apply this policy with kubectl, or test request.userInfo"
        }
        ["http" | "globalContext", ..] => {
            "is not supported: put the data in a parameter or a variable"
        }
        ["image", "GetMetadata" | "getMetadata", ..] => {
            "is not supported, since it calls a registry: leave it to Kyverno"
        }
        ["exceptions", ..] => "is not supported: give the exception matchConditions instead",
        _ => return None,
    })
}
