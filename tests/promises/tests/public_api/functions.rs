//! The five functions' libraries.

use std::fmt::Debug;
use std::path::Path;

use admission::Webhook;
use nodemaintenance_validate::{NodeMaintenanceValidate, Snapshot};

macro_rules! webhook {
    ($function:ident :: $webhook:ident) => {
        let _: fn($function::Settings) -> $function::$webhook = $function::$webhook::new;
        implements!($function::$webhook: Debug + Webhook<Settings = $function::Settings>);
        implements!($function::Settings: Debug + Default);
    };
}

fn workloads() {
    webhook!(deployment_mutate::DeploymentMutate);
    webhook!(deployment_validate::DeploymentValidate);
    webhook!(neoset_mutate::NeoSetMutate);
    webhook!(neoset_validate::NeoSetValidate);
}

fn node_maintenance() {
    use nodemaintenance_validate::Settings;
    type Validate = NodeMaintenanceValidate;
    let _: fn(Settings) -> Validate = Validate::from_env;
    let _: fn(Settings, Option<&Path>, Option<&str>) -> Validate = Validate::from_kubeconfig;
    let _: fn(Settings, Snapshot) -> Validate = Validate::from_snapshot;
    let _: fn(&str) -> Result<Snapshot, serde_json::Error> = Snapshot::from_json;
    implements!(Validate: Webhook<Settings = Settings>);
    implements!(Settings: Debug + Default);
    implements!(Snapshot: Clone + Debug + Default);
}
