//! Finds how far a segment reaches, and makes its variant.

mod control;
mod segment;
mod tracer;

use std::sync::Arc;

use tench_ops::{Access, Stop};
use tench_tensor::{Error, Result, Tensor, error};

use crate::Plan;
use crate::plan::{Action, Step};
use crate::variant::Variant;
use segment::Attempt;

pub(crate) enum Outcome {
    Variant(Arc<Variant>),
    /// The first step is now marked to run on the host.
    Host,
    /// Step `at` does not lower for this call. What comes `before` it must still run, but is not
    /// kept: it would split the segment for the good calls too.
    Faulty {
        before: Option<Arc<Variant>>,
        at: usize,
        error: Error,
    },
}

/// Traces from `steps[start]`, with the values in `slots` as examples.
pub(crate) fn trace(
    plan: &Plan,
    slots: &[Option<Tensor>],
    steps: &[Step],
    start: usize,
) -> Result<Outcome> {
    let (mut limit, mut fault) = (steps.len(), None);
    let variant = loop {
        if limit == start || steps[start].site.is_on_host() {
            break None;
        }
        let (at, stop) = match segment::attempt(plan, slots, &steps[..limit], start)? {
            Attempt::Whole(variant) => break Some(variant),
            Attempt::Stopped { at, stop } => (at, stop),
        };
        let step = &steps[at];
        // New lists stay with their first reader.
        let lists = steps[start..at].iter().rev().take_while(|step| step.starts_list()).count();
        (limit, fault) = (at - lists, None);
        let error = match stop {
            Stop::NeedsValue if limit > start => continue,
            Stop::Error(error) => error,
            _ if matches!(step.action, Action::Op { kernel: None, .. }) => {
                error!(Unimplemented, "{}: tench cannot run it on {}", step.node, dtypes(step))
            }
            _ => {
                steps[limit..=at].iter().for_each(|step| step.site.move_to_host());
                continue;
            }
        };
        let has_effects = steps[start..at].iter().any(|step| step.access == Access::Writes);
        if step.op().is_some() && !has_effects {
            return Err(error);
        }
        (limit, fault) = (at, Some(error));
    };
    Ok(match (variant, fault) {
        (before, Some(error)) if before.as_ref().map_or(start, |before| before.end) == limit => {
            Outcome::Faulty { before, at: limit, error }
        }
        (Some(variant), _) => Outcome::Variant(variant),
        (None, _) => Outcome::Host,
    })
}

fn dtypes(step: &Step) -> String {
    let dtypes = step.node.attrs.iter().filter_map(|(_, attr)| match attr {
        tench_graph::Attr::Type(dtype) => Some(dtype.to_string()),
        _ => None,
    });
    dtypes.reduce(|all, next| format!("{all}, {next}")).unwrap_or("these inputs".into())
}
