//! The digests of a class's parts, each of which counts for other tests.

use furrow_bytecode::access::{PRIVATE, STATIC};
use furrow_bytecode::{ClassError, ClassFile, Meaning, Member};
use furrow_reset::has_state;
use xxhash_rust::xxh3::xxh3_64;

use crate::{World, digest};

/// These bits of a method's digest come from its name and descriptor alone, so that a change can be
/// put down to a method without any name being stored.
pub const NAME_BITS: u64 = 0xffff;

pub struct Print {
    /// What decides how the class links and dispatches. It counts wherever the class is used.
    pub shape: Part,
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
        let linked = class.methods.iter().filter(|it| shapes(it, &class));
        for member in class.fields.iter().chain(linked) {
            meaning.declaration(member)?;
        }
        // The verifier loads classes for code that never runs, and fails if one has gone.
        let mut missing = Vec::from_iter(class.pool.type_names().filter(|it| world.lacks(it)));
        missing.sort_unstable();
        missing.dedup();
        meaning.bytes.extend(digest(missing).to_be_bytes());
        meaning.names = class.interfaces.clone();
        meaning.names.extend(class.superclass);
        let shape = take(meaning);

        meaning.outline()?;
        let outline = take(meaning);

        let has_initializer = class.methods.iter().any(|it| it.name == "<clinit>");
        let is_initialized_once = has_initializer && !has_state(&class)?;
        let method = |method| {
            meaning.declaration(method)?;
            meaning.body(method)?;
            let (mut part, name) = (take(meaning), method.name);
            part.digest = part.digest & !NAME_BITS | digest((name, method.descriptor)) & NAME_BITS;
            Ok(Method {
                name: name.to_owned(),
                part,
                runs_once: is_initialized_once && matches!(name, "<clinit>" | "<init>" | "$values"),
            })
        };
        Ok(Self {
            shape,
            outline,
            methods: class.methods.iter().map(method).collect::<Result<_, _>>()?,
            file: xxh3_64(bytes),
        })
    }

    /// What has become of the method that had this digest.
    pub fn successor(&self, digest: u64) -> Option<&Method> {
        let mut methods = self.methods.iter();
        methods.find(|it| (it.part.digest ^ digest) & NAME_BITS == 0)
    }
}

/// Whether adding the method could change what happens to code that never called it: by overriding
/// or hiding another, or by running as the class is initialized.
fn shapes(method: &Member, class: &ClassFile) -> bool {
    match method.name {
        "<clinit>" => true,
        "<init>" => false,
        _ if method.is(PRIVATE) => false,
        _ => !method.is(STATIC) || class.superclass != Some("java/lang/Object"),
    }
}
