//! `--webhook`

use admission_compiler::webhooks::{self, Hook};
use clap::builder::PossibleValuesParser;

#[derive(clap::Args)]
pub struct Selection {
    /// Only this webhook. Repeatable
    #[arg(long = "webhook", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(webhooks::functions()))]
    names: Vec<String>,
}

impl Selection {
    pub fn named(&self) -> Vec<&'static Hook> {
        self.names
            .iter()
            .filter_map(|name| webhooks::named(name))
            .collect()
    }

    /// Those named or else all, installed or not.
    pub fn hooks(&self) -> Vec<&'static Hook> {
        webhooks::chosen(&self.named())
    }
}
