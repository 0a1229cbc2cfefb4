//! Keeps the head and the tail of a stream of any length.

use std::collections::VecDeque;

pub struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Capture {
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            half: limit_bytes / 2,
            head: Vec::new(),
            tail: VecDeque::new(),
            cut: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }

    pub fn last_line_has(&self, text: &str) -> bool {
        let kept = Vec::from_iter(self.head.iter().chain(&self.tail).copied());
        String::from_utf8_lossy(&kept)
            .lines()
            .next_back()
            .is_some_and(|line| line.contains(text))
    }

    pub fn into_text(mut self) -> String {
        if self.cut > 0 {
            self.head
                .extend(format!("\n[... {} bytes cut ...]\n", self.cut).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

pub fn shorten(text: &mut String, limit_bytes: usize) {
    if text.len() > limit_bytes {
        let mut capture = Capture::new(limit_bytes);
        capture.push(text.as_bytes());
        *text = capture.into_text();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(limit: usize, writes: &[&[u8]]) -> String {
        let mut capture = Capture::new(limit);
        writes.iter().for_each(|bytes| capture.push(bytes));
        capture.into_text()
    }

    #[test]
    fn a_character_split_between_head_and_tail_stays_whole() {
        assert_eq!(captured(4, &[b"a\xc3", b"\xa9z"]), "aéz");
    }

    #[test]
    fn a_flood_keeps_both_ends() {
        assert_eq!(
            captured(4, &[b"a", b"bcdef", b"g"]),
            "ab\n[... 3 bytes cut ...]\nfg"
        );
    }
}
