//! `tench explain`: what is compiled together, and why the rest runs on the host.

mod drawing;

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::Args;
use tench::Result;
use tench_graph::{Body, Classification, Model, TensorInfo};
use tench_runtime::{Clustering, Explanation, Global, Obstacle, Work};
use tench_tensor::{bail, ensure};

use crate::console::{self, counted, printable};
use crate::options::ModelOptions;

/// Show the compiled clusters, and why each host op is outside them
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench explain models/ranker
  tench explain models/ranker --signature serving_default --html > ranker.html
  tench explain frozen.pb --fetch probabilities:0 --dot | dot -Tsvg > graph.svg")]
pub struct Explain {
    #[command(flatten)]
    model: ModelOptions,

    /// The signature to explain [default: all]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,

    /// A tensor to explain instead, as NODE or NODE:1; repeat it or use commas
    #[arg(long, value_name = "TENSOR", value_delimiter = ',', conflicts_with = "signature")]
    fetch: Vec<String>,

    /// Print a graph for Graphviz
    #[arg(long)]
    dot: bool,

    /// Print a web page that needs no other file
    #[arg(long, conflicts_with = "dot")]
    html: bool,
}

/// What is said about one signature. Every text is one printable line.
struct Section {
    title: String,
    notes: Vec<String>,
    rows: Vec<Row>,
}

/// A cluster or a host step.
struct Row {
    is_compiled: bool,
    heading: String,
    /// A cluster's ops, or a host step's reason.
    detail: String,
    stack: Vec<String>,
    depth: usize,
    /// The row of the loop or branch that holds it.
    holder: Option<usize>,
    reads: Vec<usize>,
}

impl Explain {
    pub fn execute(&self) -> Result<()> {
        let model = self.model.source()?;
        model.notice.iter().for_each(console::note);
        // A function that cannot be read is reported by the signatures that reach it.
        marks(model.graph.classify().unwrap_or_default()).for_each(console::note);
        let (min_size, filters) = (self.model.min_cluster_size, self.model.unclustered.clone());
        let (library, clustering) = (model.graph.library(), Clustering { min_size, filters });
        let sections = Vec::from_iter(self.bodies(&model)?.into_iter().map(|(title, body)| {
            let explained = body.and_then(|body| Explanation::of(library, &body, &clustering));
            let failed = |error| Explanation { error: Some(error), ..Explanation::default() };
            Section::new(&title, explained.unwrap_or_else(failed))
        }));
        console::print(|out| match (self.dot, self.html) {
            (true, _) => drawing::write_dot(out, &sections),
            (_, true) => drawing::write_html(out, &sections),
            _ => write_text(out, &sections),
        })
    }

    fn bodies(&self, model: &Model) -> Result<Vec<(String, Result<Body>)>> {
        let graph = &model.graph;
        if let Some(name) = self.signature.as_ref().filter(|n| !model.signatures.contains_key(*n)) {
            let names = Vec::from_iter(model.signatures.keys().map(|name| format!("'{name}'")));
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            bail!(NotFound, "there is no signature '{name}'; the signatures are {names}");
        }
        if self.fetch.is_empty() && !model.signatures.is_empty() {
            let is_wanted = |name| self.signature.as_ref().is_none_or(|wanted| wanted == name);
            let wanted = model.signatures.iter().filter(|&(name, _)| is_wanted(name));
            return Ok(Vec::from_iter(wanted.map(|(name, signature)| {
                let (feeds, fetches) = (tensors(&signature.inputs), tensors(&signature.outputs));
                (format!("signature {name}"), graph.prune(&feeds, &fetches, &[]))
            })));
        }
        let fetches =
            if self.fetch.is_empty() { graph.suggested_outputs() } else { self.fetch.clone() };
        ensure!(!fetches.is_empty(), "the graph has no evident outputs: name them with --fetch");
        let fetches = Vec::from_iter(fetches.iter().map(String::as_str));
        let placeholders = graph.nodes().iter().filter(|node| node.is_placeholder());
        let feeds = Vec::from_iter(placeholders.map(|node| node.name.as_str()));
        let body = graph.prune(&feeds, &fetches, &[])?;
        Ok(vec![(format!("fetching {}", fetches.join(", ")), Ok(body))])
    }
}

fn marks(found: Classification) -> impl Iterator<Item = &'static str> {
    let marks = [
        (found.is_replicated, "the graph is marked for replication (_tpu_replicate)"),
        (found.must_compile, "the graph has calls that must compile (jit_compile)"),
        (found.is_inference, "the graph is a TPU inference graph (TPUPartitionedCall)"),
    ];
    marks.into_iter().filter_map(|(holds, text)| holds.then_some(text))
}

/// The mutable ones by name, since a call that writes is the surprise.
fn variables(globals: &[Global]) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let written = Vec::from_iter(globals.iter().filter(|global| global.is_mutable));
    let mut note = counted(globals.len(), "variable");
    let describe = |it: &&Global| format!("{} ({}{})", printable(&it.name), it.dtype, it.shape);
    let mut names = Vec::from_iter(written.iter().take(MOST_NAMED).map(describe));
    names.extend((written.len() > MOST_NAMED).then(|| "...".to_owned()));
    match written.len() {
        0 => note += ", only read",
        count => note += &format!(", {count} written: {}", names.join(", ")),
    }
    (!globals.is_empty()).then_some(note)
}

fn tensors(declared: &BTreeMap<String, TensorInfo>) -> Vec<&str> {
    declared.values().flat_map(TensorInfo::tensor_names).collect()
}

impl Section {
    fn new(
        title: &str,
        Explanation { parts, weight_nodes, globals, error }: Explanation,
    ) -> Section {
        let (mut clusters, mut alone) = (0, 0);
        let rows = Vec::from_iter(parts.into_iter().map(|part| {
            let (holder, block) = part.within.unzip();
            let block = block.map(|name| format!("{name}: ")).unwrap_or_default();
            let (heading, detail, stack) = match &part.work {
                Work::Cluster(ops) => {
                    clusters += 1;
                    let nodes = counted(ops.values().sum(), "node");
                    (format!("cluster {clusters}, {nodes}"), op_counts(ops), &[][..])
                }
                Work::Alone(Obstacle { node, op, reason, stack }) => {
                    alone += 1;
                    (format!("alone {op} '{node}'"), reason.clone(), &stack[..])
                }
                Work::Host(Obstacle { node, op, reason, stack }) => {
                    (format!("host {op} '{node}'"), reason.clone(), &stack[..])
                }
            };
            let frame = |(node, function): &_| format!("in '{function}', called by '{node}'");
            Row {
                is_compiled: !matches!(part.work, Work::Host(_)),
                heading: printable(&(block + &heading)),
                detail: printable(&detail),
                stack: stack.iter().rev().map(|call| printable(&frame(call))).collect(),
                depth: part.depth,
                holder,
                reads: part.reads.into_iter().collect(),
            }
        }));
        let host_steps = counted(rows.len() - clusters - alone, "host step");
        let alone = if alone > 0 { counted(alone, "lone op") + ", " } else { String::new() };
        let mut notes = vec![format!("{}, {alone}{host_steps}", counted(clusters, "cluster"))];
        if weight_nodes > 0 {
            notes[0] += &format!(", {} on weights alone", counted(weight_nodes, "node"));
        }
        notes.extend(variables(&globals));
        notes.extend(error.map(|error| format!("cannot run: {}", printable(&error))));
        Section { title: printable(&title), notes, rows }
    }
}

/// `3 MatMul, 1 Relu`, with the commonest first.
fn op_counts(ops: &BTreeMap<String, usize>) -> String {
    let mut ops = Vec::from_iter(ops);
    ops.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    Vec::from_iter(ops.iter().map(|(op, count)| format!("{count} {op}"))).join(", ")
}

fn write_text(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    for (number, Section { title, notes, rows }) in sections.iter().enumerate() {
        writeln!(out, "{}{title}", if number > 0 { "\n" } else { "" })?;
        notes.iter().try_for_each(|note| writeln!(out, "  {note}"))?;
        for (at, row) in rows.iter().enumerate() {
            let indent = "  ".repeat(row.depth + 1);
            writeln!(out, "{indent}{}: {}", row.heading, row.detail)?;
            if at > 0 && row.stack.len() > 1 && rows[at - 1].stack == row.stack {
                writeln!(out, "{indent}    in the same call")?;
            } else {
                row.stack.iter().try_for_each(|frame| writeln!(out, "{indent}    {frame}"))?;
            }
        }
    }
    Ok(())
}
