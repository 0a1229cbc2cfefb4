//! Talks to a coordinator: where it is, who asks, and what is worth another try.

mod client;
mod connection;
mod error;

pub use client::{Backoff, Client, next_chunk};
pub use connection::{Connection, TOKEN_FILE_VARIABLE, TOKEN_VARIABLE};
pub use error::Error;
pub use reqwest::{Method, RequestBuilder, Response, StatusCode};
