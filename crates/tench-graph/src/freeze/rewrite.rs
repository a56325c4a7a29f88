//! Turning the nodes that take a variable's handle into nodes that take its value.

use tench_tensor::{DType, Result, Tensor, bail};

use super::{Baked, Freezer, Written};
use crate::{Attr, Attrs, DataType, FunctionRef, Node, NodeId};

/// Ops that take a TF1 reference without returning one.
const NEED_REFERENCES: [&str; 2] = ["CountUpTo", "IsVariableInitialized"];

impl Freezer<'_> {
    /// Nodes keep their positions, and new ones go at the end.
    pub(super) fn rewrite(&mut self, nodes: &mut Vec<Node>, baked: &mut Baked) -> Result<()> {
        for at in 0..nodes.len() {
            let (id, mut node) = (NodeId::new(at), nodes[at].clone());
            let outcome = self.rewrite_node(id, &mut node, nodes, baked);
            outcome.map_err(|error| error.context(&nodes[at]))?;
            nodes[at] = node;
        }
        Ok(())
    }

    fn rewrite_node(
        &mut self,
        id: NodeId,
        node: &mut Node,
        nodes: &mut Vec<Node>,
        baked: &mut Baked,
    ) -> Result<()> {
        // Annotations may name nodes and handles that are gone.
        let proper = node.attrs.iter().filter(|(name, _)| !name.starts_with('_'));
        node.attrs = proper.map(|(name, attr)| (name, attr.clone())).collect();
        node.op = node.plain_op().to_owned();
        if node.is_variable() {
            let value = (self.value_of)(node)?;
            baked.extend((node.op == "VarHandleOp").then(|| (id.output(0), value.dtype().into())));
            (node.op, node.attrs) = ("Const".into(), constant(value));
            return Ok(());
        }
        if node.op.contains("HashTable") {
            bail!(Unimplemented, "a lookup table cannot be baked into a graph");
        }
        if self.library.contains(&node.op) {
            let name = std::mem::replace(&mut node.op, "StatefulPartitionedCall".into());
            let callee = FunctionRef { name, ..FunctionRef::default() };
            node.attrs = Attrs::from_iter([("f", Attr::Function(callee))]);
        }
        if node.attrs.functions().next().is_some() {
            return self.rewrite_call(id, node, baked);
        }

        let handle = node.inputs.iter().find_map(|input| baked.get(input).copied());
        let needs_reference =
            node.returns_reference() || NEED_REFERENCES.contains(&node.op.as_str());
        let renamed = |node: &Node, dtype_name: &str, dtype: DataType, kept: &[&str]| -> Attrs {
            let kept = kept.iter().filter_map(|&name| Some((name, node.attrs.get(name)?.clone())));
            kept.chain([(dtype_name, Attr::Type(dtype))]).collect()
        };
        let (op, attrs) = match (node.op.as_str(), handle) {
            (_, None) if !needs_reference => return Ok(()),
            (op @ ("Identity" | "Enter" | "Switch"), Some(dtype)) => {
                baked.extend((0..node.output_count()?).map(|index| (id.output(index), dtype)));
                (op, node.attrs.with("T", Attr::Type(dtype)))
            }
            ("ReadVariableOp", Some(dtype)) => ("Identity", renamed(node, "T", dtype, &[])),
            ("VariableShape", Some(dtype)) => ("Shape", renamed(node, "T", dtype, &["out_type"])),
            ("ResourceGatherNd", Some(dtype)) => {
                ("GatherNd", renamed(node, "Tparams", dtype, &["Tindices"]))
            }
            ("ResourceGather", Some(dtype)) => {
                let axis = Tensor::scalar(node.attr_or("batch_dims", 0_usize)? as i32);
                let mut axis_node =
                    Node::new(format!("{}/frozen_axis", node.name), "Const", Vec::new());
                axis_node.attrs = constant(axis);
                // This puts it in the same TF1 loop as the indices.
                axis_node.control_inputs.extend(node.inputs.last().map(|indices| indices.node));
                node.inputs.push(NodeId::new(nodes.len()).output(0));
                nodes.push(axis_node);
                let attrs = renamed(node, "Tparams", dtype, &["Tindices", "batch_dims"]);
                ("GatherV2", attrs.with("Taxis", Attr::Type(DType::I32.into())))
            }
            _ => bail!(
                FailedPrecondition,
                "it changes or inspects state, which a frozen graph lacks"
            ),
        };
        (node.op, node.attrs) = (op.to_owned(), attrs);
        Ok(())
    }

    fn rewrite_call(&mut self, id: NodeId, node: &mut Node, baked: &mut Baked) -> Result<()> {
        let (first_arg, arg_types) = match node.op.trim_start_matches("Stateless") {
            "PartitionedCall" | "StatefulPartitionedCall" => (0, "Tin"),
            "If" | "Case" => (1, "Tin"),
            "While" => (0, "T"),
            _ => bail!(Unimplemented, "this op's functions cannot be exported"),
        };
        let inputs = node.inputs.iter().skip(first_arg);
        let args = Vec::from_iter(inputs.map(|input| baked.get(input).copied()));
        // The function whose results are the node's.
        let mut main: Option<Written> = None;
        let mut attrs = Vec::new();
        // The shapes are hints, and those of handles no longer hold.
        for (name, attr) in node.attrs.iter().filter(|(name, _)| *name != "output_shapes") {
            let mut written = |attr: &Attr| -> Result<Attr> {
                let Attr::Function(callee) = attr else { return Ok(attr.clone()) };
                let function = self.function(callee, &args)?;
                let callee = FunctionRef { name: function.name.clone(), ..FunctionRef::default() };
                if name != "cond" {
                    main = Some(function);
                }
                Ok(Attr::Function(callee))
            };
            attrs.push(match attr {
                Attr::List(items) => {
                    (name, Attr::List(items.iter().map(written).collect::<Result<_>>()?))
                }
                single => (name, written(single)?),
            });
        }
        let Some(main) = main else { bail!(InvalidArgument, "it has no body") };
        let list = |types: &[DataType]| Attr::List(types.iter().copied().map(Attr::Type).collect());
        node.attrs = Attrs::from_iter(attrs).with(arg_types, list(&main.arg_types));
        if arg_types == "Tin" {
            node.attrs = node.attrs.with("Tout", list(&main.result_types));
        }
        let results = main.baked_results.into_iter().enumerate();
        baked.extend(results.filter_map(|(index, dtype)| Some((id.output(index), dtype?))));
        Ok(())
    }
}

fn constant(value: Tensor) -> Attrs {
    let dtype = Attr::Type(value.dtype().into());
    Attrs::from_iter([("dtype", dtype), ("value", Attr::Tensor(value.into()))])
}
