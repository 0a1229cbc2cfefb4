//! Each job's events, many to a row.

use furrow_protocol::Event;
use sqlx::{AnyConnection, query, query_as};

use super::{Store, bigint, json};
use crate::Result;

/// A page ends with the event that takes it past this size.
const PAGE_BYTES: usize = 256 << 10;

impl Store {
    /// The next few after `after`, with their sequence numbers.
    pub async fn events(&self, job: i64, after: u64) -> Result<Vec<(u64, String)>> {
        let pages: Vec<(i64, String)> = query_as(
            "SELECT last_sequence, lines FROM event_pages WHERE job_id = $1 AND last_sequence > $2
            ORDER BY last_sequence LIMIT 16",
        )
        .bind(job)
        .bind(bigint(after))
        .fetch_all(&self.pool)
        .await?;
        let mut events = Vec::new();
        for (last, lines) in pages {
            let first = last as u64 + 1 - lines.lines().count() as u64;
            let numbered = (first..).zip(lines.lines());
            let new = numbered.filter(|&(sequence, _)| sequence > after);
            events.extend(new.map(|(sequence, line)| (sequence, line.to_owned())));
        }
        Ok(events)
    }
}

pub async fn append(
    job: i64,
    events: &[Event],
    last_sequence: &mut i64,
    connection: &mut AnyConnection,
) -> Result<()> {
    let mut page = String::new();
    for (index, event) in events.iter().enumerate() {
        page.extend([&*json(event)?, "\n"]);
        *last_sequence += 1;
        if page.len() >= PAGE_BYTES || index + 1 == events.len() {
            query("INSERT INTO event_pages (job_id, last_sequence, lines) VALUES ($1, $2, $3)")
                .bind(job)
                .bind(*last_sequence)
                .bind(std::mem::take(&mut page))
                .execute(&mut *connection)
                .await?;
        }
    }
    Ok(())
}
