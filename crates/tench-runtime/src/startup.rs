//! Sets a model up: its variables, the rest of its checkpoint, and then its init op.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tench_compiler::Isa;
use tench_graph::{Body, Model, Node, PartialShape};
use tench_ops::{Resource, Variable, find_op, variable_handle};
use tench_tensor::{Result, Tensor};

use crate::{Clustering, Engine, Plan};

/// Gives the model's engine, and what the user should be told.
pub fn start(model: &Model, isa: Isa, threads: usize) -> Result<(Arc<Engine>, Vec<String>)> {
    let engine = Arc::new(Engine::new(isa, threads, model.file_access()?)?);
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

fn restore_variables(model: &Model, engine: &Engine) -> Result<()> {
    let wanted = model.variables.iter().filter(|saved| saved.used || model.signatures.is_empty());
    let wanted = Vec::from_iter(wanted.filter_map(|saved| Some((saved, saved.node?))));
    let values = vec![OnceLock::new(); wanted.len()];
    let read = |task: usize| _ = values[task].set(model.read_variable(wanted[task].0));
    engine.pool.run(wanted.len(), &read);

    for ((_, node), value) in wanted.into_iter().zip(values) {
        if let Some(value) = value.into_inner().expect("every task has run")? {
            let handle = variable_handle(&engine.resources, model.graph.node(node))?;
            Variable::of(&handle)?.lock().replace(Some(value));
        }
    }
    Ok(())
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
