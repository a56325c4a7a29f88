//! `tench show` and `tench scan`, which read the protobuf and load nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tench::Result;
use tench_formats::proto::{self, FunctionDef, GraphDef, MetaGraphDef, NodeDef};
use tench_formats::{ModelFile, ModelProto};
use tench_graph::Signature;
use tench_tensor::{bail, error};

use crate::console::{self, printable};

/// Show tag sets and signatures, as saved_model_cli does
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench show --dir models/ranker --all
  tench show --dir models/ranker --tag_set serve --signature_def serving_default")]
pub struct Show {
    /// The SavedModel folder
    #[arg(long)]
    dir: PathBuf,

    /// Show every signature of every meta graph
    #[arg(long)]
    all: bool,

    /// The tags of the meta graph, separated by commas
    #[arg(long = "tag_set", value_name = "TAGS")]
    tag_set: Option<String>,

    /// The signature whose inputs and outputs to show
    #[arg(long = "signature_def", value_name = "NAME", requires = "tag_set")]
    signature_def: Option<String>,
}

/// Look for ops that touch files or print, as saved_model_cli does
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench scan --dir models/ranker
  tench scan --dir models/ranker --tag_set serve --op_denylist PyFunc,ReadFile")]
pub struct Scan {
    /// The SavedModel folder
    #[arg(long)]
    dir: PathBuf,

    /// The tags of the meta graph, separated by commas [default: every meta graph]
    #[arg(long = "tag_set", value_name = "TAGS")]
    tag_set: Option<String>,

    /// The ops to look for
    #[arg(long = "op_denylist", value_name = "OPS", default_value = "PrintV2,ReadFile,WriteFile")]
    op_denylist: String,
}

impl Show {
    pub fn execute(&self) -> Result<()> {
        let tag_set = self.tag_set.as_deref().filter(|_| !self.all);
        let graphs = meta_graphs(&self.dir, tag_set)?;
        if self.all {
            return console::print(|out| graphs.iter().try_for_each(|graph| write_all(out, graph)));
        }
        let Some(graph) = graphs.first().filter(|_| tag_set.is_some()) else {
            return console::print(|out| {
                writeln!(out, "The given SavedModel contains the following tag-sets:")?;
                graphs.iter().try_for_each(|graph| writeln!(out, "'{}'", label(graph)))
            });
        };
        let signatures = signatures(graph);
        let Some(name) = &self.signature_def else {
            return console::print(|out| {
                let title = "The given SavedModel MetaGraphDef contains SignatureDefs";
                writeln!(out, "{title} with the following keys:")?;
                let mut names = signatures.keys().map(|name| printable(name));
                names.try_for_each(|name| writeln!(out, "SignatureDef key: \"{name}\""))
            });
        };
        let signature = signatures.get(name.as_str()).ok_or_else(|| {
            error!(
                NotFound,
                "there is no signature '{name}'; the signatures are {:?}",
                signatures.keys()
            )
        })?;
        console::print(|out| write_signature(out, signature, ""))
    }
}

impl Scan {
    pub fn execute(&self) -> Result<()> {
        let denied = super::tags(&self.op_denylist);
        for graph in meta_graphs(&self.dir, self.tag_set.as_deref())? {
            let ops = ops(&graph)?;
            let found = Vec::from_iter(denied.iter().copied().filter(|&op| ops.contains(op)));
            let (verdict, listed) = match found[..] {
                [] => ("does not contain the", &denied),
                _ => ("contains the following", &found),
            };
            let (tags, listed) = (label(&graph), listed.join("', '"));
            console::print(|out| {
                writeln!(
                    out,
                    "MetaGraph with tag set ['{tags}'] {verdict} denylisted ops: {{'{listed}'}}"
                )
            })?;
        }
        Ok(())
    }
}

/// Those with exactly these tags, or else all.
fn meta_graphs(folder: &Path, tag_set: Option<&str>) -> Result<Vec<MetaGraphDef>> {
    let file = ModelFile::open(folder)?;
    file.notice.iter().for_each(console::note);
    let ModelProto::Saved(saved) = file.proto else {
        bail!(InvalidArgument, "{}: a bare graph; use `tench inspect`", folder.display());
    };
    let mut graphs = saved.meta_graphs;
    if let Some(tag_set) = tag_set {
        let labels = Vec::from_iter(graphs.iter().map(label));
        graphs.retain(|graph| tags(graph) == BTreeSet::from_iter(super::tags(tag_set)));
        if graphs.is_empty() {
            bail!(
                NotFound,
                "no meta graph has exactly the tags '{tag_set}'; the tag sets are {labels:?}"
            );
        }
    }
    Ok(graphs)
}

fn tags(graph: &MetaGraphDef) -> BTreeSet<&str> {
    graph.meta_info_def.iter().flat_map(|info| &info.tags).map(String::as_str).collect()
}

fn label(graph: &MetaGraphDef) -> String {
    printable(&Vec::from_iter(tags(graph)).join(", "))
}

fn signatures(graph: &MetaGraphDef) -> BTreeMap<&str, Signature> {
    let entries = graph.signature_def.iter();
    entries
        .map(|entry| (entry.key.as_str(), entry.value.clone().unwrap_or_default().into()))
        .collect()
}

/// The ops of the graph and of every function, whether or not anything reaches them.
fn ops(graph: &MetaGraphDef) -> Result<BTreeSet<String>> {
    let GraphDef { mut node, library, .. } = proto::decode(&graph.graph_def)?;
    for function in library.unwrap_or_default().function {
        node.extend(proto::decode::<FunctionDef>(&function)?.node_def);
    }
    node.iter().map(|bytes| Ok(proto::decode::<NodeDef>(bytes)?.op)).collect()
}

fn write_all(out: &mut dyn Write, graph: &MetaGraphDef) -> io::Result<()> {
    let tags = label(graph);
    writeln!(out, "\nMetaGraphDef with tag-set: '{tags}' contains the following SignatureDefs:")?;
    for (name, signature) in signatures(graph) {
        writeln!(out, "\nsignature_def['{}']:", printable(&name))?;
        write_signature(out, &signature, "  ")?;
    }
    Ok(())
}

fn write_signature(out: &mut dyn Write, signature: &Signature, indent: &str) -> io::Result<()> {
    for (role, tensors) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        writeln!(
            out,
            "{indent}The given SavedModel SignatureDef contains the following {role}(s):"
        )?;
        for (key, info) in tensors {
            let size = |size: &Option<usize>| size.map_or("-1".into(), |size| size.to_string());
            let shape = info.shape.dims().map_or("unknown_rank".into(), |sizes| {
                format!("({})", Vec::from_iter(sizes.iter().map(size)).join(", "))
            });
            writeln!(out, "{indent}  {role}s['{}'] tensor_info:", printable(key))?;
            writeln!(out, "{indent}      dtype: {}", info.dtype.enum_name())?;
            writeln!(out, "{indent}      shape: {shape}")?;
            writeln!(out, "{indent}      name: {}", printable(&info.tensor_names().join(", ")))?;
        }
    }
    writeln!(out, "{indent}Method name is: {}", printable(&signature.method))
}
