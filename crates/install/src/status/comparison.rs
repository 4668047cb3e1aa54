//! Where a cluster differs from the files. As in a deploy, what is not given is left out of it.

use admission_compiler::install;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::Result;
use serde_json::json;

use super::Row;
use crate::cluster::Cluster;

/// What a cluster is compared with.
pub struct Wanted {
    /// What `--settings` and `--policies` gave.
    pub settings: SettingsFile,
    /// Whether `--settings` was given. If not, only the policies are compared.
    pub has_settings_file: bool,
}

/// Notes each row's differences, and adds a row for what is missing.
pub async fn compare(
    cluster: &Cluster,
    hooks: &[&'static Hook],
    wanted: &Wanted,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let Wanted {
        settings,
        has_settings_file,
    } = wanted;
    for &hook in hooks {
        let provenance = install::provenance(settings, hook);
        // Whether the files say what there is to be of this webhook.
        let is_listed = if hook.takes_policies {
            !settings.policies().is_empty()
        } else {
            *has_settings_file
        };
        if !is_listed && !has_settings_file {
            continue;
        }
        let mut missing = match hook.takes_policies {
            true => Vec::from_iter(provenance.policies.keys().cloned().map(Some)),
            false => Vec::from_iter(cluster.serves(hook).await?.then_some(None)),
        };
        if settings.reports() && webhooks::phase_of(hook) == Some(Phase::Background) {
            missing.push(None);
        }
        for row in rows.iter_mut().filter(|it| it.webhook == hook.function()) {
            missing.retain(|it| *it != row.policy);
            let own = row
                .policy
                .as_ref()
                .filter(|_| is_listed)
                .map(|it| provenance.policies.get(it));
            let asked = json!(settings.failure_policy(hook));
            let has_other_settings = row.settings_digest.as_ref() != Some(&provenance.settings)
                || row.place != Some("apiserver")
                    && row.asked_failure_policy.as_deref() != asked.as_str();
            let findings = [
                (
                    "unwanted",
                    !settings.is_enabled(hook) || matches!(own, Some(None)),
                ),
                ("disabled", row.disabled),
                ("edited", row.edited),
                ("unknown", row.version.is_none()),
                (
                    "settings",
                    *has_settings_file && row.version.is_some() && has_other_settings,
                ),
                (
                    "policy",
                    own.flatten()
                        .zip(row.policy_digest.as_ref())
                        .is_some_and(|(it, digest)| it.digest != *digest),
                ),
            ];
            row.differences.extend(
                findings
                    .into_iter()
                    .filter_map(|(word, holds)| holds.then_some(word)),
            );
        }
        let absent = |policy| Row {
            webhook: hook.function(),
            policy,
            differences: vec!["missing"],
            ..Row::default()
        };
        rows.extend(
            missing
                .into_iter()
                .filter(|_| settings.is_enabled(hook))
                .map(absent),
        );
    }
    Ok(())
}
