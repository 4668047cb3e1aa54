//! CEL as text, for the match conditions of webhook entries and native policies.

/// The API server takes 100,000 characters, and this leaves room for a negation.
pub const LONGEST_CONDITION: usize = 99_000;

/// In parentheses, which a comment at its end must not swallow.
pub fn enclosed(text: &str) -> String {
    let ending = if text.contains("//") { "\n" } else { "" };
    format!("({}{ending})", text.trim_end())
}

/// `operator` is `&&` or `||`.
pub fn joined(terms: &[String], operator: &str) -> String {
    match terms {
        [] => (operator == "&&").to_string(),
        _ => Vec::from_iter(terms.iter().map(|it| enclosed(it))).join(&format!(" {operator} ")),
    }
}
