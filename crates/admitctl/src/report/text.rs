//! For people. An object with nothing to say about it takes no line.

use std::io::{self, Write};

use anyhow::Result;
use console::Style;

use super::{Entry, Writer, location};
use crate::terminal::{Stdout, printable};

pub struct Text {
    out: Box<dyn Write>,
    style: Style,
}

impl Text {
    pub fn on_stdout() -> Self {
        Self {
            out: Box::new(Stdout),
            style: Style::new().bold(),
        }
    }

    pub fn on_stderr() -> Self {
        Self {
            out: Box::new(io::stderr()),
            style: Style::new().bold().for_stderr(),
        }
    }

    fn heading(&self, entry: &Entry, line: Option<usize>, label: &str) -> String {
        let style = self.style.clone();
        let style = if label == "denied" {
            style.red()
        } else {
            style.yellow()
        };
        let place = location(entry.file.as_deref(), line);
        format!(
            "{}{}: {}",
            printable(&place),
            style.apply_to(label),
            printable(&entry.to_string())
        )
    }
}

impl Writer for Text {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let mut text = String::new();
        for finding in &entry.findings {
            let label = if finding.denies { "denied" } else { "warning" };
            let (topic, place) = match &finding.policy {
                Some(origin) => (
                    "policy:",
                    format!("{} ({}:{})", finding.rule, origin.file, origin.line),
                ),
                None => ("field:", finding.field.clone()),
            };
            let (heading, width) = (self.heading(entry, finding.line, label), topic.len());
            let [message, place, fix] =
                [&finding.message, &place, &finding.fix].map(|it| printable(it));
            text += &format!(
                "{heading}: {message}\n  {topic} {place}\n  {:width$} {fix}\n",
                "fix:"
            );
        }
        let reasons = entry.messages.iter().filter(|_| entry.allowed.is_none());
        let diagnostics = (entry.other_warnings().map(|warning| ("warning", warning)))
            .chain(reasons.map(|reason| ("not checked", reason)));
        for (label, diagnostic) in diagnostics {
            text += &format!(
                "{}: {}\n",
                self.heading(entry, entry.line, label),
                printable(diagnostic)
            );
        }
        for change in &entry.changes {
            text += &format!(
                "{}: {}\n",
                self.heading(entry, entry.line, "would change"),
                printable(&change.to_string())
            );
        }
        Ok(self.out.write_all(text.as_bytes())?)
    }
}
