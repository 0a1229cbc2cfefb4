//! Rewrites classes so that they can be initialized again.
//!
//! The JVM's own call of a rewritten `<clinit>` does nothing. Instead a *guard* stands wherever the
//! JVM would initialize a class, and has the runtime in `jvm/reset` call that `<clinit>` for real,
//! once for each test class.

mod cache;
mod guards;
mod hierarchy;
mod hooks;
mod inert;
mod kept;
mod rewriter;

use serde::{Deserialize, Serialize};

pub use hooks::{HookSite, add_hooks};
pub use inert::has_state;
pub use kept::{is_kept_agent, is_kept_jar, is_kept_name};
pub use rewriter::{Loader, Rewriter};

/// A class as the JVM should load it, and what the runtime must know about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewritten {
    /// `None` if the class stays as it is.
    pub bytes: Option<Vec<u8>>,
    /// Offsets in `bytes` that are to hold the number which this JVM gives to the named class.
    pub relocations: Vec<(usize, String)>,
    /// Present if the class, or one that it inherits from, has state to reset.
    pub statics: Option<Statics>,
    pub doubt: Option<Doubt>,
    /// No class from the same jar will ever need rewriting, so the JVM need not ask again.
    pub whole_jar_is_kept: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statics {
    pub class: String,
    pub has_initializer: bool,
    /// The supertypes to initialize first, in the JVM's order.
    pub parents: Vec<String>,
    pub fields: Vec<StaticField>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StaticField {
    pub name: String,
    pub descriptor: String,
    /// Rewriting takes `final` off it, and reflection must put that back.
    pub loses_final: bool,
}

/// Why a JVM that loads this class cannot be relied on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// The running test class is unaffected, but no other may follow it.
    Retire(String),
    /// The running test class must run again in a JVM without rewriting.
    Distrust(String),
}

fn dotted(class: &str) -> String {
    class.replace('/', ".")
}
