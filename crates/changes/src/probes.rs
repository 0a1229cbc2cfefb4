//! Makes each method of a class say that it ran.

use furrow_bytecode::opcode::{INVOKESTATIC, LDC_W, with_operand};
use furrow_bytecode::{ClassError, ClassFile, Editor, Splice};
use rustc_hash::FxHashMap;

/// The size of the runtime's table of probes.
pub const CAPACITY: usize = 1 << 18;

/// `bytes` is `built`, or what agents have made of it. The methods of `built` get the numbers from
/// `first` on. Gives `None` if there is no code to probe.
pub fn add_probes(
    bytes: &[u8],
    built: &ClassFile,
    first: usize,
) -> Result<Option<Vec<u8>>, ClassError> {
    let methods = built.methods.iter().map(|it| (it.name, it.descriptor));
    let numbers = FxHashMap::from_iter(methods.zip(first as u32..));
    let class = ClassFile::parse(bytes)?;
    let mut editor = Editor::new(&class);
    let mut blanks = Vec::new();
    for method in &class.methods {
        if let Some(number) = numbers.get(&(method.name, method.descriptor))
            && let Some(code) = class.code(method)?
        {
            let (constant, offset) = editor.blank_integer()?;
            let hit = editor.method_constant("furrow/reset/Probe", "hit", "(I)V")?;
            let calls = [(LDC_W, constant), (INVOKESTATIC, hit)];
            let splice = Splice {
                prologue: calls.map(|(opcode, it)| with_operand(opcode, it)).concat(),
                extra_stack: 1,
                ..Splice::default()
            };
            editor.splice(&code, &splice)?;
            blanks.push((offset, number));
        }
    }
    Ok(editor.finish().map(|mut probed| {
        for (offset, number) in blanks {
            probed[offset..offset + 4].copy_from_slice(&number.to_be_bytes());
        }
        probed
    }))
}
