//! Descriptors of fields and methods (JVMS 4.3).

use crate::{ClassError, Result};

const MALFORMED: ClassError = ClassError::Malformed("a bad descriptor");

/// The descriptors of a method's parameters, and that of its result.
pub fn split(method: &str) -> Result<(Vec<&str>, &str)> {
    let mut rest = method.strip_prefix('(').ok_or(MALFORMED)?;
    let mut parameters = Vec::new();
    loop {
        if let Some(result) = rest.strip_prefix(')') {
            return Ok((parameters, result));
        }
        let element = rest.trim_start_matches('[');
        let length = match element.starts_with('L') {
            true => element.find(';').ok_or(MALFORMED)? + 1,
            false => 1,
        };
        let parameter;
        (parameter, rest) =
            (rest.split_at_checked(rest.len() - element.len() + length)).ok_or(MALFORMED)?;
        parameters.push(parameter);
    }
}

/// How many slots a value takes.
pub fn width(descriptor: &str) -> usize {
    match descriptor {
        "V" => 0,
        "J" | "D" => 2,
        _ => 1,
    }
}

/// What a class constant would hold for a reference type.
pub fn class_name(descriptor: &str) -> Option<&str> {
    match descriptor.strip_prefix('L') {
        Some(name) => name.strip_suffix(';'),
        None => Some(descriptor).filter(|it| it.starts_with('[')),
    }
}

/// As Java source would name the type, without its package.
pub fn simple_name(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let name = match element {
        "Z" => "boolean",
        "B" => "byte",
        "C" => "char",
        "S" => "short",
        "I" => "int",
        "J" => "long",
        "F" => "float",
        "D" => "double",
        _ => (class_name(element).and_then(|it| it.rsplit('/').next())).unwrap_or(element),
    };
    name.to_owned() + &"[]".repeat(descriptor.len() - element.len())
}
