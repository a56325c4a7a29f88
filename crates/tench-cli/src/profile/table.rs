//! The profile as text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use tench_runtime::profile::Row;

use super::{Figures, Report, kind};
use crate::console::{counted, printable};
use crate::workload::show;

/// A longer formula is cut short. The JSON form has all of it.
const MOST_OPS: usize = 8;

pub fn write(
    out: &mut dyn Write,
    report: &Report,
    top: Option<usize>,
    all_nodes: bool,
) -> io::Result<()> {
    let Report { profile, peak, plain_time, totals, .. } = report;
    let (operations, bytes) = (peak.operations / 1e9, peak.bytes / 1e9);
    writeln!(out, "peak        {operations:.1} GFLOP/s in float32, {bytes:.1} GB/s from memory")?;
    let (plain, calls) = (show(*plain_time), counted(profile.calls, "call"));
    writeln!(out, "warm call   p50 {plain}, and {} while profiled ({calls})", show(profile.time))?;

    let write_row = |out: &mut dyn Write, figures: &Figures, depth: usize, row: &Row| {
        let indent = "  ".repeat(depth);
        let nodes = &row.label.nodes[..];
        let beside = match nodes {
            _ if all_nodes => String::new(),
            [] => String::new(),
            [only] => format!("  {}", short(only)),
            [first, rest @ ..] => format!("  {} and {} more", short(first), rest.len()),
        };
        write_line(out, report, figures, &format!("{indent}{}{beside}", heading(row)))?;
        let mut below = nodes.iter().filter(|_| all_nodes);
        below.try_for_each(|node| writeln!(out, "{:58}{indent}{}", "", printable(node)))
    };
    write_header(out, "step")?;
    match top {
        Some(count) => {
            for (figures, row) in costliest(report, heading).iter().take(count) {
                write_row(out, figures, 0, row)?;
            }
        }
        None => {
            for (figures, row) in totals.iter().zip(&profile.rows) {
                write_row(out, figures, row.depth, row)?;
            }
        }
    }
    write_header(out, "kind")?;
    let kinds = costliest(report, kind);
    kinds.iter().try_for_each(|(figures, row)| write_line(out, report, figures, &kind(row)))
}

/// The sums of the rows that have the same name, each with the first of them.
fn costliest(report: &Report, name: fn(&Row) -> String) -> Vec<(Figures, &Row)> {
    let mut sums = BTreeMap::new();
    for (row, figures) in report.profile.rows.iter().zip(&report.own) {
        sums.entry(name(row)).or_insert((Figures::default(), row)).0.add(figures);
    }
    let mut sums = Vec::from_iter(sums.into_values());
    sums.sort_by_key(|(figures, _)| std::cmp::Reverse(figures.time));
    sums
}

fn heading(row: &Row) -> String {
    let (mut words, ops) = (vec![kind(row)], &row.label.ops);
    if !row.label.shapes.is_empty() {
        words.push(row.label.shapes.clone());
        words.extend(row.sizes_vary.then(|| "(sizes vary)".to_owned()));
        match ops.len().checked_sub(MOST_OPS) {
            _ if ops.is_empty() => {}
            None | Some(0) => words.push(format!("{{{}}}", ops.join(" "))),
            Some(more) => words.push(format!("{{{} +{more}}}", ops[..MOST_OPS].join(" "))),
        }
    }
    words.join(" ")
}

/// `node 'call/model/dense/MatMul' (MatMul)` as `dense/MatMul`.
fn short(node: &str) -> &str {
    let name = node.split_once('\'').and_then(|(_, rest)| rest.rsplit_once('\''));
    let name = name.map_or(node, |(name, _)| name);
    name.rmatch_indices('/').nth(1).map_or(name, |(at, _)| &name[at + 1..])
}

fn write_header(out: &mut dyn Write, last: &str) -> io::Result<()> {
    writeln!(out, "\n        µs  share    runs  GFLOP/s  peak    GB/s  peak  {last}")
}

fn write_line(
    out: &mut dyn Write,
    report: &Report,
    figures: &Figures,
    text: &str,
) -> io::Result<()> {
    let seconds = figures.time.as_secs_f64();
    let share = 100.0 * seconds / report.profile.time.as_secs_f64().max(f64::MIN_POSITIVE);
    write!(out, "{:>10.2}{share:>6.1}%{:>8.0} ", seconds * 1e6, figures.runs)?;
    for (rate, peak) in figures.rates().iter().zip([report.peak.operations, report.peak.bytes]) {
        match rate {
            Some(rate) => write!(out, "{:>8.1}{:>5.0}%", rate / 1e9, 100.0 * rate / peak)?,
            None => write!(out, "{:14}", "")?,
        }
    }
    writeln!(out, "  {}", printable(&text))
}
