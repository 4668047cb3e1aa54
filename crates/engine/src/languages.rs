//! The policy languages. A new one is a folder in `languages`, named in this crate's Cargo.toml
//! and in the list below.

use admission_policy::Decoder;

macro_rules! languages {
    ($($language:path),* $(,)?) => {
        /// How a function reads each language's programs.
        pub const DECODERS: &[Decoder] = &[$(<$language>::DECODER),*];

        /// How admitctl loads each language's kinds.
        #[cfg(feature = "compile")]
        pub const LANGUAGES: &[&dyn admission_policy::Language] = &[$(&$language),*];
    };
}

languages![
    admission_cel::Cel,
    admission_gatekeeper::Gatekeeper,
    admission_kyverno::Kyverno
];
