//! What is known of a run's failures besides their leads, such as the methods that passing classes ran.

use furrow_changes::methods_run;
use furrow_dependence::causes::Background;

/// A run that passes has no use for the counts, so they are put off while that costs little memory.
const MOST_WAITING_BYTES: usize = 8 << 20;
/// What agents send may be anything.
const MOST_METHODS: usize = 1 << 20;

#[derive(Default)]
pub struct Evidence {
    /// Encoded inputs.
    waiting: Vec<String>,
    waiting_bytes: usize,
    pub background: Background,
}

impl Evidence {
    /// Takes the inputs of a class that passed.
    pub fn add_pass(&mut self, inputs: &str) {
        self.waiting.push(inputs.to_owned());
        self.waiting_bytes += inputs.len();
        if self.waiting_bytes > MOST_WAITING_BYTES {
            self.count();
        }
    }

    pub fn count(&mut self) {
        let counts = &mut self.background.alibis;
        for method in (self.waiting.drain(..).filter_map(|it| methods_run(&it))).flatten() {
            if counts.len() < MOST_METHODS || counts.contains_key(&method) {
                *counts.entry(method).or_default() += 1;
            }
        }
        self.waiting_bytes = 0;
    }
}
