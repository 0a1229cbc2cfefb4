//! Groups of classes that must run one after another in one JVM.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use crate::TestClass;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChainError {
    /// Each must run before the next, and the last is the first again.
    #[error("the order of these classes is a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("{class} must run after {missing}, which is not in its suite")]
    Missing { class: String, missing: String },
}

/// The groups of two or more classes that `after` connects, as indices in running order. Where
/// that leaves a choice, the order of `classes` decides.
pub fn chains(classes: &[TestClass]) -> Result<Vec<Vec<usize>>, ChainError> {
    if classes.iter().all(|it| it.after.is_empty()) {
        return Ok(Vec::new());
    }
    let earlier = earlier_of(classes)?;
    let mut later = vec![Vec::new(); classes.len()];
    for (class, earlier) in earlier.iter().enumerate() {
        earlier.iter().for_each(|&it| later[it].push(class));
    }
    let group = groups(&earlier, &later);

    let mut waits_for = Vec::from_iter(earlier.iter().map(Vec::len));
    let free = (0..classes.len()).filter(|&it| waits_for[it] == 0);
    let mut ready = BinaryHeap::from_iter(free.map(Reverse));
    let mut chains = BTreeMap::<usize, Vec<usize>>::new();
    while let Some(Reverse(class)) = ready.pop() {
        chains.entry(group[class]).or_default().push(class);
        for &next in &later[class] {
            waits_for[next] -= 1;
            if waits_for[next] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    if let Some(stuck) = waits_for.iter().position(|&it| it > 0) {
        let cycle = cycle_before(stuck, &earlier, &waits_for).into_iter();
        let names = cycle.map(|it| classes[it].name.clone());
        return Err(ChainError::Cycle(names.collect()));
    }
    Ok(chains.into_values().filter(|it| it.len() > 1).collect())
}

fn earlier_of(classes: &[TestClass]) -> Result<Vec<Vec<usize>>, ChainError> {
    let places = HashMap::<&String, usize>::from_iter(classes.iter().map(|it| &it.name).zip(0..));
    let of_class = |class: &TestClass| {
        let place = |name: &String| {
            let missing = || ChainError::Missing {
                class: class.name.clone(),
                missing: name.clone(),
            };
            places.get(name).copied().ok_or_else(missing)
        };
        class.after.iter().map(place).collect()
    };
    classes.iter().map(of_class).collect()
}

/// For each class, the first one that it is connected with.
fn groups(earlier: &[Vec<usize>], later: &[Vec<usize>]) -> Vec<usize> {
    let mut group = vec![usize::MAX; earlier.len()];
    for first in 0..earlier.len() {
        let mut open = vec![first];
        while let Some(class) = open.pop() {
            if group[class] == usize::MAX {
                group[class] = first;
                open.extend(earlier[class].iter().chain(&later[class]));
            }
        }
    }
    group
}

/// A class that still waits does so for another that waits, so walking back must come round.
fn cycle_before(mut class: usize, earlier: &[Vec<usize>], waits_for: &[usize]) -> Vec<usize> {
    let (mut path, mut steps) = (Vec::new(), HashMap::new());
    loop {
        path.push(class);
        if let Some(step) = steps.insert(class, path.len() - 1) {
            return path.drain(step..).rev().collect();
        }
        let waiting = earlier[class].iter().find(|&&it| waits_for[it] > 0);
        class = *waiting.expect("it waits for something");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a class, and then those that it follows.
    fn order(words: &str) -> Result<String, String> {
        let class = |word: &str| TestClass {
            name: word[..1].to_owned(),
            after: word[1..].chars().map(String::from).collect(),
            ..TestClass::default()
        };
        let classes = Vec::from_iter(words.split(' ').map(class));
        let names =
            |chain: Vec<usize>| String::from_iter(chain.iter().map(|&it| &*classes[it].name));
        let chains = chains(&classes).map_err(|it| it.to_string())?;
        Ok(Vec::from_iter(chains.into_iter().map(names)).join(" "))
    }

    #[test]
    fn connected_classes_form_one_chain() {
        assert_eq!(order("a b c").unwrap(), "");
        assert_eq!(order("ac b c de e").unwrap(), "ca ed");
        assert_eq!(order("abc bd cdd d x").unwrap(), "dbca");
        assert_eq!(order("a b cab").unwrap(), "abc");
    }

    #[test]
    fn a_cycle_is_shown_without_what_only_hangs_on_it() {
        let cycle = |words| order(words).unwrap_err();
        assert!(cycle("xa ac ba cby y").ends_with(": a -> b -> c -> a"));
        assert!(cycle("aa").ends_with(": a -> a"));
    }

    #[test]
    fn an_absent_class_is_named() {
        let said = "b must run after z, which is not in its suite";
        assert_eq!(order("a baz").unwrap_err(), said);
    }
}
