//! The CLI reference, made from `--help`.

use clap::Command;

pub fn markdown(mut root: Command) -> String {
    let mut page = "# admitctl reference\n\n\
        The `--help` of every command. [admitctl.md](admitctl.md) explains them.\n\n\
        <!-- Generated: cargo run -- reference > docs/reference/cli.md -->\n"
        .to_owned();
    root = root.disable_help_subcommand(true);
    root.build();
    page += &section(&mut root);
    for command in root
        .get_subcommands_mut()
        .filter(|command| !command.is_hide_set())
    {
        page += &section(command);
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
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn the_committed_reference_is_current() {
        let committed = std::fs::read_to_string("../../docs/reference/cli.md").unwrap();
        assert!(
            committed == markdown(Cli::command()),
            "run: cargo run -- reference > docs/reference/cli.md"
        );
    }

    #[test]
    fn every_command_has_examples() {
        for command in Cli::command()
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
        {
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
