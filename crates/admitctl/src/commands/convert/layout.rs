//! Breaks a native policy's long expressions into lines. It changes only the spaces between tokens.

use std::ops::Range;

use admission::cel::LONGEST_CONDITION;

const WIDTH: usize = 92;
/// Where a line may break, from the loosest bond to the tightest.
const BREAKS: [&[&str]; 5] = [&[", "], &[" ? ", " : "], &[" || "], &[" && "], &[" + "]];

/// An expression that its author has laid out, or that has comments or raw strings, stays as it is.
pub fn laid_out(expression: &str) -> String {
    let mut lines = Vec::new();
    match without_strings(expression) {
        Some(masked) => Text {
            text: expression,
            masked: &masked,
        }
        .lay_out("", 0..expression.len(), 0, &mut lines),
        None => return expression.to_owned(),
    }
    let text = lines.join("\n");
    if text.len() <= LONGEST_CONDITION {
        text
    } else {
        expression.to_owned()
    }
}

/// The expression, with `_` for each byte within quotes.
fn without_strings(expression: &str) -> Option<Vec<u8>> {
    let mut masked = expression.as_bytes().to_vec();
    let (mut quote, mut is_escaped) = (None, false);
    for (place, byte) in expression.bytes().enumerate() {
        let rest = &expression.as_bytes()[place..];
        match (quote, byte) {
            (_, b'\n') => return None,
            (None, b'"' | b'\'') if rest.starts_with(&[byte; 3]) => return None,
            (None, b'"' | b'\'') if masked[..place].last().is_some_and(u8::is_ascii_alphabetic) => {
                return None;
            }
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, _) if rest.starts_with(b"//") => return None,
            (None, _) => {}
            (Some(opening), _) if byte == opening && !is_escaped => quote = None,
            (Some(_), _) => {
                is_escaped = byte == b'\\' && !is_escaped;
                masked[place] = b'_';
            }
        }
    }
    Some(masked)
}

struct Text<'t> {
    text: &'t str,
    masked: &'t [u8],
}

impl Text<'_> {
    /// Adds the lines for a `part` of the text, the first of which begins with `lead`.
    fn lay_out(&self, lead: &str, part: Range<usize>, indent: usize, lines: &mut Vec<String>) {
        let line = |range: Range<usize>| format!("{:indent$}{lead}{}", "", self.text[range].trim());
        if indent + lead.len() + part.len() <= WIDTH {
            return lines.push(line(part));
        }
        let (outside, brackets) = self.structure(part.clone());
        for operators in BREAKS {
            let operator_at = |place: &usize| {
                let found = operators
                    .iter()
                    .find(|it| self.masked[*place..part.end].starts_with(it.as_bytes()));
                Some((*place, *found?))
            };
            let breaks = Vec::from_iter(outside.iter().filter_map(operator_at));
            if !breaks.is_empty() {
                return self.break_at(lead, part, &breaks, indent, lines);
            }
        }
        let Some(inside) = brackets
            .into_iter()
            .max_by_key(ExactSizeIterator::len)
            .filter(|it| it.len() > WIDTH / 4)
        else {
            return lines.push(line(part));
        };
        // A loop's variable stays beside the loop's name.
        let name = self.masked[inside.clone()]
            .iter()
            .take_while(|it| it.is_ascii_alphanumeric())
            .count();
        let has_variable = self.masked[inside.start + name..].starts_with(b", ")
            && self.masked[inside.start - 1] == b'(';
        let body = if has_variable {
            inside.start + name + 2
        } else {
            inside.start
        };
        lines.push(line(part.start..body));
        self.lay_out("", body..inside.end, indent + 2, lines);
        lines.push(format!(
            "{:indent$}{}",
            "",
            &self.text[inside.end..part.end]
        ));
    }

    /// An operator begins a line, and a comma ends one. Items share a line while they fit.
    fn break_at(
        &self,
        lead: &str,
        part: Range<usize>,
        breaks: &[(usize, &str)],
        indent: usize,
        lines: &mut Vec<String>,
    ) {
        let inner = if lead.is_empty() { indent } else { indent + 2 };
        let (mut start, mut lead, mut own_indent) = (part.start, lead, indent);
        for (place, &(end, operator)) in breaks.iter().enumerate() {
            let next_end = breaks.get(place + 1).map_or(part.end, |it| it.0);
            if operator == ", " && own_indent + next_end - start < WIDTH {
                continue;
            }
            self.lay_out(lead, start..end, own_indent, lines);
            (start, lead, own_indent) = (end + operator.len(), operator.trim_start(), inner);
            if let (", ", Some(last)) = (operator, lines.last_mut()) {
                last.push(',');
                lead = "";
            }
        }
        self.lay_out(lead, start..part.end, own_indent, lines);
    }

    /// The places in `part` that are within no brackets, and what each outermost pair holds.
    fn structure(&self, part: Range<usize>) -> (Vec<usize>, Vec<Range<usize>>) {
        let (mut outside, mut brackets, mut openings) = (Vec::new(), Vec::new(), Vec::new());
        for place in part {
            match self.masked[place] {
                b'(' | b'[' | b'{' => openings.push(place + 1),
                b')' | b']' | b'}' => brackets.extend(
                    openings
                        .pop()
                        .filter(|_| openings.is_empty())
                        .map(|it| it..place),
                ),
                _ => outside.extend(openings.is_empty().then_some(place)),
            }
        }
        (outside, brackets)
    }
}

#[cfg(test)]
mod tests {
    use super::laid_out;

    #[test]
    fn breaks_at_the_loosest_operator_and_then_inside_brackets() {
        let expression = "!has(object.spec.volumes) || object.spec.volumes.all(volume, \
            !has(volume.hostPath) || volume.hostPath.path.startsWith('/var/lib/a || b, \\'c\\'/'))";
        let expected = "\
!has(object.spec.volumes)
|| object.spec.volumes.all(volume,
  !has(volume.hostPath) || volume.hostPath.path.startsWith('/var/lib/a || b, \\'c\\'/')
)";
        assert_eq!(laid_out(expression), expected);
    }

    #[test]
    fn leaves_alone_what_it_could_misread() {
        let long = "object.a == 1 && ".repeat(10);
        for ending in [
            "r'\\' == 'a && b'",
            "true // a && b",
            "'''a' && 'b''' == ''",
            "\ntrue",
        ] {
            let expression = format!("{long}{ending}");
            assert_eq!(laid_out(&expression), expression);
        }
    }
}
