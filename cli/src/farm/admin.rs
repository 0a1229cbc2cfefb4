//! The commands on a farm itself: `agents`, `drain` and `token`.

use clap::{Args, Subcommand};
use furrow_client::{Connection, Method};
use furrow_protocol::{AgentStatus, Role, Token, TokenRequest};

use super::table::{joined, show, table, word};
use super::{Error, Farm, Result};
use crate::settings::one_of;

#[derive(Args)]
pub struct AgentsArguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct DrainArguments {
    /// The agent, as `furrow agents` lists it
    id: i64,
    /// Let it take work again
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it. It is shown only this once
    Create {
        #[arg(long, value_parser = one_of::<Role>(&["agent", "submit", "read", "admin"]))]
        role: Role,
        /// Who or what it is for
        #[arg(long, value_name = "TEXT")]
        name: Option<String>,
        /// Print JSON, with the token's id
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the tokens, without their secrets
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Make a token worthless
    Revoke {
        /// The token's id, as `furrow token list` shows it
        id: i64,
        #[command(flatten)]
        connection: Connection,
    },
}

pub async fn agents(arguments: AgentsArguments) -> Result<()> {
    let farm = Farm::open(&arguments.connection)?;
    let agents: Vec<AgentStatus> = farm.list("/agents", &[], usize::MAX).await?;
    let head = [
        "ID", "NAME", "STATE", "JOB", "SLOTS", "JDKS", "LABELS", "SEEN",
    ]
    .map(String::from);
    let rows = agents.iter().map(|agent| {
        [
            agent.id.to_string(),
            agent.name.clone(),
            word(agent.state),
            joined(agent.job),
            agent.slots.to_string(),
            joined(&agent.jdks),
            joined(&agent.labels),
            agent.seen_at.clone(),
        ]
    });
    show(arguments.json, &agents, || {
        table([head].into_iter().chain(rows))
    })
}

pub async fn drain(arguments: DrainArguments) -> Result<()> {
    let method = match arguments.undo {
        true => Method::DELETE,
        false => Method::PUT,
    };
    let path = format!("/agents/{}/drain", arguments.id);
    order(&arguments.connection, method, &path).await
}

pub async fn token(command: TokenCommand) -> Result<()> {
    match command {
        TokenCommand::Create {
            role,
            name,
            json,
            connection,
        } => {
            let Farm { client, patience } = Farm::open(&connection)?;
            let name = name.unwrap_or_default();
            let wanted = TokenRequest { role, name };
            let request = || client.request(Method::POST, "/tokens").json(&wanted);
            let token: Token = client.json(patience, request).await?;
            let secret = token.secret.as_ref();
            let secret = secret.ok_or_else(|| Error::garbled("the token has no secret"))?;
            show(json, &token, || format!("{secret}\n"))
        }
        TokenCommand::List { json, connection } => {
            let tokens: Vec<Token> = Farm::open(&connection)?.get("/tokens", &[]).await?;
            let head = ["ID", "ROLE", "NAME", "CREATED", "REVOKED"].map(String::from);
            let rows = tokens.iter().map(|token| {
                [
                    token.id.to_string(),
                    word(token.role),
                    token.name.clone(),
                    token.created_at.clone(),
                    joined(&token.revoked_at),
                ]
            });
            show(json, &tokens, || table([head].into_iter().chain(rows)))
        }
        TokenCommand::Revoke { id, connection } => {
            order(&connection, Method::DELETE, &format!("/tokens/{id}")).await
        }
    }
}

/// A request with no body, whose answer has none.
async fn order(connection: &Connection, method: Method, path: &str) -> Result<()> {
    let Farm { client, patience } = Farm::open(connection)?;
    let request = || client.request(method.clone(), path);
    client.send(patience, request).await?;
    Ok(())
}
