//! The clusters as pictures: for Graphviz, and as a web page.

use std::io::{self, Write};

use super::{Row, Section};

/// A picture cuts longer texts. The page has them whole in its table.
const MAX_LABEL: usize = 90;

/// In pixels.
const ROW_HEIGHT: usize = 52;
const BOX_WIDTH: usize = 700;
const INDENT: usize = 24;
const MARGIN: usize = 160;

const PAGE_START: &str = "<!DOCTYPE html>
<html lang=\"en\"><head><meta charset=\"utf-8\"><title>tench explain</title><style>
body { font: 14px sans-serif; margin: 2em; color: #222; background: #fff }
svg text { font: 12px monospace }
rect { stroke: #555 }
path { fill: none; stroke: #555; opacity: .5; marker-end: url(#arrow) }
g:hover path { stroke: #c00; opacity: 1 }
table { border-collapse: collapse; margin-top: 1em }
td, th { border: 1px solid #ccc; padding: 4px 8px; text-align: left; overflow-wrap: anywhere }
</style></head><body>
<svg width=\"0\" height=\"0\"><marker id=\"arrow\" markerWidth=\"8\" markerHeight=\"8\" refX=\"8\" refY=\"4\" \
orient=\"auto\"><polygon points=\"0,0 8,4 0,8\"/></marker></svg>";

fn colour(row: &Row) -> &'static str {
    if row.is_compiled { "#cfe8cf" } else { "#ffe2b8" }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MAX_LABEL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Graphviz reads entities in plain labels too.
fn dot_text(text: &str) -> String {
    cut(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn html_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(super) fn write_dot(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    writeln!(out, "digraph tench {{\n  node [shape=box, style=filled];")?;
    for (number, section) in sections.iter().enumerate() {
        let lines = [&section.title].into_iter().chain(&section.notes);
        let label = Vec::from_iter(lines.map(|line| dot_text(line))).join("\\n");
        writeln!(out, "  subgraph cluster_{number} {{\n    label=\"{label}\";")?;
        for (at, row) in section.rows.iter().enumerate() {
            let (heading, detail) = (dot_text(&row.heading), dot_text(&row.detail));
            let look = format!("label=\"{heading}\\n{detail}\", fillcolor=\"{}\"", colour(row));
            writeln!(out, "    n{number}_{at} [{look}];")?;
            for source in &row.reads {
                writeln!(out, "    n{number}_{source} -> n{number}_{at};")?;
            }
            if let Some(holder) = row.holder.filter(|holder| !row.reads.contains(holder)) {
                writeln!(out, "    n{number}_{holder} -> n{number}_{at} [style=dashed];")?;
            }
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

pub(super) fn write_html(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    writeln!(out, "{PAGE_START}")?;
    for Section { title, notes, rows } in sections {
        writeln!(out, "<h2>{}</h2>", html_text(title))?;
        notes.iter().try_for_each(|note| writeln!(out, "<p>{}</p>", html_text(note)))?;
        write_svg(out, rows)?;
        writeln!(out, "<table><tr><th>Step</th><th>Ops or reason</th><th>Call stack</th></tr>")?;
        for row in rows {
            let (heading, detail) = (html_text(&row.heading), html_text(&row.detail));
            let stack = Vec::from_iter(row.stack.iter().map(|frame| html_text(frame))).join("<br>");
            writeln!(out, "<tr><td>{heading}</td><td>{detail}</td><td>{stack}</td></tr>")?;
        }
        writeln!(out, "</table>")?;
    }
    writeln!(out, "</body></html>")
}

/// The steps from top to bottom, with an arc on the left for each flow of values.
fn write_svg(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let left = |at: usize| MARGIN + INDENT * rows[at].depth;
    let width = (0..rows.len()).map(left).max().unwrap_or(0) + BOX_WIDTH + 2;
    writeln!(out, "<svg width=\"{width}\" height=\"{}\">", rows.len() * ROW_HEIGHT)?;
    for (at, row) in rows.iter().enumerate() {
        let (x, y, fill) = (left(at), at * ROW_HEIGHT + 1, colour(row));
        let size = format!("width=\"{BOX_WIDTH}\" height=\"40\" rx=\"4\"");
        write!(out, "<g><rect x=\"{x}\" y=\"{y}\" {size} fill=\"{fill}\"/>")?;
        for (text, y) in [(&row.heading, y + 16), (&row.detail, y + 32)] {
            write!(out, "<text x=\"{}\" y=\"{y}\">{}</text>", x + 8, html_text(&cut(text)))?;
        }
        for &source in &row.reads {
            let (start, end) = (source * ROW_HEIGHT + 29, y + 12);
            let bend = MARGIN.saturating_sub(24 + 12 * (at - source));
            let curve = format!("M{} {start} C{bend} {start} {bend} {end} {x} {end}", left(source));
            write!(out, "<path d=\"{curve}\"/>")?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}
