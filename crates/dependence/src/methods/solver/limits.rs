//! Bounds the cost of the points-to analysis by counts, so that its result is the same everywhere.

/// Five to ten seconds.
const EFFORT: usize = 400_000_000;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Of the objects of one class, and of the frames of one method.
    pub width: usize,
    /// Of the objects that one variable names. Further ones go into a pool for each type, and the
    /// variable then holds a stand-in for the whole pool.
    pub members: usize,
    /// Of steps and memory together, past which the next limits are tried.
    pub effort: usize,
}

impl Limits {
    /// In the order to try them. Pools cost much precision, so the first has none.
    pub fn ladder(methods: usize) -> [Self; 2] {
        let is_small = methods < 30_000;
        let exact = Self {
            width: if is_small { 32 } else { 4 },
            members: usize::MAX,
            effort: EFFORT,
        };
        let (width, members) = if is_small { (4, 8) } else { (1, 2) };
        [
            exact,
            Self {
                width,
                members,
                effort: usize::MAX,
            },
        ]
    }
}
