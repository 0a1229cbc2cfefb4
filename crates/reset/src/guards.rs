//! Puts a guard at each point in a class where the JVM would initialize another.

use std::sync::Arc;

use furrow_bytecode::access::{FINAL, NATIVE, STATIC};
use furrow_bytecode::opcode::*;
use furrow_bytecode::{ClassError, ClassFile, Code, Editor, Instruction, Member, Splice};
use rustc_hash::FxHashMap;

use crate::hierarchy::{Hierarchy, Summary};
use crate::kept::JACOCO_METHOD;
use crate::{Doubt, Rewritten, Statics, dotted};

const GUARD: &str = "furrow/reset/Guard";

/// Call sites that these link hold no state of a test's. Pattern switches do, but the runtime
/// links them again.
const STATELESS_LINKERS: [&str; 6] = [
    "java/lang/invoke/LambdaMetafactory",
    "java/lang/invoke/StringConcatFactory",
    "java/lang/runtime/ObjectMethods",
    "java/lang/runtime/SwitchBootstraps",
    "scala/runtime/LambdaDeserialize",
    "scala/runtime/SymbolLiteral",
];

type Result<T> = std::result::Result<T, ClassError>;

/// Rewrites a class of the application loader's class path. `on_disk` outlines its file, which an
/// earlier agent may since have changed into `class`.
pub fn rewrite_resident(
    class: &ClassFile,
    on_disk: Arc<Summary>,
    hierarchy: &mut Hierarchy,
) -> Result<Rewritten> {
    let names =
        |summary: &Summary| Vec::from_iter(summary.statics.iter().map(|it| it.name.clone()));
    let is_unchanged = names(&on_disk) == names(&Summary::of(class)?);
    let statics = hierarchy.needs_guard(class.name).then(|| Statics {
        class: class.name.to_owned(),
        has_initializer: on_disk.has_state && class.methods.iter().any(is_initializer),
        parents: hierarchy.parents(&on_disk),
        fields: if on_disk.has_state {
            on_disk.statics.clone()
        } else {
            Vec::new()
        },
    });
    let mut guards = Guards::new(class, on_disk, hierarchy, true);
    if !is_unchanged {
        let reason = format!("an agent changed the statics of {}", dotted(class.name));
        guards.doubt = Some(Doubt::Distrust(reason));
    } else if statics.is_some()
        && class
            .methods
            .iter()
            .any(|it| it.is(NATIVE) && it.is(STATIC))
    {
        // Such a method has no body to put a guard in.
        let reason = format!("{} has native methods", dotted(class.name));
        guards.doubt = Some(Doubt::Distrust(reason));
    } else if let Some(linker) = stateful_linker(class)? {
        let reason = format!("linked call sites with {}", dotted(linker));
        guards.doubt = Some(Doubt::Retire(reason));
    }
    for field in statics
        .iter()
        .flat_map(|it| &it.fields)
        .filter(|it| it.loses_final)
    {
        let mut fields = class.fields.iter();
        if let Some(field) = fields.find(|it| it.name == field.name) {
            guards.editor.set_access(field, field.access & !FINAL);
        }
    }
    guards.finish(statics)
}

/// Rewrites a class that was made at run time or by another loader. It is never reset, and the
/// names in it may mean other classes than they do on the class path.
pub fn rewrite_visitor(class: &ClassFile, hierarchy: &mut Hierarchy) -> Result<Rewritten> {
    Guards::new(class, Arc::new(Summary::of(class)?), hierarchy, false).finish(None)
}

fn is_initializer(method: &Member) -> bool {
    method.name == "<clinit>"
}

fn stateful_linker<'a>(class: &ClassFile<'a>) -> Result<Option<&'a str>> {
    let linkers = class.bootstrap_methods()?;
    // `invoke` is how javac builds the labels of a pattern switch.
    let has_switch = linkers
        .iter()
        .any(|it| it.owner.ends_with("/SwitchBootstraps"));
    let stateful = linkers.into_iter().find(|it| {
        let is_label = has_switch && it.owner == "java/lang/invoke/ConstantBootstraps";
        !(STATELESS_LINKERS.contains(&it.owner) || it.name == JACOCO_METHOD || is_label)
    });
    Ok(stateful.map(|it| it.owner))
}

struct Guards<'c, 'a, 'h, 's> {
    class: &'c ClassFile<'a>,
    own: Arc<Summary>,
    hierarchy: &'h mut Hierarchy<'s>,
    is_resident: bool,
    editor: Editor<'c, 'a>,
    /// The constant that holds each guarded class's number.
    numbers: FxHashMap<String, u16>,
    relocations: Vec<(usize, String)>,
    doubt: Option<Doubt>,
}

impl<'c, 'a, 'h, 's> Guards<'c, 'a, 'h, 's> {
    fn new(
        class: &'c ClassFile<'a>,
        own: Arc<Summary>,
        hierarchy: &'h mut Hierarchy<'s>,
        is_resident: bool,
    ) -> Self {
        Self {
            class,
            own,
            hierarchy,
            is_resident,
            editor: Editor::new(class),
            numbers: FxHashMap::default(),
            relocations: Vec::new(),
            doubt: None,
        }
    }

    fn finish(mut self, statics: Option<Statics>) -> Result<Rewritten> {
        for method in self
            .class
            .methods
            .iter()
            .filter(|it| it.name != JACOCO_METHOD)
        {
            if let Some(code) = self.class.code(method)? {
                let mut splice = self.prologue(method, statics.as_ref())?;
                splice.replacements = self.replacements(method, &code)?;
                splice.extra_stack = 2;
                self.editor.splice(&code, &splice)?;
            }
        }
        Ok(Rewritten {
            bytes: self.editor.finish(),
            relocations: self.relocations,
            statics,
            doubt: self.doubt,
            whole_jar_is_kept: false,
        })
    }

    /// Guarding the callee covers every way to call it: directly, by lambda and by reflection.
    fn prologue(&mut self, method: &Member, statics: Option<&Statics>) -> Result<Splice> {
        let mut splice = Splice::default();
        let name = self.class.name;
        match statics {
            Some(statics) if is_initializer(method) && !statics.has_initializer => {}
            Some(_) if is_initializer(method) => {
                splice.prologue.extend(self.number(name)?);
                splice.prologue.extend(self.call("mayInitialize", "(I)Z")?);
                splice.prologue_may_return = true;
            }
            Some(_) if method.is(STATIC) || method.name == "<init>" => {
                splice.prologue = self.guard(name, name)?;
            }
            None if is_initializer(method) && !self.is_resident => {
                for parent in self.hierarchy.parents(&self.own) {
                    splice.prologue.extend(self.guard(&parent, name)?);
                }
            }
            _ => {}
        }
        Ok(splice)
    }

    fn replacements(&mut self, method: &Member, code: &Code) -> Result<Vec<(usize, Vec<u8>)>> {
        let own_is_guarded = method.is(STATIC) || method.name == "<init>" || !self.is_resident;
        let targets = code.jump_targets();
        let mut replacements = Vec::new();
        // What was guarded on the one path that leads here, which began at `block`.
        let (mut block, mut guarded) = (0, Vec::new());
        for instruction in &code.instructions {
            let opcode = instruction.opcode();
            if !matches!(opcode, GETSTATIC | PUTSTATIC | NEW) {
                continue;
            }
            let Some((owner, target, field)) = self.initialized_by(instruction)? else {
                continue;
            };
            if let (GETSTATIC, Some(index)) = (opcode, field)
                && let Some(read) = self.read_constant(&target, index)?
            {
                replacements.push((instruction.offset, read));
                continue;
            }
            let this_block = targets.partition_point(|&it| it <= instruction.offset);
            if this_block != block {
                (block, guarded) = (this_block, Vec::new());
            }
            let is_own = target.name == self.class.name;
            if is_own && own_is_guarded || guarded.contains(&target.name) {
                continue;
            }
            let guard = self.guard(&target.name, owner)?;
            let parts = match opcode {
                NEW => [instruction.bytes, &guard],
                _ => [&guard, instruction.bytes],
            };
            replacements.push((instruction.offset, parts.concat()));
            guarded.push(target.name.clone());
        }
        Ok(replacements)
    }

    /// If the instruction needs a guard: the class that it names, the class that it initializes,
    /// and the place of its field.
    #[expect(clippy::type_complexity, reason = "it has one caller")]
    fn initialized_by(
        &mut self,
        instruction: &Instruction,
    ) -> Result<Option<(&'a str, Arc<Summary>, Option<usize>)>> {
        let pool = &self.class.pool;
        let found = if instruction.opcode() == NEW {
            let made = pool.class_name(instruction.constant())?;
            self.summary(made).map(|class| (made, class, None))
        } else {
            let field = pool.member(instruction.constant())?;
            let owner = self.summary(field.owner);
            let declarer =
                owner.and_then(|it| self.hierarchy.declarer(it, field.name, field.descriptor));
            declarer.map(|(class, index)| (field.owner, class, Some(index)))
        };
        Ok(found.filter(|(_, class, _)| self.hierarchy.needs_guard(&class.name)))
    }

    fn summary(&mut self, class: &str) -> Option<Arc<Summary>> {
        match class == self.class.name {
            true => Some(self.own.clone()),
            false => self.hierarchy.summary(class),
        }
    }

    /// An interface's fields stay final, so compiled code would keep their first values. This
    /// reads one through the runtime instead.
    fn read_constant(&mut self, owner: &Summary, index: usize) -> Result<Option<Vec<u8>>> {
        if !owner.is_interface || !self.is_resident {
            return Ok(None);
        }
        let descriptor = owner.statics[index].descriptor.as_str();
        let (getter, result) = match descriptor {
            "J" => ("longConstant", "(II)J"),
            "F" => ("floatConstant", "(II)F"),
            "D" => ("doubleConstant", "(II)D"),
            "Z" | "B" | "C" | "S" | "I" => ("intConstant", "(II)I"),
            _ => ("objectConstant", "(II)Ljava/lang/Object;"),
        };
        let mut read = Vec::from(self.number(&owner.name)?);
        read.extend(with_operand(SIPUSH, index as u16));
        read.extend(self.call(getter, result)?);
        if descriptor.len() > 1 {
            if !self.can_name(descriptor) {
                let reason = format!(
                    "read a constant of a hidden type from {}",
                    dotted(&owner.name)
                );
                self.doubt.get_or_insert(Doubt::Retire(reason));
                return Ok(None);
            }
            read.extend(crate::hooks::cast(&mut self.editor, descriptor)?);
        }
        Ok(Some(read))
    }

    /// Reading a field needs no access to its type, but a cast does.
    fn can_name(&mut self, descriptor: &str) -> bool {
        let package = |class: &str| class.rsplit_once('/').map(|(it, _)| it.to_owned());
        let element = descriptor.trim_start_matches('[');
        let Some(class) = element
            .strip_prefix('L')
            .and_then(|it| it.strip_suffix(';'))
        else {
            return true;
        };
        package(class) == package(self.class.name)
            || self.hierarchy.summary(class).is_none_or(|it| it.is_public)
    }

    /// `witness` is `class` or a subtype, under the name by which this class knows it.
    fn guard(&mut self, class: &str, witness: &str) -> Result<Vec<u8>> {
        let mut guard = Vec::new();
        if self.is_resident {
            guard.extend(self.number(class)?);
            guard.extend(self.call("check", "(I)V")?);
        } else {
            // An empty array names a class in any version of the class file format.
            guard.push(ICONST_0);
            guard.extend(with_operand(
                ANEWARRAY,
                self.editor.class_constant(witness)?,
            ));
            guard.extend(self.number(class)?);
            guard.extend(self.call("checkIfShared", "(Ljava/lang/Object;I)V")?);
        }
        Ok(guard)
    }

    fn number(&mut self, class: &str) -> Result<[u8; 3]> {
        if !self.numbers.contains_key(class) {
            let (index, offset) = self.editor.blank_integer()?;
            self.numbers.insert(class.to_owned(), index);
            self.relocations.push((offset, class.to_owned()));
        }
        Ok(with_operand(LDC_W, self.numbers[class]))
    }

    fn call(&mut self, name: &str, descriptor: &str) -> Result<[u8; 3]> {
        let method = self.editor.method_constant(GUARD, name, descriptor)?;
        Ok(with_operand(INVOKESTATIC, method))
    }
}
