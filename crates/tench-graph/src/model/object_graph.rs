//! The variables of a TF2 model, found the way that Python's loader finds them.
//!
//! The saver's restore op is not enough: in some Keras 3 exports it fills other handles than the
//! signatures read.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tench_formats::Checkpoint;
use tench_formats::proto::{
    self, SavedConcreteFunction, SavedObjectGraph, TrackableObject, TrackableObjectGraph,
};
use tench_tensor::{DType, Result};

use crate::{Bytes, DataType, FunctionRef, Graph, Model, NodeId, PartialShape, Variable};

pub const OBJECT_GRAPH_KEY: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";

pub fn variables(
    objects: &SavedObjectGraph,
    model: &Model,
    is_used: &[bool],
) -> Result<Vec<Variable>> {
    let saved = model.checkpoint.as_ref().map(saved_objects).transpose()?.unwrap_or_default();
    let counterparts = match_objects(objects, &saved);
    let handles = bound_handles(objects, &model.graph, is_used)?;

    let mut variables = Vec::new();
    for (id, object) in objects.nodes.iter().enumerate() {
        let Some(variable) = &object.variable else { continue };
        let mut attributes = counterparts[id].into_iter().flat_map(|saved| &saved.attributes);
        let key = attributes.find(|attribute| attribute.name == "VARIABLE_VALUE");
        let key = key.map(|attribute| attribute.checkpoint_key.clone());
        let node = handles.get(&id).copied();
        variables.push(Variable {
            name: variable.name.clone(),
            dtype: DataType(variable.dtype),
            shape: variable.shape.as_ref().map(PartialShape::from).unwrap_or_default(),
            trainable: variable.trainable,
            used: node.is_some(),
            node,
            key: key.filter(|key| model.checkpoint.as_ref().is_some_and(|c| c.contains(key))),
            copy_key: None,
            slice: None,
        });
    }
    Ok(variables)
}

fn saved_objects(checkpoint: &Checkpoint) -> Result<Vec<TrackableObject>> {
    if !checkpoint.contains(OBJECT_GRAPH_KEY) {
        return Ok(Vec::new());
    }
    let tensor = checkpoint.read(OBJECT_GRAPH_KEY, DType::String, None)?;
    let bytes = Bytes::copy_from_slice(tensor.strings()?.iter().next().unwrap_or_default());
    let graph = proto::decode::<TrackableObjectGraph>(&bytes);
    Ok(graph.map_err(|error| error.context(checkpoint.prefix().display()))?.nodes)
}

/// Each object's counterpart in the checkpoint: the one that the same names lead to from the root.
fn match_objects<'a>(
    objects: &SavedObjectGraph,
    saved: &'a [TrackableObject],
) -> Vec<Option<&'a TrackableObject>> {
    let mut matches: Vec<Option<i32>> = vec![None; objects.nodes.len()];
    let mut is_taken = vec![false; saved.len()];
    let mut pending = VecDeque::from([(0, 0)]);
    let mut slot_owners = Vec::new();
    while let Some((id, saved_id)) = pending.pop_front() {
        let (at, saved_at) = (id as usize, saved_id as usize);
        let (Some(object), Some(counterpart)) = (objects.nodes.get(at), saved.get(saved_at)) else {
            continue;
        };
        if matches[at].is_some() {
            continue;
        }
        matches[at] = Some(saved_id);
        // Going below each saved object once keeps this linear.
        if !object.children.is_empty() && !std::mem::replace(&mut is_taken[saved_at], true) {
            let by_name: FxHashMap<_, _> =
                counterpart.children.iter().map(|c| (&c.local_name, c.node_id)).collect();
            let children = object.children.iter();
            pending
                .extend(children.filter_map(|c| Some((c.node_id, *by_name.get(&c.local_name)?))));
            slot_owners.push((object, counterpart));
        }
    }

    // An optimizer's slot has no path. It is known by its name and the variable that it serves.
    for (object, counterpart) in slot_owners {
        let saved_slots = counterpart.slot_variables.iter();
        let saved_slots: FxHashMap<_, _> = saved_slots
            .map(|slot| {
                ((slot.original_variable_node_id, &slot.slot_name), slot.slot_variable_node_id)
            })
            .collect();
        for slot in &object.slot_variables {
            if let Some(&Some(original)) = matches.get(slot.original_variable_node_id as usize)
                && let Some(found @ None) = matches.get_mut(slot.slot_variable_node_id as usize)
            {
                *found = saved_slots.get(&(original, &slot.slot_name)).copied();
            }
        }
    }
    matches.into_iter().map(|id| saved.get(id? as usize)).collect()
}

/// The `VarHandleOp` that a used call passes for each object. A call's last arguments are the
/// objects that its function captured.
fn bound_handles(
    objects: &SavedObjectGraph,
    graph: &Graph,
    is_used: &[bool],
) -> Result<FxHashMap<usize, NodeId>> {
    let functions: FxHashMap<&str, &Bytes> =
        objects.concrete_functions.iter().map(|entry| (&*entry.key, &entry.value)).collect();
    let mut handles = FxHashMap::default();
    for (call, _) in graph.nodes().iter().zip(is_used).filter(|&(_, &is_used)| is_used) {
        let callee = call.attr::<&FunctionRef>("f").ok().filter(|_| call.op.ends_with("Call"));
        let Some(bytes) = functions.get(callee.map_or(&*call.op, |callee| &callee.name)) else {
            continue;
        };
        let function: SavedConcreteFunction = proto::decode(bytes).map_err(|e| e.context(call))?;
        for (&object, input) in function.bound_inputs.iter().rev().zip(call.inputs.iter().rev()) {
            if graph.node(input.node).op == "VarHandleOp" {
                handles.entry(object as usize).or_insert(input.node);
            }
        }
    }
    Ok(handles)
}
