//! `tench inspect`: what a model holds, and whether tench can run it.

use std::io::{self, Write};

use clap::Args;
use serde_json::{Value, json};
use tench::{Code, Description, Result, SignatureDescription, TensorSpec, UnsupportedOp};

use crate::console::{self, counted, printable};
use crate::options::ModelOptions;

/// Show tags, signatures, variables, and every op that tench cannot run
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench inspect models/ranker
  tench inspect models/ranker --tags serve,gpu --json
  tench inspect frozen.pb")]
pub struct Inspect {
    #[command(flatten)]
    model: ModelOptions,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn execute(&self) -> Result<()> {
        let description = self.model.load_options().inspect(&self.model.path)?;
        description.notices.iter().for_each(console::note);
        console::print(|out| match self.json {
            true => writeln!(out, "{:#}", to_json(&description)),
            false => write_text(out, &description),
        })
    }
}

fn write_text(out: &mut dyn Write, model: &Description) -> io::Result<()> {
    if model.tag_sets.is_empty() {
        writeln!(out, "a bare graph, with no signatures: run it with --input and --fetch")?;
        writeln!(out, "\nsuggested")?;
        write_specs(
            out,
            &[("input ", &model.suggested_inputs), ("output ", &model.suggested_outputs)],
        )?;
    } else {
        writeln!(out, "tags: {}", printable(&model.tags.join(",")))?;
        for other in model.tag_sets.iter().filter(|tags| **tags != model.tags) {
            writeln!(out, "also has: --tags {}", printable(&other.join(",")))?;
        }
        for signature in &model.signatures {
            write_signature(out, signature)?;
        }
        let values =
            model.variables.iter().filter_map(element_count).fold(0, usize::saturating_add);
        let variables = counted(model.variables.len(), "variable");
        writeln!(out, "\n{variables} with {}", counted(values, "value"))?;
        write_specs(out, &[("", &model.variables)])?;
    }
    if model.unsupported_ops.is_empty() {
        return writeln!(out, "\nevery op is supported");
    }
    writeln!(out, "\n{} that tench cannot run", counted(model.unsupported_ops.len(), "op"))?;
    for UnsupportedOp { op, count, example_node, .. } in &model.unsupported_ops {
        let nodes = counted(*count, "node");
        writeln!(out, "  {}: {nodes}, such as '{}'", printable(op), printable(example_node))?;
    }
    Ok(())
}

fn write_signature(out: &mut dyn Write, signature: &SignatureDescription) -> io::Result<()> {
    writeln!(out, "\nsignature {}", printable(&signature.name))?;
    write_specs(out, &[("input ", &signature.inputs), ("output ", &signature.outputs)])?;
    let ops: Vec<&str> = signature.unsupported_ops.iter().map(|op| op.op.as_str()).collect();
    match &signature.error {
        Some(error) if error.code() == Code::Unimplemented && !ops.is_empty() => {
            writeln!(out, "  cannot run: it needs {}", printable(&ops.join(", ")))
        }
        Some(error) => writeln!(out, "  cannot run: {}", printable(error)),
        None => Ok(()),
    }
}

/// Lines of a role, a name and a type, with the types in one column.
fn write_specs(out: &mut dyn Write, groups: &[(&str, &[TensorSpec])]) -> io::Result<()> {
    /// One very long name does not push every other line out.
    const MAX_PADDING: usize = 60;
    let role_width = groups.iter().map(|(role, _)| role.len()).max().unwrap_or(0);
    let specs =
        || groups.iter().flat_map(|(role, specs)| specs.iter().map(move |spec| (role, spec)));
    let longest = specs().map(|(_, spec)| spec.name().chars().count()).max().unwrap_or(0);
    for (role, spec) in specs() {
        let name = printable(&spec.name());
        let default = if spec.has_default() { " (has a default)" } else { "" };
        writeln!(out, "  {role:role_width$}{name:0$}  {spec}{default}", longest.min(MAX_PADDING))?;
    }
    Ok(())
}

fn element_count(spec: &TensorSpec) -> Option<usize> {
    spec.shape()?.iter().try_fold(1usize, |count, size| count.checked_mul((*size)?))
}

fn to_json(model: &Description) -> Value {
    let specs = |specs: &[TensorSpec]| -> Vec<Value> {
        let describe = |spec: &TensorSpec| {
            let dtype = spec.dtype().map(|dtype| dtype.name());
            let mut described = json!({"name": spec.name(), "dtype": dtype, "shape": spec.shape()});
            if spec.has_default() {
                described["has_default"] = true.into();
            }
            described
        };
        specs.iter().map(describe).collect()
    };
    let ops = |ops: &[UnsupportedOp]| -> Vec<Value> {
        let describe = |op: &UnsupportedOp| json!({"op": op.op, "count": op.count, "example_node": op.example_node});
        ops.iter().map(describe).collect()
    };
    let describe_signature = |signature: &SignatureDescription| {
        json!({
            "name": signature.name,
            "inputs": specs(&signature.inputs),
            "outputs": specs(&signature.outputs),
            "unsupported_ops": ops(&signature.unsupported_ops),
            "error": signature.error.as_ref().map(ToString::to_string),
        })
    };
    json!({
        "tags": model.tags,
        "tag_sets": model.tag_sets,
        "signatures": model.signatures.iter().map(describe_signature).collect::<Vec<_>>(),
        "variables": specs(&model.variables),
        "suggested_inputs": specs(&model.suggested_inputs),
        "suggested_outputs": specs(&model.suggested_outputs),
        "unsupported_ops": ops(&model.unsupported_ops),
    })
}
