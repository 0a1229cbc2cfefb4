//! A loopback proxy that spreads requests over the replicas, and mistreats some of them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

/// Long enough for the sender to have made further requests.
const ECHO_DELAY: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug)]
pub enum Mischief {
    /// The request is carried out, but its sender never hears so.
    DropReply,
    /// Two replicas get the request at the same time.
    Repeat,
    /// A replica gets the request again when it is out of date.
    Echo,
}

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    replicas: Vec<String>,
    turn: AtomicUsize,
    traps: Mutex<Vec<Weak<Trap>>>,
    connections: Mutex<Vec<Weak<TcpStream>>>,
    refusals_for_space: AtomicUsize,
    is_closed: AtomicBool,
}

/// Waits for one request. Dropping it disarms it.
pub struct Trap {
    path_end: &'static str,
    mischief: Mischief,
    has_sprung: AtomicBool,
}

impl Trap {
    pub fn has_sprung(&self) -> bool {
        self.has_sprung.load(Ordering::SeqCst)
    }
}

impl Proxy {
    pub fn start(replica_urls: impl Iterator<Item = String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            replicas: replica_urls.map(|it| it.replace("http://", "")).collect(),
            ..Shared::default()
        });
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            shared: shared.clone(),
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.is_closed.load(Ordering::SeqCst) {
                    return;
                }
                let shared = shared.clone();
                // On any error the client's connection closes, which is all that it needs to know.
                thread::spawn(move || shared.serve(client));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Sets a trap for the next POST whose path ends so.
    pub fn trap(&self, path_end: &'static str, mischief: Mischief) -> Arc<Trap> {
        let trap = Arc::new(Trap {
            path_end,
            mischief,
            has_sprung: AtomicBool::new(false),
        });
        self.shared
            .traps
            .lock()
            .unwrap()
            .push(Arc::downgrade(&trap));
        trap
    }

    /// Breaks every open connection, event streams included, and says how many there were.
    pub fn cut_connections(&self) -> usize {
        let connections = self.shared.connections.lock().unwrap();
        let open = connections.iter().filter_map(Weak::upgrade);
        open.filter(|it| it.shutdown(Shutdown::Both).is_ok())
            .count()
    }

    /// How many replies said that the coordinator's disk is full.
    pub fn refusals_for_space(&self) -> usize {
        self.shared.refusals_for_space.load(Ordering::SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    /// One request for each connection, so that a reply ends where its connection does.
    fn serve(&self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let client = Arc::new(client);
        let mut connections = self.connections.lock().unwrap();
        connections.retain(|it| it.strong_count() > 0);
        connections.push(Arc::downgrade(&client));
        drop(connections);

        let (first_line, request) = read_request(&mut BufReader::new(&*client))?;
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let mut reply = BufReader::new(self.forward(&request, turn)?);
        let mischief = self.spring_trap(&first_line);
        let twin = matches!(mischief, Some(Mischief::Repeat));
        let twin = twin.then(|| self.forward(&request, turn + 1));
        let status_line = read_line(&mut reply)?;
        if status_line.starts_with("HTTP/1.1 507") {
            self.refusals_for_space.fetch_add(1, Ordering::SeqCst);
        }
        if matches!(mischief, Some(Mischief::DropReply)) {
            return Ok(());
        }
        io::copy(&mut status_line.as_bytes().chain(reply), &mut &*client)?;
        client.shutdown(Shutdown::Both)?;

        let echo = matches!(mischief, Some(Mischief::Echo)).then(|| {
            thread::sleep(ECHO_DELAY);
            self.forward(&request, turn + 1)
        });
        // A server gives up a request whose connection closes.
        if let Some(unheard) = twin.or(echo) {
            io::copy(&mut unheard?, &mut io::sink())?;
        }
        Ok(())
    }

    /// Sends it to the replica whose turn it is, or to the next one that is up.
    fn forward(&self, request: &[u8], turn: usize) -> io::Result<TcpStream> {
        let count = self.replicas.len();
        let mut replica = (turn..turn + count)
            .find_map(|it| TcpStream::connect(&self.replicas[it % count]).ok())
            .ok_or(io::ErrorKind::ConnectionRefused)?;
        replica.set_nodelay(true)?;
        replica.write_all(request)?;
        Ok(replica)
    }

    fn spring_trap(&self, first_line: &str) -> Option<Mischief> {
        let path = first_line.strip_prefix("POST ")?.split(' ').next()?;
        let traps = self.traps.lock().unwrap();
        let mut set = traps.iter().filter_map(Weak::upgrade);
        let trap = set.find(|it| path.ends_with(it.path_end) && !it.has_sprung())?;
        trap.has_sprung.store(true, Ordering::SeqCst);
        Some(trap.mischief)
    }
}

/// The first line, and the whole request with `connection: close` added.
fn read_request(client: &mut impl BufRead) -> io::Result<(String, Vec<u8>)> {
    let first_line = read_line(client)?;
    let mut request = format!("{first_line}connection: close\r\n").into_bytes();
    let (mut length, mut is_chunked) = (0, false);
    loop {
        let line = read_line(client)?;
        request.extend(line.as_bytes());
        match line.to_ascii_lowercase().trim_end().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().unwrap(),
            Some(("transfer-encoding", _)) => is_chunked = true,
            Some(_) => {}
            None => break,
        }
    }
    client.take(length).read_to_end(&mut request)?;
    while is_chunked {
        let line = read_line(client)?;
        request.extend(line.as_bytes());
        let length = u64::from_str_radix(line.trim_end(), 16).unwrap();
        client.take(length + 2).read_to_end(&mut request)?;
        is_chunked = length > 0;
    }
    Ok((first_line, request))
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    if !line.ends_with('\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(line)
}
