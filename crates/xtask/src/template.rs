//! Writes the per-function parts of `template.yaml`.

use admission_aws::logical_id;
use admission_compiler::webhooks::{self, Hook, Phase};
use anyhow::{Context, Result};
use minijinja::{Environment, context};

const BLOCKS: &str = include_str!("../../../infra/aws/function.yaml.jinja");

/// `template`, with what stands between each `# begin` and its `# end` written again.
pub fn regenerated(template: &str) -> Result<String> {
    let (mut lines, mut result) = (template.split_inclusive('\n'), String::new());
    while let Some(line) = lines.next() {
        result += line;
        if let Some(block) = line.trim().strip_prefix("# begin ") {
            for hook in webhooks::ALL {
                result += &render(block, hook)?;
            }
            let end = format!("# end {block}");
            result += lines
                .find(|line| line.trim() == end)
                .with_context(|| format!("no `{end}`"))?;
        }
    }
    Ok(result)
}

fn render(block: &str, hook: &Hook) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    let is_background = webhooks::phase_of(hook) == Some(Phase::Background);
    let variables = context! {
        id => logical_id(hook),
        name => hook.function(),
        path => hook.spec.path,
        timeout => hook.spec.timeout_seconds,
        reads_cluster => hook.needs_cluster(),
        takes_policies => hook.takes_policies,
        may_look_up => hook.takes_policies && !is_background,
        is_background,
    };
    let template = environment.template_from_str(BLOCKS)?;
    let text = template
        .render_captured(variables)?
        .with_state_mut(|state| state.render_block(block))?;
    Ok(text
        .split_inclusive('\n')
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_what_is_in_a_block_and_keeps_the_rest() {
        let text = regenerated("a\n# begin outputs\nstale\n# end outputs\nb\n").unwrap();
        assert!(text.starts_with("a\n# begin outputs\n") && text.ends_with("# end outputs\nb\n"));
        assert!(text.contains("NeosetMutateUrl:") && !text.contains("stale"));
        assert!(regenerated("# begin outputs\n").is_err());
    }
}
