//! For scripts: `{"results": [...], "errors": [...], "summary": {...}}`.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::{Entry, Problem, Totals, Writer};
use crate::terminal::{Stdout, to_json};

const OPENING: &str = r#"{"results": "#;

#[derive(Default)]
pub struct Json(Array);

impl Writer for Json {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        self.0.push(OPENING, entry)
    }

    fn finish(&mut self, problems: &[Problem], totals: &Totals) -> Result<()> {
        let (problems, totals) = (to_json(&problems)?, to_json(totals)?);
        let closing = format!(",\n\"errors\": {problems},\n\"summary\": {totals}}}");
        self.0.close(OPENING, &closing)
    }
}

/// An array inside a larger document, written an item a line. Nothing is written until there is
/// something to say, so a command that fails at its start leaves no half of a document.
#[derive(Default)]
pub struct Array {
    is_open: bool,
}

impl Array {
    pub fn push(&mut self, opening: &str, item: &impl Serialize) -> Result<()> {
        let item = to_json(item)?;
        if std::mem::replace(&mut self.is_open, true) {
            write!(Stdout, ",\n{item}")?;
        } else {
            write!(Stdout, "{opening}[\n{item}")?;
        }
        Ok(())
    }

    pub fn close(&self, opening: &str, closing: &str) -> Result<()> {
        if !self.is_open {
            write!(Stdout, "{opening}[")?;
        }
        Ok(writeln!(Stdout, "\n]{closing}")?)
    }
}
