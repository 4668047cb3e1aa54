//! The secret at the end of each webhook's URL.

use admission_cluster::read_secret;
use admission_compiler::webhooks;
use anyhow::{Context, Result, ensure};

/// The current version of the secret.
pub async fn read(arn: &str) -> Result<String> {
    let secret = read_secret(arn)
        .await
        .with_context(|| format!("cannot read the path secret {arn}"))?;
    let secret = secret.trim();
    ensure!(
        !secret.is_empty() && secret.chars().all(is_url_safe),
        "the path secret {arn} must be text of letters, digits, - and _"
    );
    Ok(secret.to_owned())
}

/// Hides what follows a webhook's path. The API server quotes the whole URL when a call fails.
pub fn redact(text: &str) -> String {
    webhooks::ALL.iter().fold(text.to_owned(), |text, hook| {
        let path = format!("{}/", hook.spec.path);
        let mut pieces = text.split(&path);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |done, piece| {
            format!(
                "{done}{path}***{}",
                piece.trim_start_matches(|it| is_url_safe(it) || it == '/')
            )
        })
    })
}

fn is_url_safe(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.~".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_the_secret_behind_an_entry_id() {
        assert_eq!(
            redact("/validate-policies/route-0/s3cret?timeout"),
            "/validate-policies/***?timeout"
        );
    }

    #[test]
    fn hides_the_secret_and_nothing_else() {
        assert_eq!(
            redact(r#"Post "https://h/validate/s3-cr_t?timeout=10s", https://h/mutate?x"#),
            r#"Post "https://h/validate/***?timeout=10s", https://h/mutate?x"#
        );
    }
}
