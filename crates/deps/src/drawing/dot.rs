//! The drawing in Graphviz's language.

use std::io::{self, Write};

use super::Drawing;

/// A cycle is a cluster around one node that lists its members, so that it keeps to one rank.
pub fn write(drawing: &Drawing, out: &mut impl Write) -> io::Result<()> {
    let order = &drawing.order;
    writeln!(out, "digraph dependence {{")?;
    writeln!(out, "  label=\"{}\"; labelloc=t;", escape(&drawing.title))?;
    writeln!(
        out,
        "  rankdir=RL; compound=true; newrank=true; fontname=\"sans-serif\";"
    )?;
    writeln!(
        out,
        "  node [shape=box, style=rounded, fontname=\"sans-serif\", height=0.3];"
    )?;
    for step in 0..order.steps.len() {
        let lines = Vec::from_iter(drawing.lines(step).iter().map(|it| escape(it)));
        let label = lines.join("\\n");
        match drawing.cycle_caption(step) {
            None => writeln!(out, "  s{step} [label=\"{label}\"];")?,
            Some(caption) => writeln!(
                out,
                "  subgraph cluster_{step} {{ label=\"{caption}\"; color=firebrick; \
                 s{step} [shape=plain, label=\"{label}\"]; }}"
            )?,
        }
    }
    for wave in &order.waves {
        let nodes = String::from_iter(wave.iter().map(|step| format!(" s{step};")));
        writeln!(out, "  {{ rank=same;{nodes} }}")?;
    }
    let end = |key: &str, step: usize| match order.steps[step].len() {
        1 => String::new(),
        _ => format!(" [{key}=cluster_{step}]"),
    };
    for (step, needs) in order.needs.iter().enumerate() {
        for &need in needs {
            let (tail, head) = (end("ltail", step), end("lhead", need));
            writeln!(out, "  s{step} -> s{need}{tail}{head};")?;
        }
    }
    writeln!(out, "}}")
}

fn escape(text: &str) -> String {
    (text.replace('\\', "\\\\").replace('"', "\\\"")).replace('&', "&amp;")
}
