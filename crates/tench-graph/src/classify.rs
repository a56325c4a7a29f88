//! What a graph is marked for, anywhere in the functions that it reaches.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tench_tensor::Result;

use crate::{Graph, Marking, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classification {
    /// Some node has `_tpu_replicate`.
    pub is_replicated: bool,
    /// Some call or node must compile.
    pub must_compile: bool,
    /// It has a `TPUPartitionedCall`.
    pub is_inference: bool,
}

impl Graph {
    pub fn classify(&self) -> Result<Classification> {
        let (library, mut found) = (self.library(), Classification::default());
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::new());
        let mut current = None;
        loop {
            let instance: Option<&crate::library::Instance> = current.as_deref();
            found.must_compile |= instance.is_some_and(|instance| instance.must_compile);
            let mut lists = vec![instance.map_or(self.nodes(), |it| &it.function.nodes)];
            while let Some(nodes) = lists.pop() {
                for node in nodes {
                    found.note(node);
                    let loops = node.attrs.functions().filter_map(|f| f.body.as_deref());
                    lists.extend(loops.map(|body| &body.nodes[..]));
                    let named = node.attrs.functions().map(|f| (&f.name, &f.attrs));
                    let named = named.chain([(&node.op, &node.attrs)]);
                    for (name, attrs) in named.filter(|(name, _)| library.contains(name)) {
                        let callee = library.instance(name, attrs).map_err(|e| e.context(node))?;
                        pending.extend(seen.insert(Arc::as_ptr(&callee)).then_some(callee));
                    }
                }
            }
            current = pending.pop();
            if current.is_none() {
                return Ok(found);
            }
        }
    }
}

impl Classification {
    fn note(&mut self, node: &Node) {
        self.is_replicated |= node.attrs.get("_tpu_replicate").is_some();
        self.must_compile |= node.marking() == Some(Marking::MustCompile);
        self.is_inference |= node.op == "TPUPartitionedCall";
    }
}
