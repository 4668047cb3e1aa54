//! How a rule reaches registries: its credentials, and its `imageRegistry` context entries.

use admission::RbacRule;
use admission_image::{ImageNeeds, RegistryCredentials};
use admission_policy::images::{Credentials, SecretName};

use crate::context::Source;
use crate::load::formats::images;
use crate::load::parser::Parser;

impl Parser<'_> {
    pub(in crate::load) fn image_registry(
        &mut self,
        path: &str,
        written: &images::ImageRegistry,
    ) -> Option<Source> {
        let mut needs = ImageNeeds::default();
        needs.add_images(&written.reference);
        let image = self.text(&format!("{path}.reference"), &written.reference);
        let credentials = self.credentials(
            &format!("{path}.imageRegistryCredentials"),
            &written.image_registry_credentials,
            needs,
        );
        Some(Source::ImageRegistry(image?, credentials?))
    }

    /// `needs` are those of one entry, whose hosts it may reach at a private address.
    pub(super) fn credentials(
        &mut self,
        path: &str,
        written: &RegistryCredentials,
        needs: ImageNeeds,
    ) -> Option<Credentials> {
        if let Some(problem) = written.unsupported_provider() {
            self.warn(&format!("{path}.providers"), problem);
        }
        let secrets = self.each(
            &format!("{path}.secrets"),
            &written.secrets,
            |parser, path, name| {
                parser.allow_secret(path, SecretName::parse(name, parser.namespace))
            },
        );
        let hosts = needs.hosts();
        self.image_needs.extend(needs);
        Some(Credentials {
            hosts,
            secrets: secrets?,
            allow_insecure: written.allow_insecure_registry,
        })
    }

    /// Adds the right to read Secrets, and refuses a name that the policy may not use.
    pub(super) fn allow_secret<T>(&mut self, path: &str, secret: Result<T, String>) -> Option<T> {
        self.needs
            .lookups
            .insert(RbacRule::new("get", "v1", "secrets"));
        secret.map_or_else(|problem| self.refuse(path, problem), Some)
    }
}
