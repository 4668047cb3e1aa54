//! The options that several commands share.

mod cluster;
mod kube_version;
mod output;
mod path_secret;
mod registry;
mod settings;
mod target;
mod user;
mod webhooks;

pub use self::cluster::ClusterArgs;
pub use self::kube_version::KubeVersion;
pub use self::output::Output;
pub use self::path_secret::PathSecretArgs;
pub use self::registry::RegistryArgs;
pub use self::settings::SettingsArgs;
pub use self::target::TargetArgs;
pub use self::user::UserArgs;
pub use self::webhooks::Selection;
