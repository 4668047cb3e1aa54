//! JUnit XML, for CI systems: a test case per object.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::time::Instant;

use anyhow::{Context, Result};
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Entry, Problem, Totals, Writer, location};
use crate::terminal::{Stdout, printable};

/// The counts come before the cases, so the cases wait in a temporary file. The JUnit libraries
/// would hold them all in memory.
pub struct Junit {
    cases: quick_xml::Writer<BufWriter<File>>,
    start: Instant,
    last_case: Instant,
}

/// An element in a test case: its tag, its `message` attribute, and the lines of its text.
struct Detail(&'static str, Option<String>, Vec<String>);

impl Junit {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().context("cannot make a temporary file")?;
        let start = Instant::now();
        Ok(Self {
            cases: quick_xml::Writer::new(BufWriter::new(file)),
            start,
            last_case: start,
        })
    }

    fn case(&mut self, class: &str, name: &str, details: &[Detail]) -> Result<()> {
        let time = seconds_since(std::mem::replace(&mut self.last_case, Instant::now()));
        let attributes = [("classname", class), ("name", name), ("time", &time)];
        write!(self.cases.get_mut(), "\n    ")?;
        let case = self.cases.create_element("testcase");
        case.with_attributes(attributes.map(|(key, value)| (key, printable(value))))
            .write_inner_content(|xml| {
                for Detail(tag, message, lines) in details {
                    let text = Vec::from_iter(lines.iter().map(|it| printable(it))).join("\n");
                    xml.create_element(*tag)
                        .with_attributes(message.iter().map(|it| ("message", printable(it))))
                        .write_text_content(BytesText::new(&text))?;
                }
                Ok(())
            })?;
        Ok(())
    }
}

impl Writer for Junit {
    fn entry(&mut self, entry: &Entry) -> Result<()> {
        let (file, message) = (entry.file.as_deref(), Some(entry.messages.join("; ")));
        let findings = (entry.findings.iter()).map(|it| format!("{}{it}", location(file, it.line)));
        let mut details = match entry.allowed {
            Some(true) => Vec::new(),
            Some(false) => vec![Detail("failure", message, findings.collect())],
            None => vec![Detail("skipped", message, Vec::new())],
        };
        let changes = (entry.changes.iter()).map(|change| format!("would change: {change}"));
        let output = Vec::from_iter(entry.warnings.iter().cloned().chain(changes));
        if !output.is_empty() {
            details.push(Detail("system-out", None, output));
        }
        let class = file.or(entry.namespace.as_deref()).unwrap_or("cluster");
        self.case(class, &entry.to_string(), &details)
    }

    fn finish(&mut self, problems: &[Problem], totals: &Totals) -> Result<()> {
        for problem in problems {
            let error = Detail("error", Some(problem.to_string()), Vec::new());
            let class = problem.file.as_deref().unwrap_or("cluster");
            self.case(class, "can be read", &[error])?;
        }
        let summary = [
            ("name", "admitctl".to_owned()),
            ("tests", (totals.objects() + totals.errors).to_string()),
            ("failures", totals.denied.to_string()),
            ("errors", totals.errors.to_string()),
            ("skipped", totals.not_checked.to_string()),
            ("time", seconds_since(self.start)),
        ];
        let summary = summary.iter().map(|(key, value)| (*key, value.as_str()));
        let cases = self.cases.get_mut();
        cases.rewind()?;
        let mut xml = quick_xml::Writer::new_with_indent(Stdout, ' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.create_element("testsuites")
            .with_attributes(summary.clone())
            .write_inner_content(|xml| {
                xml.create_element("testsuite")
                    .with_attributes(summary)
                    .write_inner_content(|xml| io::copy(cases.get_mut(), xml.get_mut()).map(drop))
                    .map(drop)
            })?;
        Ok(writeln!(Stdout)?)
    }
}

fn seconds_since(start: Instant) -> String {
    format!("{:.3}", start.elapsed().as_secs_f64())
}
