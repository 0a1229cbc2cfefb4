//! Guesses, from a method's branches alone, how likely and how often each instruction runs.

use furrow_bytecode::Code;
use furrow_bytecode::opcode::*;

const MOST_BRANCHES: i32 = 2;
const BEFORE_A_THROW: u8 = 4;

#[derive(Clone, Copy)]
pub struct Place {
    /// One for each branch that can pass over it, and more on the way to a `throw`.
    pub doubt: u8,
    /// How many loops it is in.
    pub loops: i32,
}

/// One for each instruction.
pub fn places(code: &Code) -> Vec<Place> {
    let instructions = &code.instructions;
    // How many more branches pass over each instruction than over the one before, by direction.
    let mut forward = vec![0; instructions.len() + 1];
    let mut backward = forward.clone();
    for (index, instruction) in instructions.iter().enumerate() {
        if let Some(target) = instruction.targets().max() {
            let target = instructions.partition_point(|it| it.offset < target);
            let (changes, first, end) = match target > index {
                true => (&mut forward, index + 1, target),
                false => (&mut backward, target, index),
            };
            changes[first] += 1;
            changes[end] -= 1;
        }
    }
    let (mut branches, mut loops) = (0, 0);
    let place = |index: usize| {
        branches += forward[index];
        loops += backward[index];
        let doubt = branches.min(MOST_BRANCHES) as u8;
        Place { doubt, loops }
    };
    let mut places = Vec::from_iter((0..instructions.len()).map(place));
    let mut throws = false;
    for (instruction, place) in instructions.iter().zip(&mut places).rev() {
        match instruction.opcode() {
            ATHROW => throws = true,
            IFEQ..=RETURN | IFNULL | IFNONNULL => throws = false,
            _ => {}
        }
        place.doubt += u8::from(throws) * BEFORE_A_THROW;
    }
    places
}
