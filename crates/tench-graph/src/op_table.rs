//! What has to be known of every op, supported or not, to read and prune a graph.

use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tench_tensor::{Result, ensure, error};

use crate::{Attr, Attrs, Node};

/// Far above any real `Split` or `Unpack`, and low enough to allocate for.
const MAX_OUTPUTS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Row {
    flags: &'static str,
    outputs: &'static str,
}

fn row(op: &str) -> Option<Row> {
    static ROWS: LazyLock<FxHashMap<&str, Row>> = LazyLock::new(|| {
        let parse = |line: &'static str| {
            let (op, rest) = line.split_once(' ')?;
            let (flags, outputs) = rest.split_once(' ').unwrap_or((rest, ""));
            (op != "#").then_some((op, Row { flags, outputs }))
        };
        include_str!("op_table.txt").lines().filter_map(parse).collect()
    });
    ROWS.get(op).copied()
}

impl Row {
    /// The name of each output argument, and the attribute that gives its length if it is a list.
    fn arguments(self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let split = |word: &'static str| match word.split_once('*') {
            Some((name, attr)) => (name, Some(attr)),
            None => (word, None),
        };
        self.outputs.split_ascii_whitespace().map(split)
    }
}

/// The number of tensors in an argument whose length is given by `attr`, a number or a list.
pub fn argument_length(attrs: &Attrs, attr: Option<&str>) -> Result<usize> {
    let Some(name) = attr else { return Ok(1) };
    let length = match attrs.get(name) {
        // A length that has a default is 0, and exports strip it.
        None => 0,
        Some(Attr::List(items)) => items.len(),
        Some(_) => attrs.required(name)?,
    };
    ensure!(
        length <= MAX_OUTPUTS,
        "attribute '{name}' is {length}, over the limit of {MAX_OUTPUTS}"
    );
    Ok(length)
}

impl Node {
    /// The number of outputs. An op that TensorFlow does not define counts as having one.
    pub fn output_count(&self) -> Result<usize> {
        match row(&self.op) {
            // A loop that was made from TF1 frames has no list of dtypes.
            Some(_) if self.op == "While" => Ok(self.inputs.len()),
            Some(row) => row.arguments().map(|(_, attr)| argument_length(&self.attrs, attr)).sum(),
            None => Ok(1),
        }
    }

    /// Whether `output_count` comes from the op's definition.
    pub(crate) fn has_listed_outputs(&self) -> bool {
        row(&self.op).is_some()
    }

    /// The outputs that make up the output argument `name`.
    pub(crate) fn output_span(&self, name: &str) -> Result<Range<usize>> {
        let Some(row) = row(&self.op) else { return Ok(0..1) };
        let mut start = 0;
        for (argument, attr) in row.arguments() {
            let end = start + argument_length(&self.attrs, attr)?;
            if argument == name {
                return Ok(start..end);
            }
            start = end;
        }
        let names: Vec<_> = row.arguments().map(|(name, _)| name).collect();
        Err(error!(InvalidArgument, "{self} has no output '{name}', only {}", names.join(", ")))
    }

    /// The output argument that an output belongs to, and its place there, if the table lists it.
    pub(crate) fn output_argument(
        &self,
        mut index: usize,
    ) -> Result<Option<(&'static str, usize)>> {
        for (argument, attr) in row(&self.op).into_iter().flat_map(Row::arguments) {
            match index.checked_sub(argument_length(&self.attrs, attr)?) {
                Some(later) => index = later,
                None => return Ok(Some((argument, index))),
            }
        }
        Ok(None)
    }

    /// Whether the node has to run in a function even if nothing uses its outputs.
    pub(crate) fn has_effect(&self) -> bool {
        let only_reads = matches!(self.op.as_str(), Node::ARG | "ReadVariableOp");
        let is_stateful = row(&self.op).is_some_and(|row| row.flags.contains('s'));
        !only_reads && !self.is_variable() && is_stateful || self.lifted_as().is_some()
    }

    /// Whether TensorFlow can compile the op for a CPU, with some dtypes.
    pub fn has_xla_kernel(&self) -> bool {
        static OPS: LazyLock<Vec<&str>> =
            LazyLock::new(|| include_str!("xla_ops.txt").lines().skip(2).collect());
        OPS.binary_search(&self.op.as_str()).is_ok()
    }

    pub(crate) fn returns_reference(&self) -> bool {
        row(&self.op).is_some_and(|row| row.flags.contains('r'))
    }
}
