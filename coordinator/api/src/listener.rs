//! The socket, and TLS on it.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum_server::Handle;
use axum_server::accept::{TcpConfigAcceptor, TcpKeepaliveConfig, TcpSocketConfig};
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use tokio::net::{TcpListener, TcpSocket};

use crate::limits::{HEAD_TIME, MAX_HEAD_BYTES};
use crate::{Arguments, Error};

/// After a restart, every agent connects at once.
const BACKLOG: u32 = 4096;
/// Finds the streams whose reader has vanished.
const PROBE_AFTER: Duration = Duration::from_secs(60);

/// Settings that have been checked. Nothing is bound yet.
pub struct Endpoint {
    address: SocketAddr,
    tls: Option<RustlsConfig>,
}

pub struct Listener {
    socket: TcpListener,
    endpoint: Endpoint,
}

impl Endpoint {
    pub async fn new(arguments: &Arguments) -> Result<Self, Error> {
        let address = arguments.listen;
        let tls = match arguments.tls_cert.as_ref().zip(arguments.tls_key.as_ref()) {
            Some((certificate, key)) => Some(read_tls(certificate, key).await?),
            None if arguments.allow_http || address.ip().to_canonical().is_loopback() => None,
            None => {
                return Err(Error::Usage(format!(
                    "tokens would reach {address} in clear; give --tls-cert and --tls-key, \
                     or --allow-http if the network or a proxy protects them"
                )));
            }
        };
        Ok(Self { address, tls })
    }

    pub fn bind(mut self) -> Result<Listener, Error> {
        let failure = Error::io(format!("listen on {}", self.address));
        let socket = listen(&mut self.address).map_err(failure)?;
        Ok(Listener {
            socket,
            endpoint: self,
        })
    }
}

impl Listener {
    pub fn url(&self) -> String {
        let Endpoint { address, tls } = &self.endpoint;
        let scheme = if tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{address}")
    }

    /// Speaks HTTP/1.1 alone, so that one set of limits covers every connection.
    pub async fn serve(self, router: Router, handle: Handle<SocketAddr>) -> io::Result<()> {
        let probes = TcpKeepaliveConfig::new().time(PROBE_AFTER);
        let tcp = TcpConfigAcceptor::new(TcpSocketConfig::new().nodelay(true).keepalive(probes));
        let server = axum_server::Server::<SocketAddr>::from_listener(self.socket);
        let mut server = server.handle(handle).http1_only();
        (server.http_builder().http1())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(MAX_HEAD_BYTES);
        let service = router.into_make_service();
        match self.endpoint.tls {
            Some(tls) => {
                let acceptor = RustlsAcceptor::new(tls).acceptor(tcp);
                server.acceptor(acceptor).serve(service).await
            }
            None => server.acceptor(tcp).serve(service).await,
        }
    }
}

/// Fills in the port, if the system chose it.
fn listen(address: &mut SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(*address)?;
    *address = socket.local_addr()?;
    socket.listen(BACKLOG)
}

async fn read_tls(certificate: &Path, key: &Path) -> Result<RustlsConfig, Error> {
    let config = RustlsConfig::from_pem_file(certificate, key).await;
    let config = config.map_err(|error| {
        let (certificate, key) = (certificate.display(), key.display());
        Error::Usage(format!(
            "cannot use {certificate} and {key} for TLS: {error}"
        ))
    })?;
    let mut config = Arc::unwrap_or_clone(config.get_inner());
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(RustlsConfig::from_config(Arc::new(config)))
}
