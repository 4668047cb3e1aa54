//! `--webhook`

use admission_catalog::webhooks::{ALL, Hook, functions};
use clap::builder::PossibleValuesParser;

#[derive(clap::Args)]
pub struct Selection {
    /// Only this webhook. Repeatable
    #[arg(long = "webhook", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(functions()))]
    names: Vec<String>,
}

impl Selection {
    pub fn hooks(&self) -> Vec<&'static Hook> {
        let is_named = |hook: &&Hook| self.names.iter().any(|name| name == hook.function());
        ALL.iter()
            .filter(|hook| self.is_everything() || is_named(hook))
            .collect()
    }

    /// Whether no webhook was named.
    pub fn is_everything(&self) -> bool {
        self.names.is_empty()
    }
}
