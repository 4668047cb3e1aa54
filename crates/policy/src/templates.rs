//! The resources that have a Pod's template.

/// The groups and resources that Kyverno's autogen covers.
pub const CONTROLLERS: [(&str, &str); 6] = [
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
];

/// Where a controller has its pod template. The path is empty for any other resource.
pub fn template_path(group: &str, resource: &str) -> &'static [&'static str] {
    match (group, resource) {
        ("batch", "cronjobs") => &["spec", "jobTemplate", "spec", "template"],
        resource if CONTROLLERS.contains(&resource) => &["spec", "template"],
        _ => &[],
    }
}
