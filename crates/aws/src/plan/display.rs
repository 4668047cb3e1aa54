//! A plan as a diff: a line for each thing that changes, and below it from what to what.

use std::fmt;

use admission::printable;
use admission_compiler::difference;
use admission_compiler::provenance::VERSION;
use admission_compiler::webhooks;
use admission_install::configuration::Configuration;
use admission_install::objects::describe;
use serde_json::{Value, json};

use super::{Change, Function, Plan};
use crate::parameters;
use crate::template::{digest, record_in};

/// Writes one step of a plan, with its details indented below it.
pub fn write_step(f: &mut fmt::Formatter<'_>, step: &str, details: &[String]) -> fmt::Result {
    writeln!(f, "{}", printable(step))?;
    details
        .iter()
        .try_for_each(|it| writeln!(f, "    {}", printable(it)))
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for hook in &self.left_out {
            let (function, kind) = (hook.function(), hook.spec.kind);
            writeln!(
                f,
                "leave out {function}: the cluster has no CRD for {kind} {}",
                hook.spec.version
            )?;
        }
        for crd in &self.crds {
            writeln!(f, "apply {}", describe(crd))?;
        }
        for (object, changes) in &self.rbac {
            write_step(f, &format!("apply {}", describe(object)), changes)?;
        }
        for hook in &self.paused {
            writeln!(
                f,
                "unregister {} while its address changes",
                hook.function()
            )?;
        }
        let is_told_below = |name: &str| {
            webhooks::ALL
                .iter()
                .any(|it| name == parameters::settings(it) || name == parameters::enabled(it))
        };
        for (name, value) in self
            .parameters
            .changed()
            .filter(|(name, _)| !is_told_below(name))
        {
            let was = self.previous.as_ref().map(|_| {
                format!(
                    " (was {:?})",
                    parameters::value(&self.parameters.before, name)
                )
            });
            write_step(
                f,
                &format!("set {name} = {value}{}", was.unwrap_or_default()),
                &[],
            )?;
        }
        let is_new_kubeconfig = self
            .parameters
            .changed()
            .any(|(name, _)| name == parameters::KUBECONFIG_DIGEST);
        if is_new_kubeconfig && self.lookup_kubeconfig.is_some() {
            writeln!(f, "store the lookups' kubeconfig")?;
        }
        self.functions
            .iter()
            .try_for_each(|it| self.write_function(f, it))
    }
}

impl Plan {
    fn write_function(&self, f: &mut fmt::Formatter<'_>, function: &Function) -> fmt::Result {
        let name = function.hook.function();
        let mut details = difference::lines(&self.before(function), &self.after(function));
        if function.program.is_none() {
            details.insert(
                0,
                format!("code: built from {}", self.source.folder().display()),
            );
        }
        let action = if self.parameters.was_installed(function.hook) {
            "update"
        } else {
            "install"
        };
        let then = match function.change {
            Change::ProbeFirst => {
                "register it, for the probe alone until the control plane reaches it"
            }
            Change::Update if details.is_empty() && self.parameters.changed().next().is_none() => {
                return writeln!(f, "keep {name} as it is, and probe it");
            }
            Change::Update => "bring its webhook configuration up to date",
            Change::Nothing => "leave its webhook configuration alone",
        };
        write_step(
            f,
            &format!("{action} {name}, probe it, and {then}"),
            &details,
        )
    }

    fn before(&self, function: &Function) -> Value {
        let template = self
            .previous_template
            .as_ref()
            .filter(|_| self.parameters.was_installed(function.hook));
        let record = template.map_or(&Value::Null, |it| record_in(it, function.hook));
        json!({
            "version": record["Version"],
            "code": function.program.as_ref().map(|_| &record["Code"]),
            "bundle": record["Bundle"],
            "settings": function.deployed_settings.as_ref().map(|it| it.slice(function.hook)),
            "registration": function.registered.as_ref().filter(|_| function.change != Change::Nothing).map(Configuration::terms),
        })
    }

    fn after(&self, function: &Function) -> Value {
        json!({
            "version": VERSION,
            "code": function.program.as_ref().map(digest),
            "bundle": function.bundle.as_ref().map(digest),
            // The policies' own part of the plan has theirs.
            "settings": (!function.hook.takes_policies).then(|| function.settings.slice(function.hook)),
            "registration": (function.change != Change::Nothing).then(|| function.configuration.terms()),
        })
    }
}
