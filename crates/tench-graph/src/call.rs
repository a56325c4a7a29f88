//! What inlined nodes remember of their calls, and the marks that TensorFlow leaves for XLA.

use std::sync::Arc;

use crate::Node;

/// The attribute of a function or a call that `jit_compile=True` sets.
pub const MUST_COMPILE: &str = "_XlaMustCompile";
pub(crate) const OUTSIDE: &str = "_xla_outside_compilation";
pub(crate) const COMPILED_ARGUMENTS: &str = "_compiled_arguments";

/// How the author asked for a node to run. The innermost mark counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marking {
    MustCompile,
    /// As in an ordinary function, even inside one that must compile.
    Outside,
}

/// A node that runs a function: a call, a loop or a branch.
#[derive(Debug)]
pub struct Call {
    pub node: String,
    pub function: String,
    /// Its own, or else its caller's.
    pub marking: Option<Marking>,
    pub caller: Option<Arc<Call>>,
}

impl Call {
    /// `innermost`, and then its callers.
    pub fn chain(innermost: &Option<Arc<Call>>) -> impl Iterator<Item = &Call> {
        std::iter::successors(innermost.as_deref(), |call| call.caller.as_deref())
    }
}

impl Node {
    /// Its own, or else that of the calls that it was inlined from.
    pub fn marking(&self) -> Option<Marking> {
        self.own_marking().or_else(|| self.call.as_ref()?.marking)
    }

    pub(crate) fn own_marking(&self) -> Option<Marking> {
        if self.attrs.get(OUTSIDE).is_some() {
            return Some(Marking::Outside);
        }
        let is_marked = self.attr_or(MUST_COMPILE, false) == Ok(true);
        (is_marked || self.is_launch() || self.cluster().is_some()).then_some(Marking::MustCompile)
    }

    /// Whether it is the call that TensorFlow makes of a cluster.
    pub(crate) fn is_launch(&self) -> bool {
        matches!(self.op.as_str(), "XlaLaunch" | "XlaLaunchV2")
    }

    /// The name that it shares with the nodes that must compile together with it.
    pub fn cluster(&self) -> Option<&str> {
        self.optional_attr("_xla_compile_id").ok()?
    }

    /// Whether it is the `NoOp` that stands in front of a call that must compile. Its inputs are the
    /// arguments that may be variables.
    pub fn lists_compiled_arguments(&self) -> bool {
        self.op == "NoOp" && self.attrs.get(COMPILED_ARGUMENTS).is_some()
    }

    /// The key under which the functions below may read this node's first output, without an edge.
    pub fn lifted_as(&self) -> Option<&str> {
        self.attrs.get("_xla_is_lifted_arg")?;
        self.attr(OUTSIDE).ok()
    }

    /// The key of the outer value that this placeholder stands for.
    pub fn lifted_from(&self) -> Option<&str> {
        self.is_placeholder().then(|| self.optional_attr("_xla_lifted_arg_oc").ok()?)?
    }
}
