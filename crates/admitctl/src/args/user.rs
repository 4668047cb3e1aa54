//! `--as` and `--as-group`

use admission_compiler::review::User;

#[derive(clap::Args)]
pub struct UserArgs {
    /// Evaluate as this user, for exemptions by user or service account
    #[arg(long = "as", value_name = "USER")]
    username: Option<String>,

    /// Evaluate as a member of this group. Repeatable
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,
}

impl UserArgs {
    pub fn authenticated(self) -> User {
        let Self { username, groups } = self;
        User {
            username: username.unwrap_or_default(),
            groups,
        }
        .authenticated()
    }
}
