//! Any policy file is refused, or is placed and makes a bundle that can be read back.
#![no_main]

use admission_compiler::install::Server;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Phase};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let files = [("p".to_owned(), text.to_owned())].into();
    let Ok(settings) = SettingsFile::from_texts(r#"{"policies": ["p"]}"#, &files) else {
        return;
    };
    for phase in Phase::ADMISSION {
        let hook = webhooks::for_policies(phase);
        drop(settings.place(phase, &Server::new(36, false)));
        settings.reviewer(hook).unwrap();
        SettingsFile::from_bundle(&settings.bundle(hook).unwrap(), hook).unwrap();
    }
});
