//! Changes to one instruction of a class file, which need no compiler.

use std::fmt;

use anyhow::{Context, Result};
use furrow_bytecode::opcode::{
    ACONST_NULL, DUP, IFEQ, IFNONNULL, IFNULL, INVOKESTATIC, INVOKEVIRTUAL, IRETURN, POP, PUTFIELD,
    PUTSTATIC, RETURN, SIPUSH, with_operand,
};
use furrow_bytecode::{ClassFile, Editor, Instruction, Member, Splice, access};
use serde::{Deserialize, Serialize};

const ICONST_1: u8 = 0x04;
const LCONST_1: u8 = 0x0a;
const FCONST_1: u8 = 0x0c;
const DCONST_1: u8 = 0x0f;
const FIRST_ARRAY_STORE: u8 = 0x4f;
const LAST_ARRAY_STORE: u8 = 0x56;
const FADD: u8 = 0x62;
const DADD: u8 = 0x63;
const IXOR: u8 = 0x82;
const LXOR: u8 = 0x83;
const LAST_COMPARISON: u8 = 0xa6;

const STRING: &str = "Ljava/lang/String;";
/// The type that each array store takes, in the order of their opcodes.
const ELEMENTS: [&str; 8] = ["I", "J", "F", "D", "Ljava/lang/Object;", "B", "C", "S"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutant {
    /// A binary name, such as `com.acme.Cart$Line`.
    pub class: String,
    pub method: String,
    pub descriptor: String,
    pub offset: usize,
    pub kind: Kind,
}

/// A changed whole number or boolean has its lowest bit flipped, a fraction gains 1, a string is
/// doubled, and any other reference becomes null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Changes the value that is returned.
    Return,
    /// Changes the value that is stored in a field, a static or an array.
    Write,
    /// Negates a condition.
    Branch,
}

/// Every mutant of a class, but for code and fields that the compiler made up.
pub fn find(bytes: &[u8]) -> Result<Vec<Mutant>> {
    let class = ClassFile::parse(bytes)?;
    let mut mutants = Vec::new();
    for method in &class.methods {
        let made_up = method.is(access::SYNTHETIC) && !method.name.starts_with("lambda$");
        let Some(code) = class.code(method)? else {
            continue;
        };
        if made_up || class.is(access::SYNTHETIC) {
            continue;
        }
        for instruction in &code.instructions {
            let kind = match instruction.opcode() {
                IRETURN..RETURN => Kind::Return,
                PUTFIELD | PUTSTATIC => {
                    let field = class.pool.member(instruction.constant())?;
                    if field.name.contains('$') {
                        continue;
                    }
                    Kind::Write
                }
                FIRST_ARRAY_STORE..=LAST_ARRAY_STORE => Kind::Write,
                IFEQ..=LAST_COMPARISON | IFNULL | IFNONNULL => Kind::Branch,
                _ => continue,
            };
            mutants.push(Mutant {
                class: class.name.replace('/', "."),
                method: method.name.into(),
                descriptor: method.descriptor.into(),
                offset: instruction.offset,
                kind,
            });
        }
    }
    Ok(mutants)
}

impl Mutant {
    /// The mutated class file.
    pub fn apply(&self, original: &[u8]) -> Result<Vec<u8>> {
        if self.kind != Kind::Branch {
            return rewrite(original, &[], Some(self));
        }
        let class = ClassFile::parse(original)?;
        let method = class.methods.iter().find(|method| self.is_in(method));
        let code = method.map(|method| class.code(method)).transpose()?;
        let mut instructions = code.flatten().into_iter().flat_map(|it| it.instructions);
        let branch = (instructions.find(|it| it.offset == self.offset))
            .with_context(|| format!("there is no {self}"))?;
        let mut mutated = original.to_vec();
        // Opposite conditions have neighbouring opcodes.
        mutated[branch.bytes.as_ptr().addr() - original.as_ptr().addr()] = match branch.opcode() {
            opcode @ (IFNULL | IFNONNULL) => opcode ^ 1,
            opcode => IFEQ + ((opcode - IFEQ) ^ 1),
        };
        Ok(mutated)
    }

    fn is_in(&self, method: &Member) -> bool {
        self.method == method.name && self.descriptor == method.descriptor
    }
}

/// Puts a call of `Probe.reached` with the given number before the instruction of each of
/// `probes`, and applies `mutant`. All are of this class, and none is a branch.
pub fn rewrite(
    original: &[u8],
    probes: &[(u16, &Mutant)],
    mutant: Option<&Mutant>,
) -> Result<Vec<u8>> {
    let class = ClassFile::parse(original)?;
    let mut editor = Editor::new(&class);
    for method in &class.methods {
        let Some(code) = class.code(method)? else {
            continue;
        };
        let probes: Vec<_> = probes.iter().filter(|(_, it)| it.is_in(method)).collect();
        let mutant = mutant.filter(|it| it.is_in(method));
        let mut splice = Splice {
            extra_stack: 2,
            ..Splice::default()
        };
        for instruction in &code.instructions {
            let is_here = |it: &Mutant| it.offset == instruction.offset;
            let mut added = Vec::new();
            if let Some((number, _)) = probes.iter().find(|(_, it)| is_here(it)) {
                let reached = editor.method_constant("Probe", "reached", "(I)V")?;
                added.extend(with_operand(SIPUSH, *number));
                added.extend(with_operand(INVOKESTATIC, reached));
            }
            if mutant.is_some_and(is_here) {
                let value = value_type(&class, method, instruction)?;
                added.extend(change_value(value, &mut editor)?);
            }
            if !added.is_empty() {
                added.extend(instruction.bytes);
                splice.replacements.push((instruction.offset, added));
            }
        }
        editor.splice(&code, &splice)?;
    }
    editor.finish().context("no such instruction")
}

/// The descriptor of what a return or a store takes from the top of the stack.
fn value_type<'a>(
    class: &ClassFile<'a>,
    method: &Member<'a>,
    instruction: &Instruction,
) -> Result<&'a str> {
    Ok(match instruction.opcode() {
        PUTFIELD | PUTSTATIC => class.pool.member(instruction.constant())?.descriptor,
        opcode @ FIRST_ARRAY_STORE..=LAST_ARRAY_STORE => {
            ELEMENTS[usize::from(opcode - FIRST_ARRAY_STORE)]
        }
        _ => method.descriptor.rsplit(')').next().unwrap_or_default(),
    })
}

fn change_value(descriptor: &str, editor: &mut Editor) -> Result<Vec<u8>> {
    Ok(match descriptor {
        "Z" | "B" | "C" | "S" | "I" => vec![ICONST_1, IXOR],
        "J" => vec![LCONST_1, LXOR],
        "F" => vec![FCONST_1, FADD],
        "D" => vec![DCONST_1, DADD],
        STRING => {
            let mut method = |name, parameter| {
                editor.method_constant("java/lang/String", name, &format!("({parameter}){STRING}"))
            };
            let text = with_operand(INVOKESTATIC, method("valueOf", "Ljava/lang/Object;")?);
            let joined = with_operand(INVOKEVIRTUAL, method("concat", STRING)?);
            [&text[..], &[DUP], &joined].concat()
        }
        _ => vec![POP, ACONST_NULL],
    })
}

impl fmt::Display for Mutant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            Kind::Return => "return",
            Kind::Write => "write",
            Kind::Branch => "branch",
        };
        let (class, method, descriptor) = (&self.class, &self.method, &self.descriptor);
        write!(
            out,
            "{kind} at {} in {class}.{method}{descriptor}",
            self.offset
        )
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    /// Prints all that it returns, writes and decides.
    const SOURCE: &str = r#"
        public class Sample {
            static long total;
            String name;
            static boolean truth() { return true; }
            static float ratio() { return 2; }
            static Object thing() { return "thing"; }
            public static void main(String[] args) {
                Sample sample = new Sample();
                double[] weights = {3};
                total = 4;
                sample.name = "name";
                System.out.println(truth() + " " + ratio() + thing() + weights[0] + total + sample.name);
                if (args.length < 1) System.out.println("none");
                if (sample != null) System.out.println("some");
            }
        }"#;

    #[test]
    fn every_mutant_passes_the_verifier_and_behaves_differently() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let run = |program: &str, argument: &str| -> Result<String> {
            let output = (Command::new(program).arg(argument))
                .env_remove("CLASSPATH")
                .current_dir(&folder)
                .output()?;
            assert!(output.status.success(), "{output:?}");
            Ok(String::from_utf8(output.stdout)?)
        };
        fs::write(folder.path().join("Sample.java"), SOURCE)?;
        run("javac", "Sample.java")?;
        let file = folder.path().join("Sample.class");
        let original = fs::read(&file)?;
        let mut outputs = vec![run("java", "Sample")?];

        let mutants = find(&original)?;
        let count = |kind| mutants.iter().filter(|it| it.kind == kind).count();
        assert_eq!(
            [Kind::Return, Kind::Write, Kind::Branch].map(count),
            [3, 3, 2]
        );
        for mutant in mutants {
            fs::write(&file, mutant.apply(&original)?)?;
            let output = run("java", "Sample")?;
            assert!(!outputs.contains(&output), "{mutant} prints {output}");
            outputs.push(output);
        }
        Ok(())
    }
}
