//! A part of a bundle that is decoded only if it is used.

use std::sync::OnceLock;

use admission_value::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize, Serialize)]
#[serde(transparent, bound = "")]
pub struct Lazy<T> {
    json: Box<RawValue>,
    #[serde(skip)]
    decoded: OnceLock<T>,
}

impl<T: Serialize + DeserializeOwned> Lazy<T> {
    /// Fails if a function could not decode `value`, which happens when it is nested too deeply.
    #[cfg(feature = "compile")]
    pub fn new(value: T) -> serde_json::Result<Self> {
        let json = serde_json::value::to_raw_value(&value)?;
        serde_json::from_str::<T>(json.get())?;
        let decoded = OnceLock::from(value);
        Ok(Self { json, decoded })
    }

    /// A failure is not kept, since the review that met it may only have run out of memory.
    pub fn get(&self) -> Result<&T> {
        if let Some(decoded) = self.decoded.get() {
            return Ok(decoded);
        }
        let decoded = serde_json::from_str(self.json.get()).map_err(|error| {
            Error::failed(format!("it cannot be read from the bundle: {error}"))
        })?;
        Ok(self.decoded.get_or_init(|| decoded))
    }
}
