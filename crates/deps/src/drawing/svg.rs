//! The drawing as SVG.

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::Drawing;
use super::layout::Layout;

/// Of the 12-pixel monospaced font, whose widths need no measuring.
const CHARACTER: f64 = 7.3;
const LINE: f64 = 16.0;
const PADDING: f64 = 4.0;
const MARGIN: f64 = 16.0;
const COLUMN_GAP: f64 = 90.0;
/// Room for the title and the waves' numbers.
const HEADER: f64 = 64.0;

const DEFINITIONS: &str = r##"<style>
rect { fill: #eef3fa; stroke: #4a6785 }
.cycle rect { fill: #fdf0ee; stroke: #b22222 }
.cycle text:first-of-type, .heading { font-weight: bold }
.arrows path { fill: none; stroke: #7a8794 }
</style>
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">
<path d="M0 0L8 4L0 8z" fill="#7a8794"/></marker>"##;

#[derive(Clone, Copy)]
struct Column {
    left: f64,
    width: f64,
}

pub fn write(drawing: &Drawing, out: &mut impl Write) -> io::Result<()> {
    let order = &drawing.order;
    let text_of = |step| {
        let caption = drawing.cycle_caption(step).into_iter();
        Vec::from_iter(caption.chain(drawing.lines(step)))
    };
    let texts = Vec::from_iter((0..order.steps.len()).map(text_of));
    let heights = Vec::from_iter(texts.iter().map(|it| it.len() as f64 * LINE + PADDING));
    let layout = Layout::new(order, &heights);

    let (mut columns, mut left) = (Vec::new(), MARGIN);
    for wave in &order.waves {
        let lines = wave.iter().flat_map(|&step| &texts[step]);
        let width = lines.map(|it| width_of(it)).fold(0.0, f64::max) + 2.0 * PADDING;
        columns.push(Column { left, width });
        left += width + COLUMN_GAP;
    }
    let width = (left - COLUMN_GAP).max(MARGIN + width_of(&drawing.title)) + 3.0 * MARGIN;
    let height = HEADER + layout.height + MARGIN;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="monospace" font-size="12" style="background: white">
{DEFINITIONS}
<text class="heading" x="{MARGIN}" y="24">{}</text>"#,
        escape(&drawing.title)
    )?;
    for (wave, Column { left, .. }) in (1..).zip(&columns) {
        writeln!(
            out,
            r#"<text class="heading" x="{left:.0}" y="50">wave {wave}</text>"#
        )?;
    }
    write_arrows(&layout, &columns, texts.len(), out)?;
    for (item, lines) in layout.items.iter().zip(&texts) {
        let Column { left, width } = columns[item.column];
        let (top, height) = (HEADER + item.middle - item.height / 2.0, item.height);
        let kind = if lines.len() > 1 { "cycle" } else { "single" };
        write!(
            out,
            r#"<g class="{kind}"><rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="4"/>"#
        )?;
        for (row, line) in (1..).zip(lines) {
            let (x, y) = (left + PADDING, top + f64::from(row) * LINE - 2.0);
            write!(
                out,
                r#"<text x="{x:.0}" y="{y:.0}">{}</text>"#,
                escape(line)
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

fn write_arrows(
    layout: &Layout,
    columns: &[Column],
    steps: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, r#"<g class="arrows">"#)?;
    for (index, item) in layout.items.iter().enumerate() {
        let Column { left, width } = columns[item.column];
        let (y, bend, end) = (
            HEADER + item.middle,
            left - COLUMN_GAP / 2.0,
            left - COLUMN_GAP,
        );
        // A track runs right across its column.
        let start = if index < steps { left } else { left + width };
        for &target in &item.before {
            let to = HEADER + layout.items[target].middle;
            let tip = if target < steps {
                r#" marker-end="url(#tip)""#
            } else {
                ""
            };
            writeln!(
                out,
                r#"<path d="M{start:.0} {y:.0}H{left:.0}C{bend:.0} {y:.0} {bend:.0} {to:.0} {end:.0} {to:.0}"{tip}/>"#
            )?;
        }
    }
    writeln!(out, "</g>")
}

/// East Asian characters, which take three bytes, are about twice as wide as the others.
fn width_of(text: &str) -> f64 {
    let cells: usize = text.chars().map(|it| it.len_utf8().div_ceil(2)).sum();
    cells as f64 * CHARACTER
}

#[cfg(test)]
mod tests {
    use fixedbitset::FixedBitSet;

    use super::*;
    use crate::order::Order;
    use crate::relation::Relation;

    #[test]
    fn names_stay_text() {
        let labels = ["<script>", "a&b", "\"é\""];
        let relation = Relation::closure(&[vec![1], vec![0], vec![0]], 3);
        let drawing = Drawing {
            title: "</svg>".to_owned(),
            labels: labels.map(str::to_owned).into(),
            order: Order::new(&relation, &FixedBitSet::from_iter(0..3)),
        };
        let mut svg = Vec::new();
        write(&drawing, &mut svg).unwrap();
        let document = roxmltree::Document::parse(str::from_utf8(&svg).unwrap()).unwrap();
        let texts = document.descendants().filter(|it| it.has_tag_name("text"));
        assert_eq!(
            Vec::from_iter(texts.filter_map(|it| it.text())),
            [
                "</svg>",
                "wave 1",
                "wave 2",
                "cycle of 2",
                "<script>",
                "a&b",
                "\"é\""
            ]
        );
    }
}
