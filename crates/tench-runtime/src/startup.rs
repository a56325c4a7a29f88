//! Sets a model up: its variables, the rest of its checkpoint, and then its init op.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tench_compiler::Isa;
use tench_graph::{Body, Model, PartialShape};
use tench_ops::{FileReader, Resource, Variable, variable_handle};
use tench_tensor::{Result, Tensor, bail};

use crate::{Engine, Plan};

/// Gives the model's engine, and what the user should be told. It closes the model's checkpoint.
pub fn start(model: &mut Model, isa: Isa, threads: usize) -> Result<(Arc<Engine>, Vec<String>)> {
    let engine = Arc::new(Engine::new(isa, threads, file_reader(model))?);
    let mut notices = Vec::from_iter(model.notice.clone());
    notices.extend(restore_variables(model, &engine)?);

    if let Some(restore) = &model.restore {
        // What these ops restore, a signature can reach only through ops that are missing too.
        if let Err(error) = Plan::missing_ops(model.graph.library(), &restore.body)?.check() {
            notices.push(format!("part of the checkpoint was not restored: {}", error.message()));
        } else {
            run_once(model, &engine, &restore.body, model.read_restore_args(restore)?)
                .map_err(|error| error.context("the restore op"))?;
        }
    }
    if let Some(target) = &model.init_op {
        initialize(model, &engine, target).map_err(|error| error.context("the init op"))?;
    }
    model.checkpoint = None;
    engine.reset_counters();
    Ok((engine, notices))
}

/// Gives a notice if some variables have no saved value.
fn restore_variables(model: &Model, engine: &Engine) -> Result<Option<String>> {
    let wanted = model.variables.iter().filter(|saved| saved.used || model.signatures.is_empty());
    let wanted = Vec::from_iter(wanted.filter_map(|saved| Some((saved, saved.node?))));
    let values = vec![OnceLock::new(); wanted.len()];
    let read = |task: usize| _ = values[task].set(model.read_variable(wanted[task].0));
    engine.pool.run(wanted.len(), &read);

    let mut unsaved = Vec::new();
    for ((saved, node), value) in wanted.into_iter().zip(values) {
        let Some(value) = value.into_inner().expect("every task has run")? else {
            unsaved.push(saved.name.as_str());
            continue;
        };
        let handle = variable_handle(&engine.resources, model.graph.node(node))?;
        Variable::of(&handle)?.lock().replace(Some(value));
    }
    let is_missing = model.checkpoint.is_none() && !unsaved.is_empty();
    Ok(is_missing.then(|| {
        let (first, count) = (unsaved[0], unsaved.len());
        format!("variables/variables.index is missing: {count} not restored, such as '{first}'")
    }))
}

fn initialize(model: &Model, engine: &Arc<Engine>, target: &str) -> Result<()> {
    let feeds = Vec::from_iter(model.assets.iter().map(|asset| asset.tensor.as_str()));
    let paths = model.assets.iter().map(|asset| {
        Tensor::from_strings(&[], [asset.path.as_os_str().as_encoded_bytes()].iter().collect())
    });
    run_once(
        model,
        engine,
        &model.graph.prune(&feeds, &[], &[target])?,
        paths.collect::<Result<_>>()?,
    )
}

fn run_once(model: &Model, engine: &Arc<Engine>, body: &Body, inputs: Vec<Tensor>) -> Result<()> {
    let declared = inputs.iter().map(|input| PartialShape::known(input.shape())).collect();
    let plan = Plan::new(engine, model.graph.library(), body, declared)?;
    let feed = |slots: &mut [Option<Tensor>]| {
        slots.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = Some(input));
        Ok(())
    };
    plan.call(feed).map(drop)
}

/// A model is data from outside, so its ops may read only its assets and what lies in its folder.
fn file_reader(model: &Model) -> FileReader {
    let assets = Vec::from_iter(model.assets.iter().map(|asset| asset.path.clone()));
    let (files, folder) =
        (model.files.clone(), model.path.clone().filter(|_| model.is_saved_model));
    Box::new(move |name| {
        let is_named = |asset: &&PathBuf| asset.as_os_str().as_encoded_bytes() == name;
        if let Some(asset) = assets.iter().find(is_named) {
            return Ok(files.read(asset)?.into());
        }
        let name = String::from_utf8_lossy(name);
        let path = Path::new(&*name);
        let inside = folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok());
        if inside.is_none_or(|rest| rest.components().any(|part| part == Component::ParentDir)) {
            bail!(PermissionDenied, "'{name}' is not in the model's folder; export it as an asset");
        }
        Ok(files.read(path)?.into())
    })
}
