//! Sets a model up: its variables, the rest of its checkpoint, and then its init op.

use std::collections::BTreeSet;
use std::sync::Arc;

use tench_cache::Store;
use tench_compiler::Isa;
use tench_graph::{Body, Model, Node, PartialShape};
use tench_ops::find_op;
use tench_passes::Precision;
use tench_tensor::{Result, Tensor};

use crate::restore::restore_variables;
use crate::{Clustering, Engine, Plan};

/// Gives the model's engine, and what the user should be told.
pub fn start(
    model: &Model,
    isa: Isa,
    precision: Precision,
    threads: usize,
    store: Option<Arc<Store>>,
) -> Result<(Arc<Engine>, Vec<String>)> {
    let engine = Arc::new(Engine::new(isa, precision, threads, model.file_access()?)?);
    store.into_iter().for_each(|store| engine.backend.use_store(store));
    restore_variables(model, &engine)?;
    let mut notices = Vec::from_iter(model.notice.clone());
    let mut run = |role: &str, body: Result<Body>, inputs: Result<Vec<Tensor>>| -> Result<()> {
        let skipped = body.and_then(|body| run_once(model, &engine, body, inputs?));
        let skipped = Vec::from_iter(skipped.map_err(|error| error.context(role))?).join(", ");
        if !skipped.is_empty() {
            notices.push(format!("part of {role} was skipped, since tench cannot run {skipped}"));
        }
        Ok(())
    };
    if let Some(restore) = &model.restore {
        run("the restore op", Ok(restore.body.clone()), model.read_restore_args(restore))?;
    }
    if let Some(target) = &model.init_op {
        let feeds = Vec::from_iter(model.assets.iter().map(|asset| asset.tensor.as_str()));
        let paths = model.assets.iter().map(|asset| asset.path.as_os_str().as_encoded_bytes());
        let paths = paths.map(|path| Tensor::from_strings(&[], [path].iter().collect()));
        run("the init op", model.graph.prune(&feeds, &[], &[target]), paths.collect())?;
    }
    engine.reset_counters();
    Ok((engine, notices))
}

/// Gives the missing ops that it skipped.
fn run_once(
    model: &Model,
    engine: &Arc<Engine>,
    mut body: Body,
    inputs: Vec<Tensor>,
) -> Result<BTreeSet<String>> {
    let skipped = skip_missing_ops(&mut body);
    let declared = inputs.iter().map(|input| PartialShape::known(input.shape())).collect();
    Plan::new(engine, model.graph.library(), &body, declared, &Clustering::default())?.call(
        |slots| {
            slots.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = Some(input));
            Ok(())
        },
    )?;
    Ok(skipped)
}

/// Drops the nodes that need a missing op, so that only the signatures that use their tables fail.
/// If one of them has a variable, none is dropped: its old value would give wrong answers.
fn skip_missing_ops(body: &mut Body) -> BTreeSet<String> {
    let (mut missing, mut is_skipped) = (BTreeSet::new(), vec![false; body.nodes.len()]);
    for (index, node) in body.nodes.iter().enumerate().skip(body.arg_count) {
        let is_missing = find_op(&node.op).is_none();
        missing.extend(is_missing.then(|| node.op.clone()));
        is_skipped[index] = is_missing || node.inputs.iter().any(|at| is_skipped[at.node.index()]);
        let mut sources = node.inputs.iter().map(|input| body.node(input.node).op.as_str());
        let gives_variable =
            |op| op == "VarHandleOp" || find_op(op).is_some_and(|op| op.ref_output);
        if is_skipped[index] && sources.any(gives_variable) {
            return BTreeSet::new();
        }
    }
    for (node, _) in body.nodes.iter_mut().zip(is_skipped).filter(|&(_, is_skipped)| is_skipped) {
        *node = Node { op: "NoOp".into(), ..Node::default() };
    }
    missing
}
