//! When an exemption ends.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text::quote;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(super) struct Expiry(pub Timestamp);

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let start_of_day = |_| format!("{text}T00:00:00Z").parse();
        text.parse()
            .or_else(start_of_day)
            .map(Self)
            .map_err(|_: jiff::Error| {
                format!(
                    "expected 2030-01-31 or 2030-01-31T12:00:00Z, found {}",
                    quote(&text)
                )
            })
    }
}
