//! What a run does to the stack's parameters.

use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use crate::declarations::Declarations;
use crate::parameters::{
    self, BACKGROUND_ROLE, BACKGROUND_SECRET, BUNDLED, CLUSTER_ID, EKS_CLUSTER, EKS_ROLE,
    FOR_LOOKUPS, IN_EVERY_FUNCTION, IN_EVERY_URL, KUBECONFIG_DIGEST, KUBECONFIG_SECRET, Parameters,
    value,
};
use crate::stack::Stack;
use crate::target::DeployTarget;

/// Both sides have every parameter that the template declares.
pub struct Changes {
    pub before: Parameters,
    pub after: Parameters,
}

impl Changes {
    /// What is deployed, and the template's defaults for the rest, but with no function added.
    pub fn none(declared: &Declarations, deployed: Option<&Stack>) -> Self {
        let mut before = declared.defaults();
        for hook in webhooks::ALL {
            before.insert(parameters::enabled(hook), "false".into());
        }
        for (name, value) in &mut before {
            if let Some(deployed) = deployed.and_then(|stack| stack.parameters.get(name)) {
                value.clone_from(deployed);
            }
        }
        Self {
            after: before.clone(),
            before,
        }
    }

    pub fn tie_to_cluster(&mut self, target: &DeployTarget) -> Result<()> {
        target.ensure_same_cluster(value(&self.after, CLUSTER_ID))?;
        self.after
            .insert(CLUSTER_ID.into(), target.cluster_id.clone());
        Ok(())
    }

    /// Settings stay in their parameter for as long as they fit, so that plain `sam deploy` keeps
    /// them. Returns whether the function needs a bundle instead.
    pub fn install(&mut self, hook: &Hook, settings: &SettingsFile, are_new: bool) -> bool {
        let name = parameters::settings(hook);
        self.after.insert(parameters::enabled(hook), "true".into());
        if are_new || value(&self.after, &name) == BUNDLED {
            let json = parameters::inert_json(&settings.slice(hook).to_string());
            self.after.insert(name.clone(), json);
        }
        if !hook.takes_policies && parameters::fits_environment(hook, &self.after) {
            return false;
        }
        self.after.insert(name, BUNDLED.into());
        true
    }

    pub fn use_own_kubeconfig(&mut self, kubeconfig: &str) -> Result<()> {
        ensure!(
            matches!(value(&self.after, KUBECONFIG_SECRET), "" | "create"),
            "--lookup-kubeconfig fills the stack's own secret, and {KUBECONFIG_SECRET} names another"
        );
        self.after.insert(KUBECONFIG_SECRET.into(), "create".into());
        // A new version, or the probe could be answered by an instance that holds the old one.
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(kubeconfig)[..9]);
        self.after.insert(KUBECONFIG_DIGEST.into(), digest);
        Ok(())
    }

    /// New code for one architecture beside old code for another would be an outage.
    pub fn ensure_only_changing(&self, chosen: &[&Hook]) -> Result<()> {
        let is_chosen = |hook: &Hook| chosen.contains(&hook);
        let is_other = |hook: &&Hook| self.was_installed(hook) && !is_chosen(hook);
        for other in webhooks::ALL.iter().filter(is_other) {
            let changes_it = |name: &str| {
                IN_EVERY_URL.contains(&name)
                    || IN_EVERY_FUNCTION.contains(&name)
                    || parameters::reads_cluster(other, &self.before) && FOR_LOOKUPS.contains(&name)
                    || parameters::is_background(other)
                        && parameters::FOR_BACKGROUND.contains(&name)
            };
            if let Some((name, _)) = self.changed().find(|(name, _)| changes_it(name)) {
                let function = other.function();
                bail!("a new {name} changes {function} too: add --webhook {function}");
            }
        }
        Ok(())
    }

    /// The readers' role and kubeconfig are never lent to the function that writes.
    pub fn ensure_background_access(&self) -> Result<()> {
        let is_set = |name| !value(&self.after, name).is_empty();
        let has_role = is_set(EKS_CLUSTER) && (is_set(BACKGROUND_ROLE) || !is_set(EKS_ROLE));
        ensure!(
            has_role || is_set(BACKGROUND_SECRET),
            "policy-background writes to the cluster, with credentials of its own: pass --parameter {}, \
             or --parameter {BACKGROUND_SECRET}=ARN",
            if is_set(EKS_CLUSTER) {
                format!("{BACKGROUND_ROLE}=ARN")
            } else {
                format!("{EKS_CLUSTER}=NAME")
            }
        );
        Ok(())
    }

    pub fn changed(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.after.iter())
            .map(|(name, after)| (name.as_str(), after.as_str()))
            .filter(|(name, after)| value(&self.before, name) != *after)
    }

    /// Whether this parameter changes.
    pub fn has(&self, name: &str) -> bool {
        value(&self.before, name) != value(&self.after, name)
    }

    pub fn move_every_url(&self) -> bool {
        self.changed().any(|(name, _)| IN_EVERY_URL.contains(&name))
    }

    pub fn was_installed(&self, hook: &Hook) -> bool {
        value(&self.before, &parameters::enabled(hook)) == "true"
    }
}
