//! Holds `_output_shapes` annotations against what inference finds.

use tench_graph::{Node, PartialShape};
use tench_tensor::{Result, bail};

use super::fact::{Fact, Size};

pub(super) fn check(node: &Node, outputs: &[Fact]) -> Result<()> {
    let annotations = node.attrs.annotated_shapes()?;
    for (number, (output, annotated)) in outputs.iter().zip(annotations).enumerate() {
        let (Fact::Array(array), Some(claimed)) = (output, annotated.dims()) else { continue };
        let found = Vec::from_iter(array.dims.iter().map(Size::known));
        let agree =
            |(a, b): (&Option<usize>, &Option<usize>)| a.zip(*b).is_none_or(|(a, b)| a == b);
        if found.len() != claimed.len() || !found.iter().zip(claimed).all(agree) {
            let spelled = |shape: &PartialShape| {
                let sizes = shape.dims().unwrap_or_default().iter();
                let sizes = sizes.map(|size| size.map_or("?x".into(), |size| format!("{size}x")));
                format!("tensor<{}{}>", String::from_iter(sizes), array.dtype.short_name())
            };
            let (found, annotated) = (spelled(&PartialShape(Some(found))), spelled(&annotated));
            bail!(
                InvalidArgument,
                "output {number} is {found}, which is cast incompatible with its annotation {annotated}"
            );
        }
    }
    Ok(())
}
