//! Which classes name each other.

use rayon::prelude::*;

use crate::Project;

pub struct ClassGraph {
    /// For each class of the project, the others that its class file names, sorted.
    pub references: Vec<Vec<u32>>,
}

impl ClassGraph {
    pub fn new(project: &Project) -> Self {
        let references_of = |own: usize| {
            let class = project.classes[own].parse();
            let named = class
                .pool
                .type_names()
                .filter_map(|it| project.index_of(it));
            let mut named = Vec::from_iter(named.filter(|&it| it != own).map(|it| it as u32));
            named.sort_unstable();
            named.dedup();
            named
        };
        let classes = (0..project.classes.len()).into_par_iter();
        Self {
            references: classes.map(references_of).collect(),
        }
    }
}
