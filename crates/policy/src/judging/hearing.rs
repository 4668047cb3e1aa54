//! One request before a set of policies: which bindings it comes to, and with which parameters.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use admission::Request;
use admission::SYSTEM_NAMESPACES;
use admission_cel_expressions::{Error, ErrorKind, Value};

use super::trial::{Traits, Trial};
use crate::inputs::{self, Inputs};
use crate::lifecycle::is_finalizer_or_owner_update;
use crate::lookups::{Finder, labels_in, metadata};
use crate::matching::{Attributes, Fit};
use crate::{
    Binding, Cause, Failure, Input, Lookup, Namespace, Occasion, Outcome, Policy, PolicySet,
    Ruling, Scene, Unmatchable,
};

const NEEDS_CONVERSION: &str =
    "it is for another API version, which only an API server can convert to";

pub(crate) struct Hearing<'a> {
    set: &'a PolicySet,
    scene: Scene<'a>,
    pub attributes: Attributes<'a>,
    inputs: Inputs<'a>,
    finder: Finder<'a>,
    is_finalizer_or_owner_update: bool,
}

/// A trial's ruling, unless a condition was false, and the object, if it was mutated.
pub(crate) type Tried<'s, 'a> = (Option<Ruling<'s>>, Option<Value<'a>>);

impl<'a> Hearing<'a> {
    /// `None` for a request that no policy is to see.
    pub fn open(
        set: &'a PolicySet,
        request: &Request<'a>,
        scene: &Scene<'a>,
    ) -> Result<Option<Self>, Unmatchable> {
        let attributes = Attributes::of(request)?;
        let is_heard = scene.occasion == Occasion::Test
            || !SYSTEM_NAMESPACES.contains(&&*attributes.namespace);
        Ok(is_heard.then(|| {
            let inputs = inputs::of(request, &attributes);
            let is_finalizer_or_owner_update = matches!(
                &inputs,
                [Ok(new), Ok(old), ..] if is_finalizer_or_owner_update(&attributes, new, old)
            );
            Self {
                set,
                scene: *scene,
                inputs,
                attributes,
                finder: Finder::new(*scene),
                is_finalizer_or_owner_update,
            }
        }))
    }

    pub fn object(&self) -> Value<'a> {
        self.inputs[Input::Object as usize]
            .clone()
            .unwrap_or(Value::Null)
    }

    pub fn set_object(&mut self, object: Value<'a>) {
        self.inputs[Input::Pod as usize] = inputs::pod_in(&object, &self.attributes);
        self.inputs[Input::Object as usize] = Ok(object);
    }

    pub fn wanted(self) -> BTreeSet<Lookup> {
        self.finder.wanted.take()
    }

    /// Tries `policy` for each chosen binding that matches, with each of its parameters. It is
    /// matched against the request as it came, unless that is `relabelled`.
    pub fn hear<'s: 'a>(
        &mut self,
        policy: &'s Policy,
        relabelled: Option<&Attributes<'_>>,
        is_chosen: impl Fn(&Binding) -> bool,
        rulings: &mut Vec<Ruling<'s>>,
        try_it: impl Fn(Trial<'s, '_, 'a>, &'s Binding) -> Tried<'s, 'a>,
    ) {
        let scene = self.scene;
        let fit = policy
            .constraints
            .fit(relabelled.unwrap_or(&self.attributes), scene.namespace);
        // Such a policy has the same result for the old object, so the update brings nothing new.
        let is_unaffected =
            self.is_finalizer_or_owner_update && policy.ignores_finalizers_and_owners;
        if fit == Fit::No || !scene.is_for(policy) || is_unaffected {
            return;
        }
        let sent = &self.attributes.sent;
        let traits = Traits {
            has_a_secret: sent.group.is_empty() && sent.name == "secrets"
                || policy.has_secret_parameter(),
            may_quote_a_secret: scene.is_called_by_an_api_server(),
            is_finalizer_or_owner_update: self.is_finalizer_or_owner_update,
        };
        let reads = LazyCell::new(|| policy.lookup_reads());
        for binding in &policy.bindings {
            let unchecked = |why: &str| Err(Error::new(ErrorKind::Unknown, why));
            let parameters =
                match fit.min(scene.fit(policy, binding, relabelled.unwrap_or(&self.attributes))) {
                    Fit::No => continue,
                    _ if !is_chosen(binding) => continue,
                    Fit::NeedsLabels if matches!(scene.namespace, Namespace::LookedUp) => {
                        match self.fit_by_lookup(policy, binding, relabelled) {
                            Ok(Fit::No) => continue,
                            Ok(Fit::Yes) => self.prepare(policy, binding),
                            Ok(_) => unchecked(NEEDS_CONVERSION),
                            Err(error) => Err(error),
                        }
                    }
                    Fit::NeedsLabels => {
                        unchecked("it selects by the labels of the Namespace, which are not known")
                    }
                    Fit::NeedsConversion => unchecked(NEEDS_CONVERSION),
                    Fit::Yes => self.prepare(policy, binding),
                };
            let parameters = parameters.unwrap_or_else(|error| {
                rulings.push(Ruling::new(policy, binding, untried(policy, &error)));
                Vec::new()
            });
            for parameter in parameters {
                self.inputs[Input::Params as usize] = Ok(parameter);
                let host = |function, arguments: &[Value<'a>]| {
                    self.finder.call(function, arguments, &reads)
                };
                let (ruling, object) = try_it(
                    Trial::new(policy, &self.inputs, &host, &scene, traits),
                    binding,
                );
                rulings.extend(ruling);
                if let Some(object) = object {
                    self.set_object(object);
                }
            }
        }
    }

    fn fit_by_lookup(
        &self,
        policy: &Policy,
        binding: &Binding,
        relabelled: Option<&Attributes<'_>>,
    ) -> Result<Fit, Error> {
        let namespace = self.finder.namespace(&self.attributes.namespace)?;
        let labels = metadata(&namespace, "labels")
            .and_then(labels_in)
            .unwrap_or_default();
        let request = relabelled.unwrap_or(&self.attributes);
        let namespace = Namespace::Labelled(&labels);
        let fit = policy.constraints.fit(request, namespace);
        Ok(fit.min(binding.resources.fit_of_binding(request, namespace)))
    }

    /// Gives the parameters.
    fn prepare(&mut self, policy: &Policy, binding: &Binding) -> Result<Vec<Value<'a>>, Error> {
        if policy.reads_namespace && self.attributes.is_namespaced() {
            self.inputs[Input::NamespaceObject as usize] =
                self.finder.namespace(&self.attributes.namespace);
        }
        match &binding.parameters {
            Some(it) => it.find(&self.set.parameters, &self.attributes, &self.finder),
            None => Ok(vec![Value::Null]),
        }
    }
}

fn untried<'s>(policy: &'s Policy, error: &Error) -> Outcome<'s> {
    let (cause, message) = match error.kind {
        ErrorKind::Unknown => return Outcome::NotChecked(error.to_string()),
        ErrorKind::Unavailable => (Cause::FailedLookup, error.to_string()),
        _ => (
            Cause::Error,
            format!("failed to configure binding: {error}"),
        ),
    };
    Outcome::Judged(vec![Failure::new(message, cause, &policy.origin)])
}
