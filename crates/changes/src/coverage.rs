//! Which methods a test class ran, for those who look for the cause of a failure.

use crate::print::NAME_BITS;
use crate::{Inputs, digest};

/// Takes the internal name of the method's class. Two methods may share an id, though rarely.
pub fn method_id(class: &str, name: &str, descriptor: &str) -> u32 {
    id(digest(class), digest((name, descriptor)))
}

fn id(class: u64, method: u64) -> u32 {
    (class ^ (method & NAME_BITS)) as u32
}

/// The ids of the methods that ran, from encoded [`Inputs`]. `None` if those do not say.
pub fn methods_run(inputs: &str) -> Option<Vec<u32>> {
    let classes = Inputs::decode(inputs)?.classes;
    let ids = classes.iter().flat_map(|used| {
        let class = digest(used.name.as_str());
        used.methods.iter().map(move |&method| id(class, method))
    });
    Some(Vec::from_iter(ids)).filter(|it| !it.is_empty())
}
