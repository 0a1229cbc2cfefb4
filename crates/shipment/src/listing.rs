//! Cuts a job's entries into listings, at places that an edit does not move.

use furrow_protocol::Digest;
use xxhash_rust::xxh3::xxh3_64;

use crate::Item;

const USUAL_ENTRIES: u64 = 100;
const MAX_ENTRIES: usize = 400;

pub struct Listing<'a> {
    pub digest: Digest,
    pub json: Vec<u8>,
    pub items: &'a [Item],
}

pub fn cut(items: &[Item]) -> Vec<Listing<'_>> {
    let is_last = |item: &Item| xxh3_64(item.entry.path.as_bytes()).is_multiple_of(USUAL_ENTRIES);
    let runs = items.split_inclusive(is_last);
    let listing = |items| {
        let entries = Vec::from_iter(<[Item]>::iter(items).map(|it| &it.entry));
        let json = serde_json::to_vec(&entries).expect("entries are plain data");
        Listing {
            digest: Digest::of(&json),
            json,
            items,
        }
    };
    Vec::from_iter(runs.flat_map(|run| run.chunks(MAX_ENTRIES)).map(listing))
}
