//! Writes the per-function parts of `template.yaml`.

use std::fs;

use admission_aws::logical_id;
use admission_compiler::webhooks::{self, Hook};
use anyhow::{Context, Result};
use minijinja::{Environment, context};

const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../template.yaml");
const BLOCKS: &str = include_str!("../../../infra/aws/function.yaml.jinja");

fn main() -> Result<()> {
    Ok(fs::write(
        TEMPLATE,
        regenerated(&fs::read_to_string(TEMPLATE)?)?,
    )?)
}

fn regenerated(template: &str) -> Result<String> {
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
    let variables = context! {
        id => logical_id(hook),
        name => hook.function(),
        path => hook.registration.path,
        timeout => hook.registration.timeout_seconds,
        reads_cluster => hook.needs_cluster(),
        takes_policies => hook.takes_policies,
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

#[test]
fn the_committed_template_is_current() {
    let committed = fs::read_to_string(TEMPLATE).unwrap();
    assert!(
        regenerated(&committed).unwrap() == committed,
        "run `make generated`"
    );
    let stale = committed.replace("CodeUri: functions/", "CodeUri: elsewhere/");
    assert!(stale != committed && regenerated(&stale).unwrap() == committed);
}
