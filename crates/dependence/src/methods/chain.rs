//! Tells a derivation as a chain of methods.

use super::influence::{Influence, Meaning};
use super::rules::Rule;
use super::solver::Solver;
use super::types::TypeId;
use super::{Cause, Step};

/// A chain is easiest to follow if it only goes down through calls.
pub fn is_detour(influence: &Influence, rule: &Rule) -> bool {
    let [premise, conclusion] =
        [rule.premise, rule.conclusion].map(|it| influence.meanings[it as usize]);
    match (premise, conclusion) {
        (Meaning::Reached(callee) | Meaning::HasEffect(callee), Meaning::HasEffect(caller)) => {
            callee != caller
        }
        (_, Meaning::Read(..)) => true,
        _ => false,
    }
}

/// It ends at the first method of the class `to`.
pub fn chain(solver: &Solver, influence: &Influence, way: &[Rule], to: TypeId) -> Vec<Step> {
    let program = &solver.program;
    let meaning = |fact: u32| influence.meanings[fact as usize];
    let mut steps = Vec::<Step>::new();
    // Hubs and lambdas' classes are left out, so the first cause since the last step is kept.
    let mut pending = Some(Cause::Callable);
    let mut last = None;
    let mut meanings = Vec::from_iter(way.iter().map(|it| meaning(it.conclusion)));
    meanings.retain(|it| !matches!(it, Meaning::Junction(_)));
    let uses = |caller, callee| {
        let edges = solver.edges.iter().filter(|it| it.callee == callee);
        let mut sites = edges.map(|it| &solver.sites[it.site as usize]);
        sites.any(|it| it.frame == caller && it.call.is_used)
    };
    for (&premise, &conclusion) in [Meaning::Always].iter().chain(&meanings).zip(&meanings) {
        let (frame, cause) = match (premise, conclusion) {
            (_, Meaning::Read(_, field)) => {
                let place = Cause::Heap(program.describe_field(field));
                pending = Some(if steps.is_empty() {
                    Cause::Callable
                } else {
                    place
                });
                continue;
            }
            (Meaning::Unbounded, _) => {
                let method = program.types[to].name.replace('/', ".");
                steps.push(Step {
                    method,
                    cause: Cause::Reflection,
                });
                break;
            }
            (_, Meaning::Root(frame)) => (frame, Cause::Callable),
            (Meaning::HasEffect(_), Meaning::HasEffect(frame)) => (frame, Cause::Control),
            (Meaning::Reached(_), Meaning::HasEffect(frame)) => (frame, Cause::Control),
            (Meaning::Reached(caller), Meaning::Reached(frame)) if !uses(caller, frame) => {
                (frame, Cause::Throw)
            }
            (_, Meaning::Reached(frame) | Meaning::Matters(frame) | Meaning::HasEffect(frame)) => {
                (frame, Cause::Result)
            }
            _ => continue,
        };
        let method = solver.frames[frame as usize].method;
        let Some(method) = method.filter(|&it| program.method(it).member.is_some()) else {
            pending.get_or_insert(cause);
            continue;
        };
        if last.replace(method) != Some(method) {
            let cause = pending.unwrap_or(cause);
            steps.push(Step {
                method: program.describe(method),
                cause,
            });
        }
        pending = None;
        if program.method(method).owner == to {
            break;
        }
    }
    steps
}
