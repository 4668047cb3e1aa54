//! What the name of a registry shows.

/// The host that an image pattern such as `registry.example:5000/team/*` spells out, if any.
pub fn host_in_pattern(pattern: &str) -> Option<&str> {
    let (host, _) = pattern.split_once('/')?;
    let is_registry = host.contains(['.', ':']) || host == "localhost";
    (is_registry && is_host(host)).then_some(host)
}

/// Whether a text is `HOST` or `HOST:PORT`, with no scheme, path or wildcard.
pub fn is_host(text: &str) -> bool {
    let is_literal = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte);
    let is_ipv6 = |(address, port): (&str, &str)| {
        address.parse::<std::net::Ipv6Addr>().is_ok() && port.bytes().all(is_literal)
    };
    match text.strip_prefix('[') {
        Some(rest) => rest.split_once(']').is_some_and(is_ipv6),
        None => !text.is_empty() && text.bytes().all(is_literal),
    }
}

/// The account and the region of a private ECR registry. Only AWS can have a host of this form, so the role's
/// token goes to no one else.
pub fn ecr_registry(host: &str) -> Option<(&str, &str)> {
    let (account, region) = match Vec::from_iter(host.split('.'))[..] {
        [
            account,
            "dkr",
            "ecr" | "ecr-fips",
            region,
            "amazonaws",
            "com",
        ]
        | [account, "dkr", "ecr", region, "amazonaws", "com", "cn"]
        | [account, "dkr-ecr" | "dkr-ecr-fips", region, "on", "aws"] => (account, region),
        _ => return None,
    };
    let is_account = account.len() == 12 && account.bytes().all(|it| it.is_ascii_digit());
    // S3 has hosts such as BUCKET.s3-us-west-2.amazonaws.com, and a bucket's name may have dots.
    let is_region = region.ends_with(|it: char| it.is_ascii_digit())
        && (region.split_once('-'))
            .is_some_and(|(area, _)| area.bytes().all(|it| it.is_ascii_lowercase()));
    (is_account && is_region).then_some((account, region))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_with_no_wildcard_or_variable_is_spelled_out() {
        for (pattern, host) in [
            ("harbor.internal/*", Some("harbor.internal")),
            ("127.0.0.1:5000/team/app:*", Some("127.0.0.1:5000")),
            ("localhost/app", Some("localhost")),
            ("*", None),
            ("harbor.internal*", None),
            ("*.internal/*", None),
            ("127.0.0.1:*/app", None),
            ("10.0.0.?/app", None),
            ("{a.example,b.example}/*", None),
            ("{{ request.object.spec.host }}/app", None),
            ("library/nginx", None),
        ] {
            assert_eq!(host_in_pattern(pattern), host, "{pattern}");
        }
    }

    #[test]
    fn only_ecrs_own_hosts_get_its_token() {
        for (host, region) in [
            (
                "111122223333.dkr.ecr.eu-west-1.amazonaws.com",
                Some("eu-west-1"),
            ),
            (
                "111122223333.dkr.ecr-fips.us-gov-west-1.amazonaws.com",
                Some("us-gov-west-1"),
            ),
            (
                "111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn",
                Some("cn-north-1"),
            ),
            ("111122223333.dkr-ecr.eu-west-1.on.aws", Some("eu-west-1")),
            (
                "111122223333.dkr.ecr.eu-west-1.amazonaws.com.example.com",
                None,
            ),
            ("111122223333.dkr.ecr.eu-west-1.amazonaws.com:8443", None),
            ("111122223333.dkr.ecr.s3.amazonaws.com", None),
            ("111122223333.dkr.ecr.s3-us-west-2.amazonaws.com", None),
            ("team.dkr.ecr.eu-west-1.amazonaws.com", None),
            ("public.ecr.aws", None),
        ] {
            assert_eq!(ecr_registry(host).map(|it| it.1), region, "{host}");
        }
    }
}
