//! The CLI reference, made from `--help`.

use admitctl::Cli;
use clap::{Command, CommandFactory};

pub fn markdown() -> String {
    let mut page = "# admitctl reference\n\n\
        The `--help` of every command. [admitctl.md](admitctl.md) explains them.\n\n\
        <!-- Generated: make generated -->\n"
        .to_owned();
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    page += &section(&mut root);
    for command in root.get_subcommands_mut() {
        page += &section(command);
        page.extend(command.get_subcommands_mut().map(section));
    }
    page
}

fn section(command: &mut Command) -> String {
    let help = command.render_help().to_string();
    let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
    let name = command.get_bin_name().unwrap_or(command.get_name());
    format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples() {
        for command in Cli::command().get_subcommands() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                help.contains("Examples:"),
                "{} has no examples",
                command.get_name()
            );
        }
    }
}
