//! Chooses the classes that start before a suite is surveyed.
//!
//! Without history the coordinator starts with a suite's first classes. A slow one among them would
//! hold its worker long after the survey has found better ones, so small ones are put there.

use std::collections::HashSet;
use std::fs;
use std::iter::successors;
use std::path::PathBuf;

use furrow_bytecode::ClassFile;
use furrow_protocol::{Isolation, Job, Order, Suite};

/// Only so many classes are read, since the first test waits.
const CANDIDATES: usize = 64;
/// One candidate in so many may move, so that only the smallest do.
const SHARE: usize = 16;
const MOST_ANCESTORS: usize = 16;

pub fn put_small_classes_first(job: &mut Job) {
    // Without isolation the order bears on verdicts.
    if job.order == Order::Dependence && job.isolation != Isolation::None {
        let workers = match job.workers {
            0 => usize::MAX,
            workers => workers,
        };
        (job.suites.iter_mut()).for_each(|it| open_suite(it, workers));
    }
}

fn open_suite(suite: &mut Suite, workers: usize) {
    let count = workers.min(suite.classes.len().min(CANDIDATES) / SHARE);
    if count == 0 {
        return;
    }
    let launch = &suite.launch;
    let entries = launch.module_path.iter().chain(&launch.class_path);
    let entries = entries.map(|it| launch.working_dir.join(it));
    let folders = Vec::from_iter(entries.filter(|it| it.is_dir()));
    // Where chains leave a choice, their order is the suite's.
    let followed = HashSet::<_>::from_iter(suite.classes.iter().flat_map(|it| &it.after));
    let classes = suite.classes.iter();
    let free = classes.filter(|it| it.after.is_empty() && !followed.contains(&it.name));
    let sized =
        (free.take(CANDIDATES)).filter_map(|it| Some((size(&it.name, &folders)?, &it.name)));
    let mut sized = Vec::from_iter(sized);
    sized.sort_unstable();
    let first = Vec::from_iter(sized.iter().take(count).map(|it| it.1.clone()));
    suite.classes.sort_by_key(|it| !first.contains(&it.name));
}

/// The bytes of a class and of its superclasses, whose tests it runs too. `None` if no folder has it.
fn size(class: &str, folders: &[PathBuf]) -> Option<usize> {
    let read = |name: &str| {
        let file = format!("{}.class", name.replace('.', "/"));
        folders.iter().find_map(|it| fs::read(it.join(&file)).ok())
    };
    let parent = |bytes: &Vec<u8>| read(ClassFile::parse(bytes).ok()?.superclass?);
    let files = successors(read(class), parent).take(MOST_ANCESTORS);
    files.map(|it| it.len()).reduce(|sum, it| sum + it)
}
