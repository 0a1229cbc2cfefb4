//! Making and revoking tokens.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use furrow_protocol::{Token, TokenRequest};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::App;
use crate::extract::{Caller, JsonBody, Path};
use crate::guard::role_name;
use crate::limits::MAX_TOKEN_NAME_CHARS;
use crate::problem::Problem;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_token, list_tokens))
        .routes(routes!(revoke_token))
}

/// Make a token
#[utoipa::path(
    post, path = "/tokens", tag = "tokens", security(("token" = ["admin"])),
    request_body = TokenRequest,
    responses((status = 201, description = "Only this reply holds the secret.", body = Token)),
)]
async fn create_token(
    State(app): State<App>,
    caller: Caller,
    JsonBody(TokenRequest { role, name }): JsonBody<TokenRequest>,
) -> Result<impl IntoResponse, Problem> {
    if name.chars().count() > MAX_TOKEN_NAME_CHARS || name.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "a token's name has at most {MAX_TOKEN_NAME_CHARS} characters, and no control character"
        )));
    }
    let token = app.tokens.create(role, &name).await?;
    tracing::info!(
        token = token.id,
        role = role_name(role),
        by = caller.token,
        "token made"
    );
    let uncached = [(header::CACHE_CONTROL, "no-store")];
    Ok((StatusCode::CREATED, uncached, Json(token)))
}

/// List tokens, oldest first
#[utoipa::path(
    get, path = "/tokens", tag = "tokens", security(("token" = ["admin"])),
    responses((status = 200, description = "Revoked ones too, and no secrets.", body = Vec<Token>)),
)]
async fn list_tokens(State(app): State<App>) -> Result<Json<Vec<Token>>, Problem> {
    Ok(Json(app.tokens.list().await?))
}

/// Revoke a token
///
/// This replica refuses it at once, and the others within about a second. Its streams are closed.
/// Its jobs go on.
#[utoipa::path(
    delete, path = "/tokens/{token}", tag = "tokens", security(("token" = ["admin"])),
    params(("token" = i64, Path, description = "The token's id, not its secret.")),
    responses((status = 204, description = "It is revoked for good.")),
)]
async fn revoke_token(
    State(app): State<App>,
    caller: Caller,
    Path(token): Path<i64>,
) -> Result<StatusCode, Problem> {
    app.tokens.revoke(token).await?;
    tracing::info!(token, by = caller.token, "token revoked");
    Ok(StatusCode::NO_CONTENT)
}
