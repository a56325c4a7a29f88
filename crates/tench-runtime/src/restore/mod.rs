//! Gives a model's variables their saved values.

mod copies;

use std::sync::OnceLock;

use tench_graph::Model;
use tench_ops::{Resource, Variable, variable_handle};
use tench_tensor::Result;

use crate::Engine;

pub(crate) fn restore_variables(model: &Model, engine: &Engine) -> Result<()> {
    let wanted = model.variables.iter().filter(|saved| saved.used || model.signatures.is_empty());
    let (wanted, nodes): (Vec<_>, Vec<_>) =
        wanted.filter_map(|saved| Some((saved, model.handle_node(saved)?))).unzip();
    let values = vec![OnceLock::new(); wanted.len()];
    for (at, value) in copies::mapped(model, engine, &wanted).into_iter().flatten() {
        let _ = values[at].set(Ok(Some(value)));
    }
    // Whatever fault made the cache give up is found again here, and named.
    let left = Vec::from_iter((0..wanted.len()).filter(|&at| values[at].get().is_none()));
    engine.pool.run(left.len(), &|task| {
        let value = model.read_variable(wanted[left[task]]);
        value.iter().flatten().for_each(|value| engine.backend.identify_by_content(value));
        let _ = values[left[task]].set(value);
    });

    for (node, value) in nodes.into_iter().zip(values) {
        if let Some(value) = value.into_inner().expect("every task has run")? {
            let handle = variable_handle(&engine.resources, node)?;
            Variable::of(&handle)?.lock().replace(Some(value));
        }
    }
    Ok(())
}
