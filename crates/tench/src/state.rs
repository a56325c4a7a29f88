//! A model's variables, and saving them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tench_graph::{Node, Update, Variable};
use tench_tensor::{Tensor as Value, bail, ensure, error};

use crate::model::Loaded;
use crate::{Model, Result, Tensor, TensorSpec};

pub(crate) struct State {
    specs: Vec<TensorSpec>,
    /// What set-up left in each variable that has no place in the checkpoint, by position.
    unsaved: Vec<(usize, Option<Value>)>,
    /// What was assigned to variables that have no node, by position. A save holds the lock, so
    /// that nothing reads the model's folder while it changes.
    assigned: Mutex<BTreeMap<usize, Value>>,
}

impl State {
    pub fn new(loaded: &Loaded) -> Result<State> {
        let variables = &loaded.source.variables;
        let unsaved = (0..variables.len()).filter(|&at| variables[at].key.is_none());
        Ok(State {
            specs: variables.iter().map(|v| TensorSpec::new(&v.name, v.dtype, &v.shape)).collect(),
            unsaved: unsaved
                .map(|at| Ok((at, loaded.value(&variables[at])?)))
                .collect::<Result<_>>()?,
            assigned: Mutex::default(),
        })
    }

    fn assigned(&self) -> MutexGuard<'_, BTreeMap<usize, Value>> {
        self.assigned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Loaded {
    fn node(&self, variable: &Variable) -> Option<&Node> {
        self.source.handle_node(variable)
    }

    fn value(&self, variable: &Variable) -> Result<Option<Value>> {
        Ok(self.engine.variable_values(&[self.node(variable)])?.remove(0))
    }
}

impl Model {
    /// A SavedModel's variables, by their names in its object graph, or for TF1, by their nodes.
    pub fn variables(&self) -> &[TensorSpec] {
        &self.0.state.specs
    }

    /// Fails if its checkpoint or an asset is missing, which a load lets pass. For servers.
    #[doc(hidden)]
    pub fn require_all_files(&self) -> Result<()> {
        let source = &self.0.loaded.source;
        if source.lacks_checkpoint {
            let index =
                source.path.as_deref().unwrap_or(Path::new("")).join("variables/variables.index");
            bail!(NotFound, "{}: the checkpoint is missing", index.display());
        }
        match source.assets.iter().find(|asset| !source.files.contains(&asset.path)) {
            Some(asset) => bail!(NotFound, "{}: the asset is missing", asset.path.display()),
            None => Ok(()),
        }
    }

    /// A variable's current value, which later calls and assignments do not change.
    pub fn variable(&self, name: &str) -> Result<Tensor> {
        let (at, variable) = self.0.loaded.source.find_variable(name)?;
        let assigned = self.0.state.assigned();
        match assigned.get(&at).cloned().or(self.0.loaded.value(variable)?) {
            Some(value) => Ok(Tensor(value)),
            None => self.0.loaded.source.read_unloaded(variable)?.map(Tensor).ok_or_else(|| {
                error!(FailedPrecondition, "variable '{name}' was never initialised")
            }),
        }
    }

    /// Gives a variable a new value, of its declared dtype and shape.
    pub fn assign(&self, name: &str, value: Tensor) -> Result<()> {
        let (at, variable) = self.0.loaded.source.find_variable(name)?;
        self.require_fit(at, &value.0)?;
        let value = value.0.detached()?;
        match self.0.loaded.node(variable) {
            Some(node) => self.0.loaded.engine.assign_variable(node, value)?,
            None => _ = self.0.state.assigned().insert(at, value),
        }
        Ok(())
    }

    /// Writes a SavedModel folder with the current variables and mutable tables, whole or not at all.
    ///
    /// `path` may be new, empty, or a SavedModel to replace, this model's own included. Assets and
    /// variables that were never loaded are copied from the model's folder, which must still exist.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.write(path).map_err(|e| e.context(format_args!("saving to {}", path.display())))
    }

    fn write(&self, path: &Path) -> Result<()> {
        let (loaded, state) = (&self.0.loaded, &self.0.state);
        let source = &loaded.source;
        let Some(origin) = &source.origin else {
            bail!(FailedPrecondition, "a bare graph cannot be saved as a SavedModel");
        };
        let assigned = state.assigned();
        let nodes = Vec::from_iter(source.variables.iter().map(|variable| loaded.node(variable)));
        let mut values = loaded.engine.variable_values(&nodes)?;
        assigned.iter().for_each(|(&at, value)| values[at] = Some(value.clone()));
        if let Some((at, _)) = state.unsaved.iter().find(|(at, first)| values[*at] != *first) {
            let name = &source.variables[*at].name;
            bail!(
                FailedPrecondition,
                "variable '{name}' has changed, but the checkpoint has no place for it"
            );
        }

        let mut updates = Vec::new();
        for (at, (variable, value)) in source.variables.iter().zip(values).enumerate() {
            let (Some(value), slice) = (value, variable.slice.as_ref()) else { continue };
            for key in variable.key.iter().chain(&variable.copy_key) {
                self.require_fit(at, &value)?;
                updates.push(Update { key, slice, value: value.clone() });
            }
        }
        if let Some(restore) = &source.restore {
            let (body, keys) = restore.table_exports(&source.graph)?;
            let values = loaded.plan(&body, &[])?.call(|_| Ok(()))?;
            let tables = keys.into_iter().zip(values);
            updates.extend(tables.map(|(key, value)| Update { key, slice: None, value }));
        }
        origin.save(path, source.checkpoint.as_ref(), &updates)
    }

    fn require_fit(&self, at: usize, value: &Value) -> Result<()> {
        let spec = &self.variables()[at];
        let fits = spec.dtype() == Some(value.dtype()) && spec.shape.accepts(value.shape());
        ensure!(fits, "variable '{}' must be {spec}, got {value:?}", spec.name());
        Ok(())
    }
}
