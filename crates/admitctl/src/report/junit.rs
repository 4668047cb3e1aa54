//! JUnit XML, for CI systems: a test case per object.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::time::Instant;

use anyhow::{Context, Result};

use super::{Entry, Problem, Totals, Writer, location};
use crate::terminal::{Stdout, printable};

/// The counts come before the cases, so the cases wait in a temporary file.
pub struct Junit {
    cases: BufWriter<File>,
    start: Instant,
    last_case: Instant,
}

impl Junit {
    pub fn new() -> Result<Self> {
        let cases = BufWriter::new(tempfile::tempfile().context("cannot make a temporary file")?);
        let start = Instant::now();
        Ok(Self {
            cases,
            start,
            last_case: start,
        })
    }

    fn case(&mut self, class: &str, name: &str, body: &str) -> Result<()> {
        let (class, name) = (escape(class), escape(name));
        let time = std::mem::replace(&mut self.last_case, Instant::now())
            .elapsed()
            .as_secs_f64();
        Ok(writeln!(
            self.cases,
            r#"    <testcase classname="{class}" name="{name}" time="{time:.3}">{body}</testcase>"#
        )?)
    }
}

impl Writer for Junit {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let message = escape(&entry.messages.join("; "));
        let mut body = match entry.allowed {
            Some(true) => String::new(),
            Some(false) => {
                let details = lines(entry.findings.iter().map(|finding| {
                    format!("{}{finding}", location(entry.file.as_deref(), finding.line))
                }));
                format!(r#"<failure message="{message}">{details}</failure>"#)
            }
            None => format!(r#"<skipped message="{message}"/>"#),
        };
        let changes = (entry.changes.iter()).map(|change| format!("would change: {change}"));
        let diagnostics = lines(entry.warnings.iter().cloned().chain(changes));
        if !diagnostics.is_empty() {
            body += &format!("<system-out>{diagnostics}</system-out>");
        }
        let class = entry
            .file
            .as_deref()
            .or(entry.namespace.as_deref())
            .unwrap_or("cluster");
        self.case(class, &entry.to_string(), &body)
    }

    fn finish(&mut self, problems: &[Problem], totals: &Totals) -> Result<()> {
        for problem in problems {
            let body = format!(r#"<error message="{}"/>"#, escape(&problem.to_string()));
            self.case(
                problem.file.as_deref().unwrap_or("cluster"),
                "can be read",
                &body,
            )?;
        }
        let counts = format!(
            r#"name="admitctl" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
            totals.objects() + totals.errors,
            totals.denied,
            totals.errors,
            totals.not_checked,
            self.start.elapsed().as_secs_f64(),
        );
        writeln!(Stdout, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(Stdout, "<testsuites {counts}>\n  <testsuite {counts}>")?;
        self.cases.rewind()?;
        io::copy(self.cases.get_mut(), &mut Stdout)?;
        Ok(writeln!(Stdout, "  </testsuite>\n</testsuites>")?)
    }
}

fn lines(texts: impl Iterator<Item = String>) -> String {
    texts
        .map(|text| escape(&text))
        .collect::<Vec<_>>()
        .join("\n")
}

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
