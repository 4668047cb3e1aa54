//! Floats as Go writes them.

/// As `%g` and `%v` write it.
pub fn general(number: f64) -> String {
    match number.abs() {
        f64::INFINITY => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
        0.0 | 1e-4..1e6 => number.to_string(),
        _ => with_go_exponent(&format!("{number:e}")),
    }
}

/// Go gives an exponent a sign, and at least two digits.
pub fn with_go_exponent(number: &str) -> String {
    let parts = number.split_once('e');
    let parts = parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    parts.map_or_else(
        || number.to_owned(),
        |(digits, power)| format!("{digits}e{power:+03}"),
    )
}

/// As `encoding/json` writes it. JSON has no infinity and no NaN.
pub fn json(number: f64) -> Option<String> {
    number.is_finite().then(|| match number.abs() {
        0.0 | 1e-6..1e21 => number.to_string(),
        ..1.0 => format!("{number:e}"),
        _ => with_go_exponent(&format!("{number:e}")),
    })
}

/// As `strconv.ParseFloat` reads a decimal number. One that is too large for a float is refused.
pub fn parse(text: &str) -> Option<f64> {
    let is_digit = |it: char| it.is_ascii_digit();
    let is_between_digits =
        |(place, _)| text[..place].ends_with(is_digit) && text[place + 1..].starts_with(is_digit);
    let number: f64 = text.replace('_', "").parse().ok()?;
    let has_overflowed = number.is_infinite() && text.contains(is_digit);
    (text.match_indices('_').all(is_between_digits) && !has_overflowed).then_some(number)
}
