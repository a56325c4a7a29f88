//! Writing a SavedModel that needs no checkpoint: its init op assigns each variable a constant.

use std::path::Path;

use rustc_hash::FxHashSet;
use tench_formats::proto::{
    self, CollectionDef, CollectionEntry, GraphDef, MetaInfoDef, NodeList, OpaqueMetaGraph,
    OpaqueSavedModel, SignatureEntry,
};
use tench_tensor::{Result, Tensor, bail, error};

use super::meta_graph::{ASSET_COLLECTION, INIT_COLLECTIONS, INIT_SIGNATURE};
use crate::freeze::encode;
use crate::graph::split_tensor_name;
use crate::{Attr, Bytes, Model, Node, NodeId, Output, Variable};

/// Gives a variable's live value, or `None` if it has none.
pub type LiveValue<'a> = &'a dyn Fn(&Variable) -> Result<Option<Tensor>>;

impl Model {
    /// Writes the folder whole or not at all, with this meta graph alone and with its assets.
    pub fn save_baked(&self, target: &Path, value_of: LiveValue) -> Result<()> {
        let Some(origin) = &self.origin else {
            bail!(FailedPrecondition, "a bare graph has no init op to bake values into");
        };
        if self.restore.is_some() {
            bail!(
                Unimplemented,
                "state other than variables, such as a mutable table, is restored"
            );
        }
        let mut saved: OpaqueSavedModel = origin.decode()?;
        let has_tags = |meta: &OpaqueMetaGraph| {
            proto::decode(&meta.meta_info_def).is_ok_and(|info: MetaInfoDef| info.tags == self.tags)
        };
        let meta = saved.meta_graphs.into_iter().find(has_tags);
        let mut meta = meta.ok_or_else(|| error!(Internal, "the loaded meta graph is gone"))?;

        let (init_op, nodes) = self.initialiser(value_of)?;
        // Two messages end to end are one. The new nodes come first, and so do their effects.
        let added = proto::encode(&GraphDef { node: nodes, ..GraphDef::default() });
        meta.graph_def = [added, meta.graph_def].concat().into();
        // TensorFlow would look for a checkpoint if a collection listed variables.
        meta.collection_def.retain(|entry| {
            proto::decode(entry).is_ok_and(|entry: CollectionEntry| entry.key == ASSET_COLLECTION)
        });
        meta.signature_def.retain(|entry| {
            proto::decode(entry).is_ok_and(|entry: SignatureEntry| entry.key != INIT_SIGNATURE)
        });
        meta.collection_def.push(init_collection(init_op));
        saved.meta_graphs = vec![meta];
        origin.save_without_checkpoint(target, &proto::encode(&saved))
    }

    /// The new init op's name, and its nodes.
    fn initialiser(&self, value_of: LiveValue) -> Result<(String, Vec<Bytes>)> {
        let is_free = |name: &String| !self.graph.nodes().iter().any(|n| n.name.starts_with(name));
        let name = (0..).map(|number| format!("baked_{number}")).find(is_free);
        let name = name.expect("the graph has finitely many names");
        // The graph's own nodes are here only so that edges can name them.
        let mut nodes = self.graph.nodes().to_vec();
        let (first_new, mut seen, mut assignments) = (nodes.len(), FxHashSet::default(), vec![]);
        let wanted = self.variables.iter().filter(|it| it.used || self.signatures.is_empty());
        for (variable, id) in wanted.filter_map(|variable| Some((variable, variable.node?))) {
            let handle = self.graph.node(id);
            let is_new = seen.insert(handle.resource_name()?);
            let Some(value) = value_of(variable)?.filter(|_| is_new) else { continue };
            let (op, dtype_attr) = match handle.op.as_str() {
                "VarHandleOp" => ("AssignVariableOp", "dtype"),
                _ => ("Assign", "T"),
            };
            let (dtype, number) = (Attr::Type(variable.dtype), assignments.len());
            let inputs = vec![id.output(0), NodeId::new(nodes.len()).output(0)];
            let mut constant = Node::new(format!("{name}/value_{number}"), "Const", Vec::new());
            let value = Attr::Tensor(value.into());
            constant.attrs = [("dtype", dtype.clone()), ("value", value)].into_iter().collect();
            let mut assign = Node::new(format!("{name}/assign_{number}"), op, inputs);
            let attrs = [(dtype_attr, dtype), ("validate_shape", Attr::Bool(false))];
            assign.attrs = attrs.into_iter().collect();
            nodes.extend([constant, assign]);
            assignments.push(NodeId::new(nodes.len() - 1));
        }
        let old = self.init_op.iter().map(|op| split_tensor_name(op.trim_start_matches('^')).0);
        assignments.extend(old.filter_map(|op| self.graph.node_named(op)));
        nodes.push(Node { control_inputs: assignments, ..Node::new(name.clone(), "NoOp", vec![]) });
        let edge = |output: Output| Ok(nodes[output.node.index()].name.clone());
        Ok((name, encode::nodes(&nodes, first_new, &edge)?))
    }
}

/// Not a signature: TensorFlow 2 would take that for one to call, and miss the assets' feeds.
fn init_collection(op: String) -> Bytes {
    let node_list = Some(NodeList { value: vec![op] });
    let value = proto::encode(&CollectionDef { node_list, ..CollectionDef::default() });
    proto::encode(&CollectionEntry { key: INIT_COLLECTIONS[0].into(), value })
}
