//! One field that violates a check.

/// The start of the path of an annotation.
pub(crate) const ANNOTATIONS: &str = "metadata.annotations";

pub(crate) struct FieldError<'v> {
    /// From the Pod, such as `spec.containers[0].securityContext.privileged`.
    pub path: String,
    /// The name of the container that has the field.
    pub container: Option<&'v str>,
    pub problem: Problem,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Problem {
    Required,
    /// It is forbidden, and has this value. That is empty where no value is to blame.
    Value(String),
    /// It is a list, which is forbidden for these items.
    Items(Vec<String>),
}

impl FieldError<'_> {
    pub fn is_annotation(&self) -> bool {
        self.path.starts_with(ANNOTATIONS)
    }

    /// The path as an exclusion's `restrictedField` spells it, with `*` for every number.
    pub fn restricted_field(&self) -> String {
        let mut field = String::with_capacity(self.path.len());
        let mut is_in_number = false;
        for character in self.path.chars() {
            match character.is_ascii_digit() {
                true if is_in_number => {}
                true => field.push('*'),
                false => field.push(character),
            }
            is_in_number = character.is_ascii_digit();
        }
        field
    }

    /// What an exclusion's `values` must cover.
    pub fn values(&self) -> &[String] {
        match &self.problem {
            Problem::Value(value) if !value.is_empty() => std::slice::from_ref(value),
            Problem::Items(items) => items,
            _ => &[],
        }
    }

    /// Kyverno's words. It puts every annotation under `spec.template`, even a Pod's.
    pub fn describe(&self, template_path: &[&str]) -> String {
        let parents = if self.is_annotation() {
            &["spec", "template"]
        } else {
            template_path
        };
        let path = [parents, &[self.path.as_str()]].concat().join(".");
        let found = "is forbidden, forbidden values found:";
        match &self.problem {
            Problem::Required => format!("{path}: Required value"),
            Problem::Value(value) if value.is_empty() => format!("{path}: Forbidden"),
            Problem::Value(value) => format!("{path} {found} {value}"),
            Problem::Items(items) => format!("{path} {found} [{}]", items.join(" ")),
        }
    }
}
