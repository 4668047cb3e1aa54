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
use crate::parameters::{self, KUBECONFIG_DIGEST};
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
            let (name, kind, version) = (hook.function(), hook.spec.kind, hook.spec.version);
            writeln!(
                f,
                "leave out {name}: the cluster has no CRD for {kind} {version}"
            )?;
        }
        for crd in &self.crds {
            writeln!(f, "apply {}", describe(crd))?;
        }
        for (object, changes) in &self.rbac {
            write_step(f, &format!("apply {}", describe(object)), changes)?;
        }
        for name in self.paused.iter().map(|it| it.function()) {
            writeln!(f, "unregister {name} while its address changes")?;
        }
        for (name, value) in self.parameters.changed() {
            let is_its =
                |hook| name == parameters::settings(hook) || name == parameters::enabled(hook);
            // A function's own step tells these.
            if webhooks::ALL.iter().any(is_its) {
                continue;
            }
            let mut step = format!("set {name} = {value}");
            if self.previous.is_some() {
                let before = parameters::value(&self.parameters.before, name);
                step += &format!(" (was {before:?})");
            }
            write_step(f, &step, &[])?;
        }
        if self.parameters.has(KUBECONFIG_DIGEST) && self.lookup_kubeconfig.is_some() {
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
            let folder = self.source.folder().display();
            details.insert(0, format!("code: built from {folder}"));
        }
        let is_update = self.parameters.was_installed(function.hook);
        let action = if is_update { "update" } else { "install" };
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
        let step = format!("{action} {name}, probe it, and {then}");
        write_step(f, &step, &details)
    }

    fn before(&self, function: &Function) -> Value {
        let previous = self.previous.as_ref();
        let previous = previous.filter(|_| self.parameters.was_installed(function.hook));
        let record = previous.map_or(&Value::Null, |it| record_in(&it.template, function.hook));
        json!({
            "version": record["Version"],
            "code": function.program.as_ref().map(|_| &record["Code"]),
            "bundle": record["Bundle"],
            "settings": function.deployed_settings.as_ref().map(|it| it.slice(function.hook)),
            "configuration": function.registered.as_ref().filter(|_| function.change != Change::Nothing).map(Configuration::terms),
        })
    }

    fn after(&self, function: &Function) -> Value {
        json!({
            "version": VERSION,
            "code": function.program.as_ref().map(digest),
            "bundle": function.bundle.as_ref().map(digest),
            // The policies' own part of the plan has theirs.
            "settings": (!function.hook.takes_policies).then(|| function.settings.slice(function.hook)),
            "configuration": (function.change != Change::Nothing).then(|| function.configuration.terms()),
        })
    }
}
