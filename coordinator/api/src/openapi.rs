//! Completes the document that the handlers give with what the layers around them do.

use furrow_protocol::{AGENT_KEY_HEADER, Event, ProblemDetails, Role};
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::guard::Rules;
use crate::problem::PROBLEM_JSON;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "furrow",
        description = "Runs JVM tests on a farm. Every error is an RFC 9457 problem. A request \
            that got 408, 429 or 5xx may be sent again. Any request body may be gzipped."
    ),
    tags(
        (name = "jobs", description = "Submit jobs, follow them and fetch their results."),
        (name = "files", description = "Upload what a job needs, by SHA-256."),
        (name = "dependence", description = "How classes depend on each other."),
        (name = "history", description = "Results across jobs."),
        (name = "fleet", description = "The agents, as an operator sees them."),
        (name = "tokens", description = "Who may do what."),
        (name = "agent protocol", description = "What `furrow agent` calls."),
        (name = "service", description = "Health and metrics. These need no token."),
    ),
    components(schemas(ProblemDetails, Event))
)]
pub struct Frame;

const OF_ANY_ROUTE: &[(&str, &str)] = &[
    ("400", "A parameter, a header or the body is malformed."),
    ("401", "The token is absent, unknown or revoked."),
    ("403", "The token may not do this."),
    ("415", "The Content-Encoding is not gzip."),
    ("429", "Too many requests or streams. See Retry-After."),
    ("500", "A fault in the coordinator."),
    ("503", "The database or the file store is unavailable."),
];
const OF_A_BODY: &[(&str, &str)] = &[
    ("408", "The body stopped arriving."),
    ("413", "The body is too large."),
    ("422", "The body's content is not acceptable."),
];
const OF_A_PATH_PARAMETER: &[(&str, &str)] = &[("404", "What the path names does not exist.")];

/// The role that each operation under `prefix` asks for.
///
/// # Panics
/// If one asks for none, so that no such server starts.
pub fn rules(document: &Value, prefix: &str) -> Rules {
    let paths = members(&document["paths"]).filter(|(path, _)| path.starts_with(prefix));
    let rules_of = |(path, item): (&String, &Value)| {
        let rule = |(method, operation): (&String, &Value)| {
            let role = role(operation).unwrap_or_else(|| panic!("{method} {path} names no role"));
            (method.to_uppercase().parse().expect("a method"), role)
        };
        (path.clone(), members(item).map(rule).collect())
    };
    paths.map(rules_of).collect()
}

pub fn complete(document: &mut Value) {
    document["components"]["securitySchemes"]["token"] = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "Each operation names the role that it needs. `submit` includes `read`, \
            and `admin` includes both. No other role includes `agent`.",
    });
    for (path, item) in members_mut(&mut document["paths"]) {
        for (_, operation) in members_mut(item) {
            if let Some(role) = role(operation) {
                add_guarded_replies(path, operation);
                if role == Role::Agent && path.contains("{agent}") {
                    add_badge(operation);
                }
            }
            let schema = json!({ "$ref": "#/components/schemas/ProblemDetails" });
            for (status, reply) in members_mut(&mut operation["responses"]) {
                if status.starts_with(['4', '5']) {
                    reply["content"] = json!({ PROBLEM_JSON: { "schema": schema } });
                }
            }
        }
    }
}

fn add_guarded_replies(path: &str, operation: &mut Value) {
    let groups = [
        (OF_ANY_ROUTE, true),
        (OF_A_BODY, operation.get("requestBody").is_some()),
        (OF_A_PATH_PARAMETER, path.contains('{')),
    ];
    let applying = groups.into_iter().filter(|it| it.1).flat_map(|it| it.0);
    for &(status, description) in applying {
        let reply = &mut operation["responses"][status];
        if reply.is_null() {
            *reply = json!({ "description": description });
        }
    }
}

/// Describes what [`AgentBadge`](crate::extract::AgentBadge) reads.
fn add_badge(operation: &mut Value) {
    let agent = json!({
        "name": "agent",
        "in": "path",
        "required": true,
        "description": "The id that the agent got as it registered.",
        "schema": { "type": "integer", "format": "int64" },
    });
    let key = json!({
        "name": AGENT_KEY_HEADER,
        "in": "header",
        "required": true,
        "description": "The key that the agent got as it registered. A wrong one gives 404.",
        "schema": { "type": "string" },
    });
    let declared = operation["parameters"].as_array().into_iter().flatten();
    let others = declared.filter(|it| it["name"] != "agent").cloned();
    operation["parameters"] = [agent, key].into_iter().chain(others).collect();
}

fn role(operation: &Value) -> Option<Role> {
    serde_json::from_value(operation["security"][0]["token"][0].clone()).ok()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn members_mut(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "get /api/secrets names no role")]
    fn a_route_cannot_forget_its_role() {
        rules(
            &json!({ "paths": { "/api/secrets": { "get": {} } } }),
            "/api",
        );
    }
}
