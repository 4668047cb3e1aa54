//! Writes a time by a layout.

use jiff::Zoned;

use super::layout::next_element;

/// `Time.Format`.
pub fn format(time: &Zoned, mut layout: &str) -> String {
    let mut text = String::new();
    while !layout.is_empty() {
        let (literal, element);
        (literal, element, layout) = next_element(layout);
        text += literal;
        text += &written(time, element);
    }
    text
}

fn written(time: &Zoned, element: &str) -> String {
    let directive = match element {
        "January" => "%B",
        "Jan" => "%b",
        "Monday" => "%A",
        "Mon" => "%a",
        "MST" => "%Z",
        "2006" => "%Y",
        "06" => "%y",
        "01" => "%m",
        "1" => "%-m",
        "02" => "%d",
        "2" => "%-d",
        "_2" => "%e",
        "002" => "%j",
        "__2" => "%_j",
        "15" => "%H",
        "03" => "%I",
        "3" => "%-I",
        "04" => "%M",
        "4" => "%-M",
        "05" => "%S",
        "5" => "%-S",
        "PM" => "%p",
        "pm" => "%P",
        _ if element.starts_with('Z') && time.offset().is_zero() => "Z",
        _ if element.starts_with(['Z', '-']) => {
            let offset = time.strftime("%::z").to_string();
            let separator = if element.contains(':') { ":" } else { "" };
            return offset.replace(':', separator)[..element.len()].to_owned();
        }
        _ if element.starts_with(['.', ',']) => {
            let digits = format!("{}{:09}", &element[..1], time.subsec_nanosecond());
            let fraction = &digits[..element.len().min(digits.len())];
            return match element.ends_with('9') {
                true => fraction
                    .trim_end_matches('0')
                    .trim_end_matches(['.', ','])
                    .to_owned(),
                false => fraction.to_owned(),
            };
        }
        _ => "",
    };
    time.strftime(directive).to_string()
}
