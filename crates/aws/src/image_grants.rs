//! What a policy function's role may read in ECR and KMS, from what its rules spell out.

use std::collections::BTreeSet;

use admission_image::{ImageNeeds, ecr_registry};

/// The ends of the names of a function's parameters. Each is a list with commas.
pub const PARAMETERS: [&str; 3] = ["EcrRepositories", "KmsKeys", "KmsAliases"];

/// CloudFormation's limit.
const LONGEST_PARAMETER: usize = 4096;

/// The value of each of the [`PARAMETERS`], for a stack in `region`.
pub fn values(needs: &ImageNeeds, region: &str) -> [String; 3] {
    let partition = match region {
        _ if region.starts_with("cn-") => "aws-cn",
        _ if region.starts_with("us-gov-") => "aws-us-gov",
        _ => "aws",
    };
    let repositories = |is_exact: bool| {
        let arns = needs
            .images
            .iter()
            .filter_map(|it| repositories_of(it))
            .map(|[region, account, path]| {
                let path = if is_exact { &path } else { "*" };
                format!("arn:{partition}:ecr:{region}:{account}:repository/{path}")
            });
        joined(arns)
    };
    let exact = Some(repositories(true)).filter(|it| it.len() <= LONGEST_PARAMETER);

    // A variable may stand in a key's name, and no grant is made for what that could become.
    let is_plain = |id: &&str| {
        id.bytes()
            .all(|it| it.is_ascii_alphanumeric() || b":/_-".contains(&it))
    };
    let ids = needs
        .kms_keys
        .iter()
        .map(|it| it.id.as_str())
        .filter(is_plain);
    let aliases = ids
        .clone()
        .filter_map(|id| Some(id[id.find("alias/")?..].to_owned()));
    let keys = ids
        .filter(|id| !id.contains("alias/"))
        .map(|id| match id.starts_with("arn:") {
            true => id.to_owned(),
            false => format!("arn:{partition}:kms:{region}:*:key/{id}"),
        });
    [
        exact.unwrap_or_else(|| repositories(false)),
        joined(keys),
        joined(aliases),
    ]
}

/// The region, the account and the path of the ECR repositories that an image pattern can match.
fn repositories_of(pattern: &str) -> Option<[String; 3]> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-/:@".contains(it);
    let (literal, rest) =
        pattern.split_at(pattern.find(|it| !is_plain(it)).unwrap_or(pattern.len()));
    if let Some((host, path)) = literal.split_once('/') {
        let (account, region) = ecr_registry(host)?;
        let path = match path.split_once([':', '@']) {
            Some((name, _)) => name.to_owned(),
            None => format!("{path}{}", if rest.is_empty() { "" } else { "*" }),
        };
        return Some([region.to_owned(), account.to_owned(), path]);
    }
    let host = pattern.split('/').next()?;
    let may_begin = literal.chars().take(12).all(|it| it.is_ascii_digit());
    let may_end = host.ends_with(|it| !is_plain(it))
        || [".amazonaws.com", ".com.cn", ".on.aws"]
            .iter()
            .any(|it| host.ends_with(it));
    let account = literal.get(..12).unwrap_or("*");
    (may_begin && may_end && !rest.is_empty()).then(|| ["*", account, "*"].map(str::to_owned))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(items)).join(",")
}

#[cfg(test)]
mod tests {
    use admission_image::KmsKey;

    use super::*;

    const HOST: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com";

    #[test]
    fn a_pattern_is_granted_the_repositories_that_it_can_match() {
        let own = "eu-west-1:111122223333:repository";
        for (pattern, expected) in [
            (format!("{HOST}/team/*"), format!("{own}/team/*")),
            (format!("{HOST}/team/app:*"), format!("{own}/team/app")),
            (format!("{HOST}/signatures"), format!("{own}/signatures")),
            (format!("{HOST}/a/{{{{ b }}}},c"), format!("{own}/a/*")),
            (format!("{HOST}*"), "*:111122223333:repository/*".into()),
            (
                "*.dkr.ecr.*.amazonaws.com/*".into(),
                "*:*:repository/*".into(),
            ),
            ("*".into(), "*:*:repository/*".into()),
            ("ghcr.io/*".into(), String::new()),
            ("ghcr.io*".into(), String::new()),
            ("*.gcr.io/*".into(), String::new()),
            ("nginx:1".into(), String::new()),
        ] {
            let mut needs = ImageNeeds::default();
            needs.add_images(&pattern);
            let [repositories, ..] = values(&needs, "us-east-1");
            assert_eq!(
                repositories.trim_start_matches("arn:aws:ecr:"),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn too_many_repositories_become_their_registry() {
        let mut needs = ImageNeeds::default();
        (0..100).for_each(|it| needs.add_images(&format!("{HOST}/app-{it}")));
        assert_eq!(
            values(&needs, "us-east-1")[0],
            "arn:aws:ecr:eu-west-1:111122223333:repository/*"
        );
    }

    #[test]
    fn a_key_is_granted_by_its_arn_or_its_alias() {
        let arn = "arn:aws-cn:kms:cn-north-1:111122223333";
        let ids = [
            format!("{arn}:key/1"),
            "2".into(),
            format!("{arn}:alias/a"),
            "alias/b".into(),
            "{{ c }}".into(),
        ];
        let key = |id| KmsKey {
            endpoint: String::new(),
            id,
        };
        let needs = ImageNeeds {
            kms_keys: ids.map(key).into(),
            ..ImageNeeds::default()
        };
        let keys = format!("arn:aws-cn:kms:cn-north-1:*:key/2,{arn}:key/1");
        assert_eq!(values(&needs, "cn-north-1"), ["", &keys, "alias/a,alias/b"]);
    }
}
