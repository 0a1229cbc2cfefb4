//! Decides who may call what, before any handler runs and any body is read.
//!
//! The rules are the `security` entries of the OpenAPI document, so that what is documented is what
//! is enforced. A route with no rule is closed to all.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use furrow_protocol::{AGENT_KEY_HEADER, Role};

use crate::app::App;
use crate::extract::Caller;
use crate::pace::paced;
use crate::problem::Problem;

pub struct Guard {
    pub app: App,
    pub rules: Rules,
}

/// For each path, its methods and the role that each needs.
pub type Rules = HashMap<String, Vec<(Method, Role)>>;

pub async fn admit(
    State(guard): State<Arc<Guard>>,
    path: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let needed = (guard.role_for(path.as_str(), request.method()))
        .ok_or_else(|| wrong_method(request.method()))?;
    let caller = guard.identify(request.headers()).await?;
    if !covers(caller.role, needed) {
        let (needed, held) = (role_name(needed), role_name(caller.role));
        let detail = format!("this needs the role {needed}, and the token has the role {held}");
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    check_form(&request)?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request.map(paced)).await)
}

pub fn wrong_method(method: &Method) -> Problem {
    let detail = format!("this path does not take {method}");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
}

pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Agent => "agent",
        Role::Submit => "submit",
        Role::Read => "read",
        Role::Admin => "admin",
    }
}

/// Nobody but an agent acts as one, since a briefing holds a job's secrets.
fn covers(held: Role, needed: Role) -> bool {
    use Role::*;
    held == needed || matches!((held, needed), (Admin, Submit | Read) | (Submit, Read))
}

impl Guard {
    fn role_for(&self, path: &str, method: &Method) -> Option<Role> {
        let method = if method == Method::HEAD {
            &Method::GET
        } else {
            method
        };
        let mut rules = self.rules.get(path)?.iter();
        rules.find(|it| it.0 == method).map(|it| it.1)
    }

    async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let refusal = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let secret = bearer(headers)
            .ok_or_else(|| refusal("this needs the header `Authorization: Bearer TOKEN`"))?;
        let caller = (self.app.tokens.authenticate(secret).await?)
            .ok_or_else(|| refusal("the token is unknown or revoked"))?;
        let agent_key = (headers.get(AGENT_KEY_HEADER))
            .filter(|_| caller.role == Role::Agent)
            .map(|it| it.as_bytes());
        self.app.allowances.count_request(caller.token, agent_key)?;
        Ok(caller)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, secret) = value.split_at_checked("Bearer ".len())?;
    (scheme.eq_ignore_ascii_case(b"Bearer ")).then(|| secret.trim_ascii())
}

fn check_form(request: &Request) -> Result<(), Problem> {
    // PostgreSQL takes no NUL in text.
    if (request.uri().path_and_query()).is_some_and(|it| it.as_str().contains("%00")) {
        return Err(Problem::bad_request("the URL holds a NUL character"));
    }
    match request.headers().get(header::CONTENT_ENCODING) {
        Some(encoding) if encoding != "gzip" && encoding != "identity" => Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the only Content-Encoding that is understood is gzip",
        )),
        _ => Ok(()),
    }
}
