//! Proves that a class's static state is the same whenever it is initialized, and never changes.
//!
//! Such a class needs no reset, so the JIT still folds its constants. The proof looks at one class
//! alone: its fields are final and of immutable types, and its initializer touches nothing that can
//! vary.

use furrow_bytecode::access::{FINAL, PRIVATE, STATIC, SYNTHETIC};
use furrow_bytecode::opcode::*;
use furrow_bytecode::{ClassError, ClassFile, Instruction, Member, MemberRef};

use crate::kept::JACOCO_FIELD;

const BOXES: [&str; 8] = [
    "java/lang/Boolean",
    "java/lang/Byte",
    "java/lang/Character",
    "java/lang/Double",
    "java/lang/Float",
    "java/lang/Integer",
    "java/lang/Long",
    "java/lang/Short",
];

const VALUES: [&str; 6] = [
    "java/lang/Class",
    "java/lang/String",
    "java/math/BigDecimal",
    "java/math/BigInteger",
    "java/nio/charset/Charset",
    "java/util/regex/Pattern",
];

/// Whether the class has anything to reset. If not, its initializer runs once in a JVM.
pub fn has_state(class: &ClassFile) -> Result<bool, ClassError> {
    let mut statics = class.fields.iter().filter(|field| field.is(STATIC));
    let mut methods = class.methods.iter();
    let Some(initializer) = methods.find(|method| method.name == "<clinit>") else {
        return Ok(statics.any(|field| !field.is(FINAL) && field.name != JACOCO_FIELD));
    };
    let proof = Proof {
        class,
        instances_are_values: instances_are_values(class),
    };
    Ok(!(statics.all(|field| proof.is_constant(field)) && proof.is_inert(initializer, 0)?))
}

/// True of a plain enum, and of a singleton without fields.
fn instances_are_values(class: &ClassFile) -> bool {
    let mut fields = class.fields.iter().filter(|field| !field.is(STATIC));
    match class.superclass {
        Some("java/lang/Enum") => {
            fields.all(|field| field.is(FINAL) && is_immutable(field.descriptor))
        }
        Some("java/lang/Object") => class.is(FINAL) && fields.next().is_none(),
        _ => false,
    }
}

fn class_of(descriptor: &str) -> Option<&str> {
    descriptor.strip_prefix('L')?.strip_suffix(';')
}

fn is_immutable(descriptor: &str) -> bool {
    descriptor.len() == 1
        || class_of(descriptor).is_some_and(|name| BOXES.contains(&name) || VALUES.contains(&name))
}

struct Proof<'c, 'a> {
    class: &'c ClassFile<'a>,
    instances_are_values: bool,
}

impl<'a> Proof<'_, 'a> {
    /// An enum's initializer calls a constructor, which may call a few others.
    const MAX_DEPTH: usize = 4;

    fn is_constant(&self, field: &Member) -> bool {
        let holds_own =
            |descriptor| self.instances_are_values && class_of(descriptor) == Some(self.class.name);
        // Only clones of an enum's array of constants ever leave it.
        let is_values_array = field.is(PRIVATE)
            && field.is(SYNTHETIC)
            && field.descriptor.strip_prefix('[').is_some_and(holds_own);
        field.is(FINAL)
            && (is_immutable(field.descriptor) || holds_own(field.descriptor) || is_values_array)
    }

    fn is_inert(&self, method: &Member<'a>, depth: usize) -> Result<bool, ClassError> {
        let Some(code) = self
            .class
            .code(method)?
            .filter(|_| depth <= Self::MAX_DEPTH)
        else {
            return Ok(false);
        };
        let mut callees = Vec::new();
        for instruction in &code.instructions {
            if !self.allows(instruction, &mut callees)? {
                return Ok(false);
            }
        }
        for callee in callees {
            let mut methods = self.class.methods.iter();
            match methods.find(|m| m.name == callee.name && m.descriptor == callee.descriptor) {
                Some(method) if self.is_inert(method, depth + 1)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Calls within the class are allowed here, and added to `callees` to be proved in turn.
    fn allows(
        &self,
        instruction: &Instruction,
        callees: &mut Vec<MemberRef<'a>>,
    ) -> Result<bool, ClassError> {
        let (pool, constant) = (&self.class.pool, instruction.constant());
        Ok(match instruction.opcode() {
            LDC | LDC_W | LDC2_W => pool.is_literal(constant),
            opcode @ GETSTATIC..=PUTFIELD => {
                let field = pool.member(constant)?;
                let is_own = field.owner == self.class.name
                    && self.class.fields.iter().any(|own| own.name == field.name);
                is_own || opcode == GETSTATIC && is_jdk_constant(field)
            }
            INVOKEVIRTUAL..=INVOKESTATIC => {
                let method = pool.member(constant)?;
                let is_own = method.owner == self.class.name
                    && self.instances_are_values
                    && matches!(method.name, "<init>" | "$values");
                if is_own && !callees.contains(&method) {
                    callees.push(method);
                }
                is_own || is_pure(method)
            }
            NEW => {
                let made = pool.class_name(constant)?;
                made == self.class.name || VALUES.contains(&made)
            }
            // Constants, locals, arithmetic and branches.
            NOP..=RETURN | NEWARRAY..=ARRAYLENGTH | CHECKCAST => true,
            _ => false,
        })
    }
}

fn is_jdk_constant(field: MemberRef) -> bool {
    is_immutable(field.descriptor)
        && (field.owner == "java/nio/charset/StandardCharsets"
            || BOXES.contains(&field.owner)
            || VALUES.contains(&field.owner))
}

fn is_pure(method: MemberRef) -> bool {
    match (method.owner, method.name) {
        ("java/lang/Object" | "java/lang/Enum", "<init>")
        | ("java/lang/Class", "desiredAssertionStatus" | "getName")
        | ("java/lang/String", "length" | "charAt")
        | ("java/math/BigDecimal" | "java/math/BigInteger", "<init>" | "valueOf")
        | ("java/util/regex/Pattern", "compile") => true,
        (owner, name) => BOXES.contains(&owner) && name == "valueOf",
    }
}
