//! Finds the company in which a class fails, and makes sure that it is not chance.

use furrow_protocol::Mode;
use serde::{Deserialize, Serialize};

/// Once the company is known, whether each further run is in it, and must fail, or fresh, and must
/// pass. With the two runs before, a flaky test has one chance in 256 at best. The order is uneven,
/// so that a test which fails every other time cannot follow it.
const PROOF: [bool; 6] = [true, false, false, true, false, true];

/// A search among predecessors or among neighbours, by halving.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// The smallest company in which the class is known, or at first thought, to fail.
    company: Mode,
    probe: Probe,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Probe {
    Whole,
    /// In a reset JVM with no predecessor, in case rewriting is the cause.
    Nobody,
    LaterHalf,
    EarlierHalf,
    Proof(usize),
}

pub enum Progress {
    Continue(Search),
    /// It fails in this company, and only there.
    Proved(Mode),
    NotReproduced,
    /// It did not pass reliably once the company was known.
    Erratic,
}

impl Search {
    pub fn new(company: Mode) -> Self {
        let probe = Probe::Whole;
        Self { company, probe }
    }

    /// How the class should run next.
    pub fn mode(&self) -> Mode {
        let count = size(&self.company);
        match self.probe {
            Probe::Nobody => part(&self.company, 0..0),
            Probe::LaterHalf => part(&self.company, count / 2..count),
            Probe::EarlierHalf => part(&self.company, 0..count / 2),
            Probe::Proof(step) if !PROOF[step] => Mode::Fresh,
            Probe::Whole | Probe::Proof(_) => self.company.clone(),
        }
    }

    /// `failed` tells of the run that [`Self::mode`] asked for.
    pub fn advance(mut self, failed: bool) -> Progress {
        if failed && !matches!(self.probe, Probe::Proof(_)) {
            self.company = self.mode();
        }
        let narrow = if size(&self.company) > 1 {
            Probe::LaterHalf
        } else {
            Probe::Proof(0)
        };
        self.probe = match (self.probe, failed) {
            (Probe::Whole, false) => return Progress::NotReproduced,
            (Probe::Whole, true) if matches!(&self.company, Mode::After(it) if !it.is_empty()) => {
                Probe::Nobody
            }
            (Probe::Proof(step), _) if failed != PROOF[step] => return Progress::Erratic,
            (Probe::Proof(step), _) if step + 1 == PROOF.len() => {
                return Progress::Proved(self.company);
            }
            (Probe::Proof(step), _) => Probe::Proof(step + 1),
            (Probe::LaterHalf, false) => Probe::EarlierHalf,
            // It takes classes from both halves.
            (Probe::EarlierHalf, false) => Probe::Proof(0),
            _ => narrow,
        };
        Progress::Continue(self)
    }
}

fn size(company: &Mode) -> usize {
    match company {
        Mode::After(classes) => classes.len(),
        Mode::Beside(classes) => classes.len(),
        Mode::Usual | Mode::Fresh => 0,
    }
}

fn part(company: &Mode, range: std::ops::Range<usize>) -> Mode {
    match company {
        Mode::After(classes) => Mode::After(classes[range].to_vec()),
        Mode::Beside(classes) => Mode::Beside(classes[range].to_vec()),
        alone => alone.clone(),
    }
}
