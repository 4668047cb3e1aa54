//! Are the policies in force, in the API server and in the function?

use admission_compiler::install;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};
use anyhow::Result;

use super::check::{Check, REGISTER, Topic};
use crate::cluster::Cluster;
use crate::configuration::{Configuration, id_of};
use crate::native::{self, Natives};
use crate::objects::name_of;

pub(super) const TOPIC: Topic = Topic("policy");

/// One check for each policy that the API server runs.
pub async fn natives(cluster: &Cluster, natives: &Natives) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let unseen = native::unseen_parameters(cluster, natives)
        .await
        .unwrap_or_else(|error| {
            let text = format!("not checked whether the API server sees the parameters: {error:#}");
            checks.push(TOPIC.warn(
                text,
                "run this as someone who may create admission policies, and ConfigMaps",
            ));
            Vec::new()
        });
    for policy in natives.policies() {
        let name = name_of(policy);
        let flags = native::rules_in(policy)
            .into_iter()
            .map(|it| format!(" --policy {it}"));
        let disable = format!("admitctl disable{}", String::from_iter(flags));
        let mut faults = Vec::new();
        if native::is_disabled(policy) {
            let text = format!("{name} is disabled, so it checks nothing");
            faults.push(TOPIC.fail(text, "admitctl enable"));
        } else {
            faults.extend(native::disabled_rules(policy).iter().map(|rule| {
                let text = format!("{rule} is disabled in {name}, so it checks nothing");
                TOPIC.fail(text, format!("admitctl enable --policy {rule}"))
            }));
        }
        if natives.bindings_of(policy).next().is_none() {
            let text = format!("{name} has no binding, so it checks nothing");
            faults.push(TOPIC.fail(text, REGISTER));
        }
        faults.extend(
            native::parameter_fault(cluster, natives, policy)
                .await?
                .map(|fault| {
                    let fix = format!(
                        "create it, or deploy again. Until then, `{disable}` lets writes through"
                    );
                    TOPIC.fail(
                        format!("{name} denies all that it matches, because {fault}"),
                        fix,
                    )
                }),
        );
        faults.extend(unseen.iter().filter(|it| it.policy == name).map(|it| {
            let fix = format!(
                "put the parameter among the policy files, or set `placement: function`, or restart the API server. \
                 Until then, `{disable}` lets writes through"
            );
            TOPIC.fail(format!("{name} does not work, because {}", it.cause), fix)
        }));
        if faults.is_empty() {
            faults.push(TOPIC.ok(format!("{name} runs in the API server")));
        }
        checks.extend(faults);
    }
    Ok(checks)
}

/// Whether each of the given policies is in one place or the other, and no other is.
pub async fn against_files(
    cluster: &Cluster,
    phase: Phase,
    natives: &Natives,
    registered: Option<&Configuration>,
    settings: &SettingsFile,
) -> Result<Vec<Check>> {
    if registered.is_some_and(|it| it.configured_in().is_some()) {
        let fix = "`admitctl status --policies PATH` compares them with the chart's";
        return Ok(vec![TOPIC.warn(
            "not compared with these files, since the Helm chart of version 0.1.0 registers them",
            fix,
        )]);
    }
    let hook = webhooks::for_policies(phase);
    let given = install::provenance(settings, hook).policies;
    let native_rules = natives.rules();
    let in_function = given
        .keys()
        .filter(|it| !native_rules.contains(*it))
        .cloned();
    let install = cluster
        .compile_as_placed(settings, hook, in_function)
        .await?;
    let wanted = install.webhooks.first().map(Configuration::new);
    let entries = |configuration: Option<Configuration>| {
        let mut configuration = configuration?;
        configuration.enable_all_policies();
        let entries = configuration.webhooks().iter();
        let id = |entry| id_of(entry, &hook.spec).to_owned();
        Some(Vec::from_iter(
            entries.map(|it| (id(it), it["rules"].clone())),
        ))
    };

    let mut checks = Vec::new();
    let made = Natives(install.native);
    for policy in natives.policies().filter(|it| made.find(it).is_none()) {
        let text = format!(
            "{} is installed, and is not among these policies",
            name_of(policy)
        );
        checks.push(TOPIC.warn(text, REGISTER));
    }
    if entries(wanted.transpose()?) != entries(registered.cloned()) {
        checks.push(TOPIC.fail(
            "the cluster is not registered for what these policies match",
            REGISTER,
        ));
    }
    Ok(checks)
}
