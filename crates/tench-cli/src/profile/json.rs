//! The profile as JSON: for scripts, and as a Chrome trace.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tench::Model;

use super::{Report, kind};

pub fn report(report: &Report, model: &Model) -> Value {
    let Report { profile, peak, totals, own, .. } = report;
    let steps = profile.rows.iter().zip(totals).zip(own).map(|((row, total), own)| {
        json!({
            "kind": row.label.kind,
            "host": row.label.is_host,
            "parent": row.parent,
            "nodes": row.label.nodes,
            "ops": row.label.ops,
            "shapes": row.label.shapes,
            "sizes_vary": row.sizes_vary,
            "runs": row.runs,
            "seconds": total.time.as_secs_f64(),
            "own_seconds": own.time.as_secs_f64(),
            "flops": own.operations,
            "bytes": own.bytes,
        })
    });
    json!({
        "isa": model.isa().to_string(),
        "threads": model.threads(),
        "peak": {"flops_per_second": peak.operations, "bytes_per_second": peak.bytes},
        "calls": profile.calls,
        "seconds": report.plain_time.as_secs_f64(),
        "profiled_seconds": profile.time.as_secs_f64(),
        "steps": Vec::from_iter(steps),
    })
}

/// One event to a line.
pub fn chrome_trace(report: &Report) -> String {
    let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
    let mut spans = Vec::from_iter(&report.profile.spans);
    // Viewers expect a span before those that it holds.
    spans.sort_by_key(|span| (span.start, span.row));
    let threads = BTreeSet::from_iter(spans.iter().map(|span| span.thread));
    let names = threads.into_iter().map(|thread| {
        let name = if thread == 0 { "caller" } else { "worker" };
        json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": name}})
    });
    let events = spans.into_iter().map(|span| {
        let row = &report.profile.rows[span.row];
        json!({
            "ph": "X",
            "name": kind(row),
            "cat": if row.label.is_host { "host" } else { "compiled" },
            "pid": 1,
            "tid": span.thread,
            "ts": micros(span.start),
            "dur": micros(span.time),
            "args": {
                "step": span.row,
                "nodes": row.label.nodes,
                "ops": row.label.ops.join(" "),
                "shapes": row.label.shapes,
                "flops": row.operations / row.runs,
                "bytes": row.bytes / row.runs,
            },
        })
    });
    let lines = Vec::from_iter(names.chain(events).map(|event| event.to_string()));
    format!("{{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n{}\n]}}\n", lines.join(",\n"))
}
