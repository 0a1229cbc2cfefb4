//! Makes methods of the JDK, and of kept libraries, call the runtime's hooks.

use furrow_bytecode::access::STATIC;
use furrow_bytecode::opcode::*;
use furrow_bytecode::{ClassError, ClassFile, Editor, Member, Splice};

const FIRE_DESCRIPTOR: &str = "(Ljava/lang/Object;I[Ljava/lang/Object;)Ljava/lang/Object;";

/// Each primitive's descriptor, box, unboxing method and load instruction.
const PRIMITIVES: [(&str, &str, &str, u8); 8] = [
    ("Z", "java/lang/Boolean", "booleanValue", ILOAD),
    ("B", "java/lang/Byte", "byteValue", ILOAD),
    ("C", "java/lang/Character", "charValue", ILOAD),
    ("S", "java/lang/Short", "shortValue", ILOAD),
    ("I", "java/lang/Integer", "intValue", ILOAD),
    ("J", "java/lang/Long", "longValue", LLOAD),
    ("F", "java/lang/Float", "floatValue", FLOAD),
    ("D", "java/lang/Double", "doubleValue", DLOAD),
];

type Result<T> = std::result::Result<T, ClassError>;

#[derive(Clone, Debug)]
pub struct HookSite {
    pub hook: u16,
    /// The start of a method's name and descriptor, such as `forName(`.
    pub method: String,
    pub on_return: bool,
}

/// The class with its hooks, or `None` if no site names a method that it has.
pub fn add_hooks(bytes: &[u8], sites: &[HookSite]) -> Result<Option<Vec<u8>>> {
    let class = ClassFile::parse(bytes)?;
    let mut editor = Editor::new(&class);
    for method in &class.methods {
        let signature = [method.name, method.descriptor].concat();
        let (mut on_entry, mut on_return) = (Vec::new(), Vec::new());
        for site in sites.iter().filter(|it| signature.starts_with(&it.method)) {
            let calls = if site.on_return {
                &mut on_return
            } else {
                &mut on_entry
            };
            calls.extend(fire(&mut editor, method, site)?);
        }
        if on_entry.is_empty() && on_return.is_empty() {
            continue;
        }
        let Some(code) = class.code(method)? else {
            continue;
        };
        let returns = code.instructions.iter();
        let returns = returns.filter(|it| (IRETURN..=RETURN).contains(&it.opcode()));
        let splice = Splice {
            prologue: on_entry,
            prologue_may_return: false,
            replacements: returns
                .map(|it| (it.offset, [&on_return, it.bytes].concat()))
                .collect(),
            // The result, the hook, the array twice, an index and a wide argument.
            extra_stack: 7,
        };
        editor.splice(&code, &splice)?;
    }
    Ok(editor.finish())
}

/// Calls `Hook.fire(result, hook, arguments)`, and leaves the stack as deep as it was.
fn fire(editor: &mut Editor, method: &Member, site: &HookSite) -> Result<Vec<u8>> {
    let (mut arguments, result) = split_descriptor(method.descriptor)?;
    if !method.is(STATIC) {
        arguments.insert(0, "Ljava/lang/Object;");
    }
    let result = Some(result).filter(|&it| site.on_return && it != "V");
    let mut code = match result {
        Some(result) => boxing(editor, result)?,
        None => vec![ACONST_NULL],
    };
    code.extend(with_operand(SIPUSH, site.hook));
    code.extend(with_operand(SIPUSH, arguments.len() as u16));
    code.extend(with_operand(
        ANEWARRAY,
        editor.class_constant("java/lang/Object")?,
    ));
    let mut slot = 0_u8;
    for (index, argument) in arguments.into_iter().enumerate() {
        let load = primitive(argument).map_or(ALOAD, |(.., load)| load);
        code.push(DUP);
        code.extend(with_operand(SIPUSH, index as u16));
        code.extend([load, slot]);
        code.extend(boxing(editor, argument)?);
        code.push(AASTORE);
        slot = slot.saturating_add(if matches!(load, LLOAD | DLOAD) { 2 } else { 1 });
    }
    let fire = editor.method_constant("furrow/reset/Hook", "fire", FIRE_DESCRIPTOR)?;
    code.extend(with_operand(INVOKESTATIC, fire));
    match result.map(|it| (it, primitive(it))) {
        None => code.push(POP),
        Some((reference, None)) => code.extend(cast(editor, reference)?),
        Some((_, Some((descriptor, class, unbox, _)))) => {
            let unbox = editor.method_constant(class, unbox, &format!("(){descriptor}"))?;
            code.extend(with_operand(CHECKCAST, editor.class_constant(class)?));
            code.extend(with_operand(INVOKEVIRTUAL, unbox));
        }
    }
    Ok(code)
}

/// A cast to the reference type with this descriptor.
pub(crate) fn cast(editor: &mut Editor, descriptor: &str) -> Result<[u8; 3]> {
    let class = descriptor
        .strip_prefix('L')
        .and_then(|it| it.strip_suffix(';'));
    let constant = editor.class_constant(class.unwrap_or(descriptor))?;
    Ok(with_operand(CHECKCAST, constant))
}

fn primitive(descriptor: &str) -> Option<(&'static str, &'static str, &'static str, u8)> {
    PRIMITIVES.into_iter().find(|(it, ..)| *it == descriptor)
}

fn boxing(editor: &mut Editor, descriptor: &str) -> Result<Vec<u8>> {
    let Some((_, class, ..)) = primitive(descriptor) else {
        return Ok(Vec::new());
    };
    let value_of = editor.method_constant(class, "valueOf", &format!("({descriptor})L{class};"))?;
    Ok(with_operand(INVOKESTATIC, value_of).into())
}

/// The descriptors of a method's parameters, and that of its result.
fn split_descriptor(descriptor: &str) -> Result<(Vec<&str>, &str)> {
    let split = || {
        let (mut rest, result) = descriptor.strip_prefix('(')?.split_once(')')?;
        let mut parameters = Vec::new();
        while !rest.is_empty() {
            let element = rest.trim_start_matches('[');
            let length = if element.starts_with('L') {
                element.find(';')? + 1
            } else {
                1
            };
            let (parameter, after) = rest.split_at_checked(rest.len() - element.len() + length)?;
            parameters.push(parameter);
            rest = after;
        }
        Some((parameters, result))
    };
    split().ok_or(ClassError::Malformed("a bad method descriptor"))
}
