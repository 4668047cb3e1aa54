//! Which names an expression may use, and what to do about those that we cannot give it.

use admission_cel_expressions::{Environment, Expression};

use super::exceptions::reads_exceptions;
use super::{Loader, lookups};
use crate::inputs::Input;
use crate::lookups::External;

/// What one expression may read.
#[derive(Clone, Copy, Default)]
pub struct Names<'a> {
    pub has_params: bool,
    pub mutates: bool,
    pub generates: bool,
    pub is_autogen: bool,
    /// As in the validations of an ImageValidatingPolicy.
    pub has_images: bool,
    /// As in the match conditions of Kubernetes' own policies.
    pub lacks_namespace_object: bool,
    pub variables: Option<&'a [(String, Expression)]>,
}

impl Loader<'_> {
    pub fn compile(&mut self, path: &str, text: &str, names: Names<'_>) -> Option<Expression> {
        let is_namespaced = !self.namespace().is_empty();
        let has_exceptions = reads_exceptions(self.document.kind());
        let resolve = |path: &[&str]| match (
            external(path, is_namespaced, names),
            why_refused(path, names),
        ) {
            _ if has_exceptions && is_a_list_of_exceptions(path) => {
                Some(Ok(Input::Exceptions as usize))
            }
            (Some(function), _) => Some(Ok(function as usize)),
            (_, Some(why)) => Some(Err(path[..path.len().min(2)].join(".").replace(".()", "")
                + " "
                + why)),
            (None, None) => input(path, names).map(|input| Ok(input as usize)),
        };
        let environment = Environment {
            is_checked: true,
            inputs: &resolve,
            variables: names.variables,
        };
        let compiled = Expression::compile(text, &environment);
        let expression = compiled.map_err(|error| self.refuse(path, error)).ok()?;
        for problem in lookups::rbac(&expression).filter_map(Result::err) {
            self.refuse(path, problem);
        }
        self.check_global_references(path, &expression);
        Some(expression)
    }
}

fn is_a_list_of_exceptions(path: &[&str]) -> bool {
    let ["exceptions", list, ..] = path else {
        return false;
    };
    matches!(
        list.trim_start_matches('?'),
        "allowedImages" | "allowedValues"
    )
}

fn external(path: &[&str], is_namespaced: bool, names: Names<'_>) -> Option<External> {
    match path {
        ["resource", "Get" | "get", "()"] if is_namespaced => Some(External::NamespacedGet),
        ["resource", "List" | "list", "()"] if is_namespaced => Some(External::NamespacedList),
        ["globalContext", "Get" | "get", "()"] => Some(External::GlobalContext),
        ["resource", "Get" | "get", "()"] => Some(External::Get),
        ["resource", "List" | "list", "()"] => Some(External::List),
        ["image", "GetMetadata" | "getMetadata", "()"] => Some(External::ImageMetadata),
        ["verifyImageSignatures", "()"] if names.has_images => Some(External::VerifySignatures),
        ["verifyAttestationSignatures", "()"] if names.has_images => {
            Some(External::VerifyAttestations)
        }
        ["extractPayload", "()"] if names.has_images => Some(External::ExtractPayload),
        ["generator", "Apply" | "apply", "()"] if names.generates => Some(External::Apply),
        ["time", "Now" | "now", "()"] => Some(External::Now),
        _ => None,
    }
}

fn input(path: &[&str], names: Names<'_>) -> Option<Input> {
    let is_the_pods = match path {
        [_, "metadata", field, ..] => {
            names.is_autogen
                && match field.trim_start_matches('?') {
                    "annotations" | "labels" => true,
                    "namespace" => false,
                    _ => !names.mutates,
                }
        }
        [_, "metadata" | "spec", ..] => names.is_autogen,
        _ => false,
    };
    Some(match *path.first()? {
        "Object" | "JSONPatch" if names.mutates && path[1..] == ["{}"] => Input::Object,
        "object" if is_the_pods => Input::Pod,
        "oldObject" if is_the_pods => Input::OldPod,
        "object" => Input::Object,
        "oldObject" => Input::OldObject,
        "request" => Input::Request,
        "params" => Input::Params,
        "namespaceObject" => Input::NamespaceObject,
        "authorizer" => Input::Authorizer,
        "images" if names.has_images => Input::Images,
        "attestors" if names.has_images => Input::Attestors,
        "attestations" if names.has_images => Input::Attestations,
        _ => return None,
    })
}

fn why_refused(path: &[&str], names: Names<'_>) -> Option<&'static str> {
    Some(match path {
        ["params", ..] if !names.has_params => "is undeclared: give the policy a paramKind",
        ["namespaceObject", ..] if names.lacks_namespace_object => {
            "is always null in a match condition, since the API server reads the Namespace only \
             afterwards: use a namespaceSelector, or test it in the validations or mutations"
        }
        ["variables"] => "must be followed by a variable's name, as in variables.x",
        ["variables", ..] => {
            "is undeclared: match conditions come before the variables, so repeat its expression"
        }
        ["resource", "Post" | "post", ..] => {
            "is not supported, since a policy may not write: leave it to Kyverno"
        }
        ["resource", ..] => "is not supported: there are resource.Get(…) and resource.List(…)",
        ["time", ..] => {
            "is not supported: there are time.now(), time.truncate(…) and time.toCron(…)"
        }
        ["globalContext", ..] => "is not supported: there is globalContext.Get(…)",
        ["http", ..] => "is not supported: put the data in a parameter or a variable",
        ["getImageData", "()"] => "is not supported: use image.GetMetadata(…)",
        ["exceptions", ..] => {
            "is undeclared: a ValidatingPolicy, a MutatingPolicy and a GeneratingPolicy have \
             exceptions.allowedImages and exceptions.allowedValues"
        }
        _ => return None,
    })
}
