//! Every route of the OpenAPI document, against every kind of caller.

use std::collections::BTreeSet;

use furrow_protocol::{AGENT_KEY_HEADER, Digest};
use serde_json::Value;

use crate::replica::{ADMIN, AGENT, Expect, Solo};

const OPEN: [&str; 4] = ["/healthz", "/metrics", "/openapi.json", "/readyz"];

/// The policy, stated apart from the handlers that declare it.
fn roles_for(method: &str, path: &str) -> &'static [&'static str] {
    match (method, path) {
        _ if path.starts_with("/tokens") || path.ends_with("/drain") => &["admin"],
        ("GET", "/agents") => &["read", "submit", "admin"],
        _ if path.starts_with("/agents") => &["agent"],
        ("GET", _) => &["read", "submit", "admin"],
        _ => &["submit", "admin"],
    }
}

/// A path that names nothing that exists.
fn fill(template: &str) -> String {
    let part = |part: &str| match part {
        "{digest}" => Digest::of(b"absent").to_string(),
        _ if part.starts_with('{') => "999".to_owned(),
        _ => part.to_owned(),
    };
    template.split('/').map(part).collect::<Vec<_>>().join("/")
}

#[tokio::test]
async fn every_route_refuses_all_but_its_roles() {
    let farm = Solo::start(&[]).await;
    let (_, read) = farm.new_token("read").await;
    let (_, submit) = farm.new_token("submit").await;
    let (id, revoked) = farm.new_token("admin").await;
    farm.revoke(id).await;
    let callers = [
        ("read", &*read),
        ("submit", &submit),
        ("admin", ADMIN),
        ("agent", AGENT),
    ];

    let document: Value = farm.anonymous("GET /openapi.json").value(200).await;
    let mut open = BTreeSet::new();
    let mut guarded = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let method = method.to_uppercase();
            let bare = || farm.anonymous(&format!("{method} {}", fill(path)));
            let Some(short_path) = path.strip_prefix("/api/v1") else {
                bare().reply(200).await;
                open.insert(path.as_str());
                continue;
            };
            guarded += 1;
            bare().problem(401, "Authorization").await;
            bare()
                .basic_auth("admin", Some(ADMIN))
                .problem(401, "Bearer")
                .await;
            bare().bearer_auth(&revoked).problem(401, "revoked").await;
            for (role, secret) in callers {
                let request = bare().bearer_auth(secret).header(AGENT_KEY_HEADER, "key");
                if !roles_for(&method, short_path).contains(&role) {
                    request.problem(403, role).await;
                    continue;
                }
                let status = request.send().await.unwrap().status().as_u16();
                let what = format!("{role} got {status} from {method} {path}");
                assert!(!matches!(status, 401 | 403 | 405 | 500..), "{what}");
                assert!(
                    operation["responses"][status.to_string()].is_object(),
                    "{what}"
                );
            }
        }
    }
    assert_eq!(open, OPEN.into());
    assert!(guarded >= 30, "{guarded}");
}

#[tokio::test]
async fn head_is_guarded_as_get_is() {
    let farm = Solo::start(&[]).await;
    let reply = farm.anonymous("HEAD /api/v1/jobs").reply(401).await;
    assert_eq!(reply.headers()["www-authenticate"], "Bearer");
    farm.call(AGENT, "HEAD /jobs").reply(403).await;
    farm.call(ADMIN, "HEAD /jobs").reply(200).await;
}

#[tokio::test]
async fn the_document_is_whole() {
    let farm = Solo::start(&[]).await;
    let document: Value = farm.anonymous("GET /openapi.json").value(200).await;
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    let mut ids = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for operation in item.as_object().unwrap().values() {
            assert!(operation["summary"].is_string(), "{path}");
            assert!(ids.insert(operation["operationId"].as_str()), "{path}");
            let declared: BTreeSet<_> = (operation["parameters"].as_array().into_iter().flatten())
                .filter(|it| it["in"] == "path")
                .map(|it| it["name"].as_str().unwrap())
                .collect();
            let used = path.split(['{', '}']).skip(1).step_by(2).collect();
            assert_eq!(declared, used, "{path}");
        }
    }
}
