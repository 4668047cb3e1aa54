//! What a policy needs beyond the request.

use admission::{RbacRule, is_dns_label, is_subdomain};
use admission_cel_expressions::Expression;

use crate::inputs::Input;
use crate::lookups::External;
use crate::program::Program;

/// What each of an expression's lookups needs, or why it is refused.
pub(crate) fn rbac(
    expression: &Expression,
) -> impl Iterator<Item = Result<RbacRule, &'static str>> {
    expression.externals().filter_map(|(function, arguments)| {
        Some(match (External::numbered(function)?, arguments.as_slice()) {
            (External::Now, []) | (External::Apply, [_] | [_, _]) => return None,
            (External::Apply, _) => Err("generator.Apply takes a namespace and a list of objects"),
            (External::Now, _) => Err("time.now takes no arguments"),
            (External::Get, [version, resource, _, _]) => rbac_rule("get", *version, *resource),
            (External::Get, _) => Err("resource.Get takes an apiVersion, a resource, a namespace and a name"),
            (External::List, [version, resource, _] | [version, resource, _, _]) => rbac_rule("list", *version, *resource),
            (External::List, _) => Err("resource.List takes an apiVersion, a resource, a namespace, and perhaps labels"),
            (External::NamespacedGet, [version, resource, _]) => rbac_rule("get", *version, *resource),
            (External::NamespacedGet, _) => Err("a namespaced policy reads only its own namespace, so its resource.Get takes an apiVersion, a resource and a name"),
            (External::NamespacedList, [version, resource] | [version, resource, None]) => rbac_rule("list", *version, *resource),
            (External::NamespacedList, _) => Err("a namespaced policy reads only its own namespace, so its resource.List takes an apiVersion, a resource, and perhaps labels"),
            (External::ImageMetadata, [_]) | (External::VerifySignatures | External::ExtractPayload, [_, _]) | (External::VerifyAttestations, [_, _, _]) => return None,
            (External::ImageMetadata, _) => Err("image.GetMetadata takes an image"),
            (External::VerifySignatures, _) => Err("verifyImageSignatures takes an image and a list of attestors"),
            (External::VerifyAttestations, _) => Err("verifyAttestationSignatures takes an image, an attestation and a list of attestors"),
            (External::ExtractPayload, _) => Err("extractPayload takes an image and an attestation"),
            (External::GlobalContext, [Some(_)] | [Some(_), Some(_)]) => return None,
            (External::GlobalContext, _) => Err("globalContext.Get takes the name of an entry, and perhaps of a projection. They must be literal strings, since its RBAC is made from them"),
        })
    })
}

fn rbac_rule(
    verb: &str,
    api_version: Option<&str>,
    resource: Option<&str>,
) -> Result<RbacRule, &'static str> {
    let (api_version, resource) = api_version.zip(resource).ok_or("a lookup's apiVersion and resource must be literal strings, since its RBAC is made from them")?;
    let rbac_rule = RbacRule::new(verb, api_version, resource);
    let is_group = rbac_rule.group.is_empty() || is_subdomain(&rbac_rule.group);
    if !(is_group && is_dns_label(&rbac_rule.version) && is_dns_label(resource)) {
        return Err(
            "a lookup takes an apiVersion such as 'apps/v1', and a resource such as 'deployments'",
        );
    }
    Ok(rbac_rule)
}

/// Whether any of its expressions reads `input`.
pub fn reads(program: &Program, input: Input) -> bool {
    let mut read = program.expressions().flat_map(Expression::inputs);
    read.any(|it| it == input as usize)
}
