//! The supertypes of a project's classes, for the surveys that read no library.

use furrow_bytecode::ClassFile;

use crate::Project;

/// Far above any real class, and it keeps a generated chain of thousands from costing its square.
const MAX_ANCESTORS: usize = 64;

pub fn parents<'a>(file: &ClassFile<'a>) -> impl Iterator<Item = &'a str> {
    file.superclass.iter().chain(&file.interfaces).copied()
}

/// The class, its superclasses and then their interfaces, as far as they are the project's.
pub fn ancestry(class: usize, project: &Project, files: &[ClassFile]) -> Vec<usize> {
    let superclass = |&it: &usize| project.index_of(files[it].superclass?);
    let superclasses = std::iter::successors(Some(class), superclass).take(MAX_ANCESTORS);
    let (mut found, mut next) = (Vec::from_iter(superclasses), 0);
    while let Some(&class) = found.get(next) {
        for interface in files[class]
            .interfaces
            .iter()
            .filter_map(|it| project.index_of(it))
        {
            if found.len() < MAX_ANCESTORS && !found.contains(&interface) {
                found.push(interface);
            }
        }
        next += 1;
    }
    found
}

/// Whether a library can call back methods of the class other than `Object`'s.
pub fn extends_library(ancestry: &[usize], project: &Project, files: &[ClassFile]) -> bool {
    let plain = [
        "java/lang/Object",
        "java/io/Serializable",
        "java/lang/Cloneable",
    ];
    let mut supertypes = ancestry.iter().flat_map(|&it| parents(&files[it]));
    supertypes.any(|it| !plain.contains(&it) && project.index_of(it).is_none())
}

/// Takes a binary or an internal name.
pub fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '/']).next().unwrap_or(class)
}
