//! For people. An object with nothing to say about it takes no line.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use console::Style;

use super::{About, Entry, Writer, location};
use crate::terminal::printable;

pub struct Text<W> {
    out: W,
    style: Style,
    /// The descriptions that have been shown. Each is long, and once is enough.
    described: HashSet<String>,
}

impl<W: Write> Text<W> {
    pub fn new(out: W, style: Style) -> Self {
        let described = HashSet::new();
        Self {
            out,
            style,
            described,
        }
    }

    /// Such as `app.yaml:12: denied: Pod shop/web: MESSAGE`.
    fn line(&self, entry: &Entry, line: Option<usize>, label: &str, message: &str) -> String {
        let label = match label {
            "denied" => self.style.clone().bold().red().apply_to(label),
            _ => self.style.clone().bold().yellow().apply_to(label),
        };
        let (place, object) = (location(entry.file.as_deref(), line), entry.to_string());
        let [place, object, message] = [&place, &object, message].map(printable);
        format!("{place}{label}: {object}: {message}\n")
    }
}

impl<W: Write> Writer for Text<W> {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let mut text = String::new();
        for finding in &entry.findings {
            let label = if finding.denies { "denied" } else { "warning" };
            text += &self.line(entry, finding.line, label, &finding.message);
            let (topic, place) = match &finding.policy {
                Some(it) => ("policy:", format!("{} ({})", it.full_name, it.origin)),
                None => ("field:", finding.field.clone()),
            };
            let (place, fix, width) = (printable(&place), printable(&finding.fix), topic.len());
            text += &format!("  {topic} {place}\n");
            if let Some(About { title, description }) = finding.policy.as_ref().map(|it| &it.about)
            {
                let description = description
                    .as_ref()
                    .filter(|it| self.described.insert((*it).clone()));
                for (label, value) in [("title:", title.as_ref()), ("about:", description)] {
                    text.extend(value.map(|it| format!("  {label:width$} {}\n", printable(it))));
                }
            }
            text += &format!("  {:width$} {fix}\n", "fix:");
        }
        for warning in entry.other_warnings() {
            text += &self.line(entry, entry.line, "warning", warning);
        }
        for reason in entry.messages.iter().filter(|_| entry.allowed.is_none()) {
            text += &self.line(entry, entry.line, "not checked", reason);
        }
        for change in &entry.changes {
            text += &self.line(entry, entry.line, "would change", &change.to_string());
        }
        Ok(self.out.write_all(text.as_bytes())?)
    }
}
