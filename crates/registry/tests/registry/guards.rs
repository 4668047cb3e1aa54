//! What a hostile image name or registry cannot do.

use super::*;

fn bearer(realm: &str) -> Response {
    with_header(
        401,
        format!(r#"www-authenticate: Bearer realm="{realm}",service="s""#),
    )
}

#[tokio::test]
async fn a_private_address_is_reached_only_if_it_is_listed() {
    let registry = Server::start(|_| ok("{}")).await;
    let port = registry.host.split(':').nth(1).unwrap();
    let mut lookup = tag_lookup(&registry);
    lookup.access.hosts = ["127.0.0.1".into(), "127.0.0.1:1".into()].into();
    for host in [
        "127.0.0.1",
        "localhost",
        "127.1",
        "2130706433",
        "[::ffff:127.0.0.1]",
    ] {
        lookup.image = format!("{host}:{port}/app:v1");
        assert_unreadable(ask(&listing(&[]), &lookup).await, "has a private address");
    }
    assert!(registry.requests().is_empty());

    lookup.image = format!("localhost:{port}/app:v1");
    let registries = Registries::new(vec!["localhost".into()], None);
    assert_eq!(
        ask(&registries, &lookup).await,
        Ok(format!("{:?}", sha256(b"{}")))
    );
}

#[tokio::test]
async fn a_reply_that_one_rule_may_read_does_not_serve_another() {
    let registry = Server::start(|_| ok("{}")).await;
    let (registries, review) = (listing(&[]), Review::default());
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut lookup = tag_lookup(&registry);
    assert!(registries.answer(&review, &lookup, deadline).await.is_ok());
    lookup.access.hosts.clear();
    assert!(registries.answer(&review, &lookup, deadline).await.is_err());
}

#[tokio::test]
async fn a_redirect_or_a_token_realm_cannot_lead_to_a_private_address() {
    let other = Server::start(|_| ok(r#"{"token": "t"}"#)).await;
    for host in [
        other.host.clone(),
        other.host.replace("127.0.0.1", "localhost"),
    ] {
        let (location, realm) = (
            format!("location: http://{host}/"),
            format!("http://{host}/"),
        );
        let redirecting = Server::start(move |_| with_header(307, location.clone())).await;
        let challenging = Server::start(move |_| bearer(&realm)).await;
        for registry in [redirecting, challenging] {
            let answer = ask(&listing(&[]), &tag_lookup(&registry)).await;
            assert_unreadable(answer, &format!("{host} has a private address"));
        }
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn no_credential_follows_a_redirect() {
    let storage = Server::start(|_| ok("{}")).await;
    let location = format!("location: http://{}/object", storage.host);
    let registry = Server::start(
        move |request| match (&*request.path, &request.authorization) {
            ("/own", _) => with_header(307, location.clone()),
            (_, None) => with_header(401, "www-authenticate: Basic realm=\"r\"".into()),
            (_, Some(_)) => with_header(307, "location: /own".into()),
        },
    )
    .await;
    let lookup = with_login(tag_lookup(&registry), &registry.host);
    assert!(ask(&listing(&[&storage]), &lookup).await.is_ok());

    let mut requests = registry.requests();
    requests.extend(storage.requests());
    requests.retain(|it| it.authorization.is_some());
    assert!(!requests.is_empty());
    assert!(
        requests.iter().all(|it| it.path.starts_with("/v2/")),
        "{requests:?}"
    );
}

#[tokio::test]
async fn a_challenge_after_a_redirect_is_not_answered() {
    let storage = Server::start(|_| bearer("/token")).await;
    let location = format!("location: http://{}/object", storage.host);
    let registry = Server::start(move |_| with_header(307, location.clone())).await;
    let lookup = with_login(tag_lookup(&registry), &registry.host);
    assert_unreadable(ask(&listing(&[&storage]), &lookup).await, "401");
    let requests = storage.requests();
    assert!(
        requests
            .iter()
            .all(|it| it.path == "/object" && it.authorization.is_none())
    );
}

#[tokio::test]
async fn a_credential_goes_to_no_other_host_over_http() {
    let realm = Server::start(|_| ok(r#"{"token": "t"}"#)).await;
    let url = format!("http://{}/token", realm.host);
    let registry = Server::start(move |_| bearer(&url)).await;
    let lookup = with_login(tag_lookup(&registry), &registry.host);
    assert_unreadable(ask(&listing(&[&realm]), &lookup).await, "is not HTTPS");
    assert!(realm.requests().is_empty());
}

#[tokio::test]
async fn another_hosts_credential_is_not_sent() {
    let registry = Server::start(|_| with_header(401, "www-authenticate: Basic".into())).await;
    let lookup = with_login(tag_lookup(&registry), "127.0.0.1:1");
    assert_unreadable(ask(&listing(&[]), &lookup).await, "no credential allows");
    assert!(
        registry
            .requests()
            .iter()
            .all(|it| it.authorization.is_none())
    );
}

#[tokio::test]
async fn redirects_end() {
    let registry = Server::start(|_| with_header(302, "location: /again".into())).await;
    assert_unreadable(
        ask(&listing(&[]), &tag_lookup(&registry)).await,
        "redirects too often",
    );
}

#[tokio::test]
async fn a_name_cannot_leave_its_repository() {
    let registry = Server::start(|_| ok("{}")).await;
    for (suffix, reason) in [
        ("/../../admin:v1", "not a repository"),
        (":..", "not a tag"),
    ] {
        let lookup = lookup(&registry, suffix, Question::Digest);
        assert_unreadable(ask(&listing(&[]), &lookup).await, reason);
    }
    assert!(registry.requests().is_empty());
}

#[tokio::test]
async fn an_endless_reply_is_cut_off() {
    let registry = Server::start(|_| Response::Endless(1 << 20, Duration::ZERO)).await;
    assert_unreadable(
        ask(&listing(&[]), &tag_lookup(&registry)).await,
        "is over 4 MiB",
    );
}

#[tokio::test]
async fn a_slow_reply_ends_at_the_deadline() {
    let registry = Server::start(|_| Response::Endless(1, Duration::from_millis(10))).await;
    let deadline = Instant::now() + Duration::from_millis(200);
    let lookup = tag_lookup(&registry);
    let answer = listing(&[])
        .answer(&Review::default(), &lookup, deadline)
        .await;
    assert!(matches!(&*answer, Err(ImageError::Unavailable(it)) if it.contains("timed out")));
}

#[tokio::test]
async fn content_with_another_digest_is_rejected() {
    let registry = Server::start(|_| ok("{}")).await;
    let lookup = lookup(
        &registry,
        &format!("@{}", sha256(b"other")),
        Question::Metadata,
    );
    assert_unreadable(ask(&listing(&[]), &lookup).await, "has another digest");
}

#[tokio::test]
async fn an_error_does_not_quote_the_reply() {
    let registry = Server::start(|_| Response::Whole(403, String::new(), "hunter2".into())).await;
    let error = ask(&listing(&[]), &tag_lookup(&registry))
        .await
        .unwrap_err();
    assert!(!error.to_string().contains("hunter2"));
    let missing = Server::start(|_| status(404)).await;
    assert_unreadable(
        ask(&listing(&[]), &tag_lookup(&missing)).await,
        "app:v1 was not found",
    );
}

#[tokio::test]
async fn a_redirect_on_the_http_port_is_not_taken_for_an_insecure_registry() {
    // The server speaks no TLS, as if its HTTPS port were down.
    let registry = Server::start(|request| match &*request.path {
        "/login" => status(401),
        _ => with_header(308, "location: /login".into()),
    })
    .await;
    // A loopback address that is spelled this way is asked over HTTPS first.
    let host = registry.host.replace("127.0.0.1", "[::ffff:7f00:1]");
    let mut lookup = tag_lookup(&registry);
    lookup.image = format!("{host}/app:v1");
    lookup.access.hosts = [host].into();
    lookup.access.allow_insecure = true;
    let answer = ask(&listing(&[]), &lookup).await;
    assert!(
        matches!(answer, Err(ImageError::Unavailable(_))),
        "{answer:?}"
    );
    assert_eq!(registry.requests().len(), 1);
}
