//! A job's events, each once and in order, over as many connections as it takes.

use std::time::Duration;

use furrow_client::{Backoff, Error, Method, next_chunk};
use furrow_protocol::Event;
use tokio::sync::mpsc::Sender;
use tokio::time::Instant;

use super::Farm;

/// A shorter gap in the connection is not worth a word.
const NOTABLE_GAP: Duration = Duration::from_secs(2);

pub enum News {
    Event(Box<Event>),
    /// The farm is out of reach, for this reason.
    Away(String),
    /// Why no agent works on the job.
    Waiting(String),
}

/// Ends once it has passed on `Ended`, or nobody listens.
pub async fn relay(farm: &Farm, job: i64, news: &Sender<News>) -> Result<(), Error> {
    let mut seen = 0;
    let mut backoff = Backoff::new(farm.patience);
    let mut away_since = None;
    let mut has_told = false;
    loop {
        let path = format!("/jobs/{job}/events?after={seen}");
        let connection = async {
            let request = farm.client.request(Method::GET, &path);
            let mut response = farm.client.once(request).await?;
            let mut frames = Frames::default();
            while let Some(chunk) = next_chunk(&mut response).await? {
                for (id, data) in frames.push(&chunk) {
                    if id <= seen {
                        continue;
                    } else if id != seen + 1 {
                        return Err(Error::Garbled(format!("event {id} follows {seen}")));
                    }
                    let event = serde_json::from_slice(&data);
                    let event = event.map_err(|it| Error::Garbled(it.to_string()))?;
                    let is_last = matches!(event, Event::Ended { .. });
                    if news.send(News::Event(Box::new(event))).await.is_err() || is_last {
                        return Ok(());
                    }
                    seen = id;
                }
                (backoff, away_since, has_told) = (Backoff::new(farm.patience), None, false);
            }
            Err(Error::Unavailable("it closed the stream".to_owned()))
        };
        let Err(error) = connection.await else {
            return Ok(());
        };
        if !has_told && away_since.get_or_insert_with(Instant::now).elapsed() > NOTABLE_GAP {
            has_told = news.send(News::Away(error.to_string())).await.is_ok();
        }
        backoff.after(error).await?;
    }
}

/// Splits a stream of server-sent events, which may come in any pieces.
#[derive(Default)]
struct Frames {
    line: Vec<u8>,
    id: Option<u64>,
    data: Vec<u8>,
}

impl Frames {
    /// The id and data of each event that this piece completes.
    fn push(&mut self, piece: &[u8]) -> Vec<(u64, Vec<u8>)> {
        let mut complete = Vec::new();
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if !part.ends_with(b"\n") {
                continue;
            }
            let line = self.line.trim_ascii_end();
            if let Some(id) = line.strip_prefix(b"id:") {
                self.id = String::from_utf8_lossy(id).trim().parse().ok();
            } else if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data.trim_ascii_start());
            } else if line.is_empty() {
                let data = std::mem::take(&mut self.data);
                complete.extend(self.id.take().map(|id| (id, data)));
            }
            self.line.clear();
        }
        complete
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn in_pieces(stream: &[u8], size: usize) -> Vec<(u64, Vec<u8>)> {
        let mut frames = Frames::default();
        stream.chunks(size).flat_map(|it| frames.push(it)).collect()
    }

    #[test]
    fn comments_and_an_event_that_broke_off_give_nothing() {
        let stream = ": alive\n\nid: 1\r\ndata: \"é\"\r\n\r\ndata:2\nid:2\n\nid: 3\ndata: 3\n";
        for size in 1..stream.len() {
            let wanted = [(1, "\"é\"".into()), (2, "2".into())];
            assert_eq!(in_pieces(stream.as_bytes(), size), wanted);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_pieces_make_no_difference(stream in "(id:|data:|[1é :\r\n\n]){0,40}", size in 1..9usize) {
            prop_assert_eq!(in_pieces(stream.as_bytes(), size), in_pieces(stream.as_bytes(), 999));
        }
    }
}
