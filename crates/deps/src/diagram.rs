//! The baseline: dependence by the object relation diagram (ORD).
//!
//! A class depends on its supertypes (inheritance), on the other classes that it names (aggregation
//! and association) and on their subclasses (polymorphism), and on all that those depend on. To
//! extend a class is not to depend on its other subclasses.

use std::collections::VecDeque;

use furrow_bytecode::opcode::{CHECKCAST, GETSTATIC, INVOKEINTERFACE};
use furrow_bytecode::{ClassFile, Instruction};
use furrow_dependence::{ClassGraph, Project};
use rayon::prelude::*;

use crate::relation::Relation;

/// Each class has a node in each of these beside its own, so that naming a class with many
/// subclasses takes one edge.
#[derive(Clone, Copy)]
enum Layer {
    /// The class or a subclass that is not a test. Tests thus never change the others' rows.
    Family = 1,
    FamilyWithTests,
}

pub struct Diagram {
    size: usize,
    edges: Vec<Vec<u32>>,
    supertypes: Vec<Vec<u32>>,
}

/// How the class before it in a chain comes to depend on a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    Supertype,
    Named,
    /// It is a subclass of the one before, and may stand in for it.
    Subclass,
}

impl Diagram {
    pub fn new(project: &Project) -> Self {
        let size = project.classes.len();
        let node = |layer: Layer, class: u32| layer as u32 * size as u32 + class;
        let supertypes_of = |class: usize| {
            let file = project.classes[class].parse();
            let names = file.superclass.iter().chain(&file.interfaces);
            Vec::from_iter(names.filter_map(|it| Some(project.index_of(it)? as u32)))
        };
        let supertypes: Vec<_> = (0..size).into_par_iter().map(supertypes_of).collect();
        let lineage = Relation::closure(&supertypes, size);

        let mut edges = vec![Vec::new(); 3 * size];
        for (class, parents) in (0..).zip(&supertypes) {
            for layer in [Layer::Family, Layer::FamilyWithTests] {
                edges[node(layer, class) as usize].push(class);
                if matches!(layer, Layer::Family) && project.classes[class as usize].is_test {
                    continue;
                }
                for &parent in parents {
                    edges[node(layer, parent) as usize].push(node(layer, class));
                }
            }
        }
        let references = ClassGraph::new(project).references;
        let edges_of = |(class, named): (usize, Vec<u32>)| {
            let family = match project.classes[class].is_test {
                true => Layer::FamilyWithTests,
                false => Layer::Family,
            };
            let ancestors = &lineage.rows[class];
            let has_subclasses = edges[node(family, class as u32) as usize].len() > 1;
            let file = project.classes[class].parse();
            let handled = match has_subclasses || !ancestors.is_clear() {
                true => handled_types(&file),
                false => Vec::new(),
            };
            let to = |other: u32| {
                let is_own_type = other as usize == class || ancestors[other as usize];
                let name = project.classes[other as usize].name.as_str();
                match !is_own_type || handled.iter().any(|it| mentions(it, name)) {
                    true => node(family, other),
                    false => other,
                }
            };
            Vec::from_iter(named.into_iter().chain([class as u32]).map(to))
        };
        let own: Vec<_> = references
            .into_par_iter()
            .enumerate()
            .map(edges_of)
            .collect();
        edges.splice(..size, own);
        Self {
            size,
            edges,
            supertypes,
        }
    }

    pub fn relation(&self) -> Relation {
        Relation::closure(&self.edges, self.size)
    }

    /// The classes after `from` on a shortest way to `to`.
    pub fn chain(&self, from: usize, to: usize) -> Option<Vec<(usize, Tie)>> {
        let mut came_from = vec![None; self.edges.len()];
        came_from[from] = Some(from);
        let mut pending = VecDeque::from([from]);
        while let Some(node) = pending.pop_front() {
            for next in self.edges[node].iter().map(|&it| it as usize) {
                if came_from[next].is_none() {
                    came_from[next] = Some(node);
                    // The way from a family to its own class is no step.
                    match next == node % self.size {
                        true => pending.push_front(next),
                        false => pending.push_back(next),
                    }
                }
            }
        }
        let (mut chain, mut node) = (Vec::new(), to);
        while node != from {
            let before = came_from[node]?;
            let class = node % self.size;
            if before < self.size {
                let is_supertype =
                    node == class && self.supertypes[before].contains(&(class as u32));
                chain.push((
                    class,
                    if is_supertype {
                        Tie::Supertype
                    } else {
                        Tie::Named
                    },
                ));
            } else if node >= self.size {
                chain.push((class, Tie::Subclass));
            }
            node = before;
        }
        chain.reverse();
        Some(chain)
    }
}

/// The descriptors and casts that give the types of the objects that a class handles, other than
/// `this`.
fn handled_types<'a>(file: &ClassFile<'a>) -> Vec<&'a str> {
    let declared = file.fields.iter().chain(&file.methods);
    let bodies = file.methods.iter().filter_map(|it| file.code(it).ok()?);
    let type_in = |instruction: Instruction| match instruction.opcode() {
        GETSTATIC..=INVOKEINTERFACE => {
            Some(file.pool.member(instruction.constant()).ok()?.descriptor)
        }
        CHECKCAST => file.pool.class_name(instruction.constant()).ok(),
        _ => None,
    };
    let used = bodies.flat_map(|it| it.instructions).filter_map(type_in);
    declared.map(|it| it.descriptor).chain(used).collect()
}

fn mentions(descriptor: &str, class: &str) -> bool {
    let mut pieces = descriptor.split(';');
    descriptor == class || pieces.any(|it| it.split_once('L').is_some_and(|it| it.1 == class))
}
