//! The digests of a class's parts, each of which counts for other tests.

use furrow_bytecode::access::{ABSTRACT, FINAL, PRIVATE, STATIC};
use furrow_bytecode::{ClassError, ClassFile, Meaning, Member};
use furrow_reset::has_state;
use xxhash_rust::xxh3::xxh3_64;

use crate::inputs::UsedClass;
use crate::{World, digest};

/// These bits of a method's digest come from its name and descriptor alone, so that a change can be
/// put down to a method without any name being stored.
pub const NAME_BITS: u64 = 0xffff;

/// Supertypes that have no methods but those of `OBJECT_METHODS`.
const BARE_TYPES: [&str; 3] = [
    "java/io/Serializable",
    "java/lang/Cloneable",
    "java/lang/Object",
];
const OBJECT_METHODS: [&str; 5] = ["clone", "equals", "finalize", "hashCode", "toString"];

pub struct Print {
    /// The digest of what decides how the class links, whichever methods a test calls.
    linkage: u64,
    /// The direct ones, less `BARE_TYPES`.
    pub supertypes: Vec<String>,
    /// What reflection shows.
    pub outline: Part,
    /// In the order of the class file.
    pub methods: Vec<Method>,
    /// Of all its bytes.
    pub file: u64,
}

pub struct Part {
    pub digest: u64,
    /// The classes of the project that it names.
    pub names: Vec<String>,
}

pub struct Method {
    pub name: String,
    pub part: Part,
    /// It may be part of an initializer that no reset runs again, and so counts wherever the class
    /// is used.
    pub runs_once: bool,
    /// The digest of its declaration, if that could draw calls away from a method of the same name.
    rivalry: Option<u64>,
}

/// The names and descriptors of the methods that a test ran, in whatever class, by `NAME_BITS`.
pub struct Calls(Vec<bool>);

impl Calls {
    pub fn of(classes: &[UsedClass]) -> Self {
        let mut called = vec![false; NAME_BITS as usize + 1];
        for digest in classes.iter().flat_map(|it| &it.methods) {
            called[(digest & NAME_BITS) as usize] = true;
        }
        Self(called)
    }

    fn include(&self, method: &Method) -> bool {
        self.0[(method.part.digest & NAME_BITS) as usize]
    }
}

impl Print {
    pub fn of(bytes: &[u8], world: &World) -> Result<Self, ClassError> {
        let class = ClassFile::parse(bytes)?;
        let meaning = &mut Meaning::new(&class)?;
        let take = |meaning: &mut Meaning| {
            let digest = xxh3_64(&meaning.bytes);
            meaning.bytes.clear();
            meaning.names.retain(|it| !it.starts_with("java/"));
            meaning.names.sort_unstable();
            meaning.names.dedup();
            let names = meaning.names.drain(..).filter(|it| world.has_class(it));
            let names = names.map(str::to_owned).collect();
            Part { digest, names }
        };

        meaning.header()?;
        let linked = class.methods.iter().filter(|it| always_counts(it));
        for member in class.fields.iter().chain(linked) {
            meaning.declaration(member)?;
        }
        // The verifier loads classes for code that never runs, and fails if one has gone.
        let mut missing = Vec::from_iter(class.pool.type_names().filter(|it| world.lacks(it)));
        missing.sort_unstable();
        missing.dedup();
        meaning.bytes.extend(digest(missing).to_be_bytes());
        meaning.names.clear();
        let linkage = take(meaning).digest;
        let supertypes = class.interfaces.iter().chain(&class.superclass);
        let supertypes = supertypes.filter(|it| !BARE_TYPES.contains(it));

        meaning.outline()?;
        let outline = take(meaning);

        let has_initializer = class.methods.iter().any(|it| it.name == "<clinit>");
        let is_initialized_once = has_initializer && !has_state(&class)?;
        let method = |method| {
            meaning.declaration(method)?;
            let rivalry = can_rival(method, &class).then(|| xxh3_64(&meaning.bytes));
            meaning.body(method)?;
            let (mut part, name) = (take(meaning), method.name);
            part.digest = part.digest & !NAME_BITS | digest((name, method.descriptor)) & NAME_BITS;
            Ok(Method {
                name: name.to_owned(),
                part,
                // The JDK keeps what an enum's `values` gave it.
                runs_once: is_initialized_once
                    && matches!(name, "<clinit>" | "<init>" | "$values" | "values"),
                rivalry,
            })
        };
        Ok(Self {
            linkage,
            supertypes: supertypes.map(|&it| it.to_owned()).collect(),
            outline,
            methods: class.methods.iter().map(method).collect::<Result<_, _>>()?,
            file: xxh3_64(bytes),
        })
    }

    /// The digest of what decides how the class links, and where a test's calls go. A new method
    /// can only take over calls that went to another of its name. Those are among `calls`, unless
    /// the class `meets_outsiders`, whose methods have no probes.
    pub fn shape(&self, calls: &Calls, meets_outsiders: bool) -> u64 {
        let methods = self.methods.iter();
        let methods = methods.filter(|it| meets_outsiders || calls.include(it));
        (methods.filter_map(|it| it.rivalry)).fold(self.linkage, u64::wrapping_add)
    }

    /// What has become of the method that had this digest.
    pub fn successor(&self, digest: u64) -> Option<&Method> {
        let mut methods = self.methods.iter();
        methods.find(|it| (it.part.digest ^ digest) & NAME_BITS == 0)
    }
}

/// Whether the method matters even to a test that ran none of its name.
fn always_counts(method: &Member) -> bool {
    let binds_subtypes = !method.is(PRIVATE) && (method.is(ABSTRACT) || method.is(FINAL));
    binds_subtypes || method.name == "<clinit>" || OBJECT_METHODS.contains(&method.name)
}

/// Whether the method could override or hide another.
fn can_rival(method: &Member, class: &ClassFile) -> bool {
    let inherits_statics = class.superclass != Some("java/lang/Object");
    method.name != "<init>" && !method.is(PRIVATE) && (inherits_statics || !method.is(STATIC))
}
