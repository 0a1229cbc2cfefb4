//! Starts the servers that tests and benchmarks need. Whatever goes wrong here is a panic.

mod postgres;
mod s3;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

pub use postgres::Postgres;
pub use s3::S3;

/// A loopback port that nothing listens on, and that this process has not been given before.
///
/// It lies below the range that the kernel gives to connections, so it stays free while its server
/// restarts.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap();
    loop {
        let port = fastrand::u16(12_000..32_000);
        if !given.contains(&port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            given.push(port);
            return port;
        }
    }
}

/// 32 random hexadecimal digits, for a password or a token.
pub fn secret() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).unwrap();
    hex::encode(bytes)
}
