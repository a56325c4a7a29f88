//! The list of a model's variables, merged from the object graph and the saver.

use rustc_hash::{FxHashMap, FxHashSet};
use tench_formats::{Checkpoint, Slice};
use tench_tensor::{Result, Tensor, ensure};

use super::saver::Saved;
use crate::graph::declared_shape;
use crate::{DataType, Graph, NodeId, PartialShape};

#[derive(Clone, Debug)]
pub struct Variable {
    /// TensorFlow's name for it, with a number added if another variable has that too.
    pub name: String,
    pub dtype: DataType,
    pub shape: PartialShape,
    pub trainable: bool,
    /// Whether a signature or the init op reaches it. The others need not be read.
    pub used: bool,
    /// Its node in the main graph. Every used variable has one.
    pub node: Option<NodeId>,
    /// Its key in the checkpoint, unless it is not saved.
    pub key: Option<String>,
    /// The key of the second copy that a Keras 3 export holds.
    pub copy_key: Option<String>,
    /// Its place within the saved tensor, if it is one part of a partitioned variable.
    pub slice: Option<Slice>,
}

impl Variable {
    pub(super) fn has_path(&self, path: &str) -> bool {
        let mut keys = self.key.iter().chain(&self.copy_key);
        keys.any(|key| key.strip_suffix("/.ATTRIBUTES/VARIABLE_VALUE") == Some(path))
    }

    pub(super) fn read(&self, checkpoint: &Checkpoint) -> Result<Option<Tensor>> {
        let Some(key) = &self.key else { return Ok(None) };
        let value = checkpoint.read(key, self.dtype.dtype()?, self.slice.as_ref())?;
        let (expected, actual) = (&self.shape, value.shape());
        ensure!(expected.accepts(actual), "expected shape {expected}, but '{key}' has {actual:?}");
        Ok(Some(value))
    }
}

/// Completes the object graph's variables with those that only the main graph knows.
pub fn list(
    graph: &Graph,
    is_used: &[bool],
    mut variables: Vec<Variable>,
    mut restored: FxHashMap<NodeId, Saved>,
    trainable: &FxHashSet<NodeId>,
) -> Vec<Variable> {
    let has_objects = !variables.is_empty();
    let positions = || variables.iter().enumerate();
    let by_node: FxHashMap<NodeId, usize> =
        positions().filter_map(|(at, variable)| Some((variable.node?, at))).collect();
    let by_key: FxHashMap<String, usize> =
        positions().filter_map(|(at, variable)| Some((variable.key.clone()?, at))).collect();

    for (at, node) in graph.nodes().iter().enumerate().filter(|(_, node)| node.is_variable()) {
        let (id, used) = (NodeId::new(at), is_used[at]);
        let (key, slice) = restored.remove(&id).map(|saved| (saved.key, saved.slice)).unzip();
        let slice = slice.flatten();
        let same_key = key.as_ref().and_then(|key| by_key.get(key)).filter(|_| slice.is_none());
        match (by_node.get(&id), same_key) {
            (Some(&known), _) if variables[known].key.is_none() => {
                (variables[known].key, variables[known].slice) = (key, slice);
            }
            (Some(_), _) => {}
            (None, Some(&known)) if variables[known].node.is_none() => {
                (variables[known].node, variables[known].used) = (Some(id), used);
            }
            // Beside an object graph, a handle that nothing both fills and reads is export debris.
            _ if has_objects && !(used && key.is_some()) => {}
            _ => variables.push(Variable {
                name: node.name.clone(),
                dtype: node.attr("dtype").unwrap_or_default(),
                shape: declared_shape(node),
                trainable: trainable.contains(&id),
                used,
                node: Some(id),
                key,
                copy_key: None,
                slice,
            }),
        }
    }
    variables
}

/// Keras 3 exports each weight twice: in the list `_all_variables`, and as the layer's own object.
/// The copy that nothing uses is folded into the other, so that a save keeps them equal.
pub fn merge_keras_copies(variables: &mut Vec<Variable>, checkpoint: &Checkpoint) {
    let is_listed = |key: &str| key.starts_with("_all_variables/");
    let mut unused: FxHashMap<String, Vec<(usize, String)>> = FxHashMap::default();
    for (at, variable) in variables.iter().enumerate().filter(|(_, v)| !v.used) {
        let copies = unused.entry(variable.name.clone()).or_default();
        copies.extend(variable.key.clone().map(|key| (at, key)));
    }
    let mut is_copy = vec![false; variables.len()];
    for variable in variables.iter_mut().filter(|variable| variable.used) {
        if let (Some(key), Some(copies)) = (&variable.key, unused.get_mut(&variable.name))
            && let Some(found) = copies.iter().position(|(_, other)| {
                is_listed(key) != is_listed(other) && checkpoint.holds_copies(key, other)
            })
        {
            let (at, other) = copies.remove(found);
            (is_copy[at], variable.copy_key) = (true, Some(other));
        }
    }
    let mut is_copy = is_copy.into_iter();
    variables.retain(|_| is_copy.next() == Some(false));
}

/// Used variables choose first, so that they keep their names.
pub fn make_names_unique(variables: &mut [Variable]) {
    let mut counts: FxHashMap<String, usize> =
        variables.iter().map(|v| (v.name.clone(), 0)).collect();
    let (used, unused): (Vec<_>, Vec<_>) = variables.iter_mut().partition(|v| v.used);
    for variable in used.into_iter().chain(unused) {
        let (given, mut number) = (variable.name.clone(), counts[&variable.name]);
        while number > 0 && counts.contains_key(&format!("{given}_{number}")) {
            number += 1;
        }
        if number > 0 {
            variable.name = format!("{given}_{number}");
            counts.insert(variable.name.clone(), 1);
        }
        counts.insert(given, number + 1);
    }
}
