//! `encoding/base64`'s standard encoding.

use admission_value::{Error, Result};
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::general_purpose::{GeneralPurpose, PAD};

const ENGINE: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// With padding.
pub fn encode(bytes: &[u8]) -> String {
    ENGINE.encode(bytes)
}

/// Padding is required, and line breaks are skipped.
pub fn decode(text: &str) -> Result<Vec<u8>> {
    ENGINE.decode(text.replace(['\r', '\n'], "")).map_err(|_| {
        let place = place_of_error(text);
        Error::failed(format!("illegal base64 data at input byte {place}"))
    })
}

/// The byte that Go blames in text that cannot be decoded.
fn place_of_error(text: &str) -> usize {
    let bytes = text.bytes().enumerate();
    let mut bytes = bytes.filter(|(_, it)| !b"\r\n".contains(it)).peekable();
    let is_digit = |(_, it): &(usize, u8)| it.is_ascii_alphanumeric() || b"+/".contains(it);
    let in_last_group = std::iter::from_fn(|| bytes.next_if(is_digit)).count() % 4;
    match (in_last_group, bytes.next(), bytes.next()) {
        (_, None, _) => text.len() - in_last_group,
        (2, Some((_, b'=')), Some((_, b'='))) => bytes.next().map_or(text.len(), |it| it.0),
        (2, Some((_, b'=')), Some((next, _))) => next - 1,
        (2 | 3, Some((_, b'=')), next) => next.map_or(text.len(), |it| it.0),
        (_, Some((place, _)), _) => place,
    }
}
