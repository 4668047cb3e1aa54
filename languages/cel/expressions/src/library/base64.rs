//! The encoders extension.

use base64::Engine;
use base64::engine::DecodePaddingMode::Indifferent;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use crate::Error;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(Indifferent)
        .with_decode_allow_trailing_bits(true),
);

overloads! { |meter|
    "base64.encode" [Bytes(bytes)] => BASE64.encode(bytes);
    "base64.decode" [String(text)] => {
        meter.allocate(text.len())?;
        let bytes = BASE64.decode(text.replace(['\r', '\n'], ""));
        Bytes(bytes.map_err(|_| Error::failed("illegal base64 data"))?.into())
    };
}
