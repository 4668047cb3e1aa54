//! Data goes to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

pub use admission::printable;
use admission::printable_json;
use admission_install::doctor::{Check, Level};
use admission_install::path_secret::redact;
use indicatif::{ProgressBar, ProgressStyle};

/// Standard output that outlives its reader: after `| head`, the command still runs to its end,
/// so that its exit code is the verdict and no change to a cluster is left half made.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
        other => other,
    }
}

/// Writes a line of data, as it is. Users' text in it must be [`printable`].
pub fn print(data: impl Display) -> io::Result<()> {
    writeln!(Stdout, "{data}")
}

/// Writes columns. It makes the cells [`printable`].
pub fn print_table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows = [heading.map(str::to_owned)].into_iter().chain(rows);
    let rows = Vec::from_iter(rows.map(|row| row.map(|it| printable(&it).into_owned())));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or_default()
    });
    rows.iter().try_for_each(|row| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        print(Vec::from_iter(cells).join("  ").trim_end())
    })
}

/// Writes what `doctor` or `migrate verify` has looked at.
pub fn print_check(check: &Check) -> io::Result<()> {
    let level = match check.level {
        Level::Ok => console::style("ok  ").green(),
        Level::Warn => console::style("warn").yellow(),
        Level::Fail => console::style("FAIL").red().bold(),
    };
    let (topic, text) = (check.topic, redact(&check.text));
    print(format_args!("  {level}  {topic:12}  {}", printable(&text)))?;
    match &check.fix {
        Some(fix) => print(format_args!("{:22}fix: {}", "", printable(fix))),
        None => Ok(()),
    }
}

/// Writes a line of JSON.
pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(to_json(value)?)
}

/// JSON that is safe to show, and holds the same values.
pub fn to_json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(printable_json(&serde_json::to_string(value)?).into_owned())
}

/// Writes one document of a YAML stream.
pub fn print_yaml(document: &impl serde::Serialize) -> anyhow::Result<()> {
    // A folded URL or expression is hard to search for.
    write_yaml("---\n", document, false)
}

/// The same, after a comment, and with long text in blocks.
pub fn print_yaml_for_people(
    comment: &str,
    document: &impl serde::Serialize,
) -> anyhow::Result<()> {
    write_yaml(&format!("---\n# {}\n", printable(comment)), document, true)
}

fn write_yaml(
    start: &str,
    document: &impl serde::Serialize,
    has_blocks: bool,
) -> anyhow::Result<()> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = has_blocks;
    let yaml = serde_saphyr::to_string_with_options(document, options)?;
    if yaml.split('\n').all(|line| printable(line) == line) {
        return Ok(write!(Stdout, "{start}{yaml}")?);
    }
    // JSON is YAML too, and can escape any character without changing a value.
    Ok(writeln!(Stdout, "{start}{}", to_json(document)?)?)
}

/// Writes progress or other news.
pub fn note(text: impl Display) {
    diagnostic("", text);
}

pub fn warn(text: impl Display) {
    diagnostic(console::style("warning: ").yellow().for_stderr(), text);
}

pub fn error(text: impl Display) {
    diagnostic(console::style("error: ").red().for_stderr(), text);
}

fn diagnostic(label: impl Display, text: impl Display) {
    let text = text.to_string();
    // Indented, so that a line break in someone's data cannot pass for a line of ours.
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{label}{}", lines.join("\n  "));
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// A bar on standard error, drawn only when that is a terminal.
pub fn progress_bar(label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}")
        .expect("the template is constant");
    ProgressBar::new(0)
        .with_style(style)
        .with_prefix(label.to_owned())
}
