//! `--registry`

#[derive(clap::Args)]
pub struct RegistryArgs {
    /// Let policies reach image registries. Without it, a rule that needs one is not checked
    #[arg(long = "registry")]
    pub is_allowed: bool,
}
