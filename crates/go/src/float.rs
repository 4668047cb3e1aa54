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
