//! Notes what each test class uses, and tells whether any of it has changed.
//!
//! Beside each JVM an [`Observer`] turns what the JVM reports into the [`Inputs`] of a class, with
//! digests of things as the class saw them. They travel with the result, and the command line keeps
//! them in [`Records`]. A later run takes the same digests of its own [`World`], and compares.

mod comparison;
mod coverage;
mod files;
mod inputs;
mod notes;
mod observer;
mod print;
mod probes;
mod records;
mod settings;
mod world;

pub use comparison::Comparison;
pub use coverage::{method_id, methods_run};
pub use inputs::Inputs;
pub use notes::Sight;
pub use observer::{Observer, Trace};
pub use records::{Pass, Record, Records};
pub use settings::Settings;
pub use world::World;

/// The digest of what is not there.
const ABSENT: u64 = 0;

fn digest(value: impl std::hash::Hash) -> u64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest()
}
