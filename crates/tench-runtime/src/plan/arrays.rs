//! Turns the TensorArrays of a TF1 recurrent loop into TensorLists, so that the loop compiles whole.
//!
//! An array is state behind a handle, which allows each element one write and one read. A list is a
//! value. They agree when a counter walks over an array that was unstacked before the loop, or that
//! is stacked after it. The list then takes the slots of the array's flow.

use rustc_hash::FxHashMap;
use tench_graph::{Attr, Marking, Node, NodeId, PartialShape};
use tench_ops::{Access, Resources, Setup, find_op};
use tench_tensor::{DType, Result, Tensor};

use super::compilability::is_string;
use super::{Action, Block, Home, Loop, Slot, Step};
use crate::site::Site;

/// How many ops deep two sizes are compared.
const MAX_DEPTH: usize = 3;

/// Tells whether anything changed.
pub(super) fn into_lists(
    block: &mut Block,
    homes: &mut Vec<Home>,
    resources: &Resources,
) -> Result<bool> {
    let mut has_changed = false;
    for inner in block.steps.iter_mut().flat_map(Step::blocks_mut) {
        has_changed |= into_lists(inner, homes, resources)?;
    }
    let is_array = |&at: &usize| block.steps[at].node.op == "TensorArrayV3";
    let arrays = Vec::from_iter((0..block.steps.len()).filter(is_array));
    if !arrays.is_empty() {
        let uses = Uses::new(block, homes);
        let found = Vec::from_iter(arrays.into_iter().filter_map(|at| uses.conversion(at)));
        let mut dropped = Vec::new();
        for conversion in found {
            dropped.extend(conversion.apply(block, homes, resources)?);
            has_changed = true;
        }
        let mut positions = 0..;
        block.steps.retain(|_| positions.next().is_some_and(|at| !dropped.contains(&at)));
    }
    if has_changed {
        block.steps.iter_mut().filter(|step| !step.blocks().is_empty()).for_each(sum_up);
    }
    Ok(has_changed)
}

/// A loop or a branch has the needs of the steps in it.
fn sum_up(step: &mut Step) {
    let carries_strings = ["T", "Tout"].into_iter().any(|name| {
        matches!(step.node.attrs.get(name), Some(Attr::List(dtypes)) if dtypes.iter().any(is_string))
    });
    let inner = step.blocks().into_iter().flat_map(|block| &block.steps);
    (step.access, step.needs_host) = inner
        .fold((Access::None, step.needs_host && carries_strings), |(access, host), inner| {
            (access.max(inner.access), host || inner.needs_host)
        });
}

/// The positions of all the steps that use one array.
struct Conversion {
    array: usize,
    repeat: usize,
    /// The read or the write, in the loop's body.
    visit: usize,
    /// The scatter before the loop, or else the size and the gather after it.
    others: Vec<usize>,
}

impl Conversion {
    /// Gives the position of a step that is no longer needed.
    fn apply(
        &self,
        block: &mut Block,
        homes: &mut Vec<Home>,
        resources: &Resources,
    ) -> Result<Option<usize>> {
        let array = &block.steps[self.array];
        let (node, handle) = (array.node.clone(), array.outputs[0].1);
        let mut shape_of = |node: &Node| -> Result<Slot> {
            let shape = node.attr_or("element_shape", PartialShape::UNKNOWN)?;
            let size = |size: &Option<usize>| size.map_or(-1, |size| size as i64);
            homes.push(Home::Constant(match shape.dims() {
                Some(dims) => {
                    Tensor::from_slice(&[dims.len()], &Vec::from_iter(dims.iter().map(size)))?
                }
                None => Tensor::scalar(-1i64),
            }));
            Ok(Slot(homes.len() as u32 - 1))
        };
        let declared = shape_of(&node)?;
        let mut convert = |step: &mut Step| -> Result<()> {
            let (op, inputs) = match (&*step.node.op, &step.inputs[..]) {
                ("TensorArrayV3", &[size]) => {
                    step.outputs = [(0, step.outputs[1].1)].into();
                    ("TensorListReserve", vec![declared, size])
                }
                ("TensorArrayScatterV3", &[_, _, value, _]) => {
                    ("TensorListFromTensor", vec![value, declared])
                }
                ("TensorArrayReadV3", &[_, at, list]) => {
                    ("TensorListGetItem", vec![list, at, declared])
                }
                ("TensorArrayWriteV3", &[_, at, value, list]) => {
                    ("TensorListSetItem", vec![list, at, value])
                }
                ("TensorArraySizeV3", &[_, list]) => ("TensorListLength", vec![list]),
                ("TensorArrayGatherV3", &[_, _, list]) => {
                    ("TensorListStack", vec![list, shape_of(&step.node)?])
                }
                _ => unreachable!("these are all the uses that match"),
            };
            let dtype = [&step.node, &node].into_iter().find_map(|node| node.attrs.get("dtype"));
            let dtype = dtype.expect("the array has a dtype").clone();
            step.node.attrs = step.node.attrs.with("element_dtype", dtype);
            step.node.inputs.resize(inputs.len(), NodeId::new(0).output(0));
            let op = find_op(op).expect("the op is registered");
            step.action =
                Action::Op { op, kernel: op.kernel(&Setup { node: &step.node, resources })? };
            (step.inputs, step.access) = (inputs.into(), op.access);
            (step.needs_host, step.site) = (false, Site::new(false));
            Ok(())
        };
        let repeat = &mut block.steps[self.repeat];
        repeat.captures.retain(|&slot| slot != handle);
        let Action::While(repeat) = &mut repeat.action else { unreachable!("it is a loop") };
        let is_read = repeat.body.steps[self.visit].node.op == "TensorArrayReadV3";
        convert(&mut repeat.body.steps[self.visit])?;
        self.others.iter().try_for_each(|&at| convert(&mut block.steps[at]))?;
        if is_read {
            return Ok(Some(self.array));
        }
        convert(&mut block.steps[self.array]).map(|()| None)
    }
}

struct Uses<'a> {
    block: &'a Block,
    homes: &'a [Home],
    makers: FxHashMap<Slot, usize>,
    /// The position of the reader, for each read. The block's results are read after the last step.
    readers: FxHashMap<Slot, Vec<usize>>,
}

impl<'a> Uses<'a> {
    fn new(block: &'a Block, homes: &'a [Home]) -> Uses<'a> {
        let mut uses =
            Uses { block, homes, makers: Default::default(), readers: Default::default() };
        for (at, step) in block.steps.iter().enumerate() {
            uses.makers.extend(step.outputs.iter().map(|&(_, slot)| (slot, at)));
            step.reads().for_each(|slot| uses.readers.entry(slot).or_default().push(at));
        }
        for &slot in &block.results {
            uses.readers.entry(slot).or_default().push(block.steps.len());
        }
        uses
    }

    fn readers(&self, slot: Slot) -> &[usize] {
        self.readers.get(&slot).map_or(&[], |readers| readers)
    }

    /// The inputs of the step at a position, if it is this op and runs whenever the block does.
    fn inputs<const N: usize>(&self, at: usize, op: &str) -> Option<[Slot; N]> {
        let step = self.block.steps.get(at).filter(|step| step.op().is_some())?;
        let is_plain =
            step.gate.is_none() && step.scope.marking(&step.node) != Some(Marking::MustCompile);
        step.inputs[..].try_into().ok().filter(|_| step.node.op == op && is_plain)
    }

    fn holds(&self, slot: Slot, value: i64) -> bool {
        let constant = self.homes[slot.index()].constant();
        constant.is_some_and(|tensor| tensor.rank() == 0 && tensor.integer_at(0) == Some(value))
    }

    /// The `n` of `Range(0, n, 1)`.
    fn range_limit(&self, slot: Slot) -> Option<Slot> {
        let [start, limit, step] = self.inputs(*self.makers.get(&slot)?, "Range")?;
        (self.holds(start, 0) && self.holds(step, 1)).then_some(limit)
    }

    /// Whether two sizes are read in the same way from the same shape.
    fn are_equal(&self, [a, b]: [Slot; 2], depth: usize) -> bool {
        if let [Some(a), Some(b)] = [a, b].map(|slot| self.homes[slot.index()].constant()) {
            return a == b;
        }
        let makers = [a, b].map(|slot| self.makers.get(&slot).map(|&at| &self.block.steps[at]));
        let [Some(first), Some(second)] = makers else { return a == b };
        let attrs =
            |step: &'a Step| step.node.attrs.iter().filter(|(name, _)| !name.starts_with('_'));
        a == b
            || depth > 0
                && matches!(&*first.node.op, "Shape" | "StridedSlice")
                && (&first.node.op, first.inputs.len()) == (&second.node.op, second.inputs.len())
                && attrs(first).all(|(name, attr)| second.node.attrs.get(name) == Some(attr))
                && attrs(first).count() == attrs(second).count()
                && (first.inputs.iter().zip(&second.inputs))
                    .all(|(&a, &b)| self.are_equal([a, b], depth - 1))
    }

    fn conversion(&self, array: usize) -> Option<Conversion> {
        let ([size], step) = (self.inputs(array, "TensorArrayV3")?, &self.block.steps[array]);
        let &[(0, handle), (1, flow)] = &step.outputs[..] else { return None };
        require(step.node.attr::<DType>("dtype").ok()?.is_plain())?;
        require(step.node.attr_or("dynamic_size", false) == Ok(false))?;
        let (mut others, steps) = (self.readers(handle).to_vec(), &self.block.steps);
        let is_loop =
            |&at: &usize| steps.get(at).is_some_and(|x| matches!(x.action, Action::While(_)));
        let repeat = others.remove(others.iter().position(is_loop)?);
        let outer = &steps[repeat];
        let Action::While(inner) = &outer.action else { return None };
        require(outer.gate.is_none() && outer.captures.contains(&handle))?;
        let (condition, body) =
            (Uses::new(&inner.condition, self.homes), Uses::new(&inner.body, self.homes));
        let (&[visit], []) = (body.readers(handle), condition.readers(handle)) else { return None };
        let is_passed_once =
            |flow| body.readers(flow) == [visit] && condition.readers(flow).is_empty();
        let is_whole = |indices| {
            let limit = self.range_limit(indices)?;
            let maker = self.makers.get(&limit).filter(|at| others.contains(at));
            let is_size = maker.is_some_and(|&at| steps[at].node.op == "TensorArraySizeV3");
            require(is_size || self.are_equal([limit, size], MAX_DEPTH))
        };

        if let Some([_, index, filled]) = body.inputs(visit, "TensorArrayReadV3") {
            let &[scatter] = &others[..] else { return None };
            let [_, indices, _, _] = self.inputs(scatter, "TensorArrayScatterV3")?;
            require(steps[scatter].inputs[0] == handle && steps[scatter].inputs[3] == flow)?;
            require(
                self.readers(flow) == [scatter] && steps[scatter].outputs[..] == [(0, filled)],
            )?;
            require(self.readers(filled) == [repeat] && is_passed_once(filled))?;
            require(body.is_counter(inner, index)).and(is_whole(indices))?;
            return Some(Conversion { array, repeat, visit, others });
        }
        let [_, index, _, carried] = body.inputs(visit, "TensorArrayWriteV3")?;
        let part = inner.state.iter().position(|&slot| slot == carried)?;
        let next = inner.body.results[part];
        require(outer.inputs[part] == flow && self.readers(flow) == [repeat])?;
        require(is_passed_once(carried) && body.is_counter(inner, index))?;
        require(body.makers.get(&next) == Some(&visit) && body.readers(next).len() == 1)?;
        let last = outer.outputs.iter().find(|(number, _)| *number == part).map(|&(_, slot)| slot);
        require(last.map_or(&[][..], |last| self.readers(last)) == others)?;
        let mut gathers = others
            .iter()
            .filter(|&&at| self.inputs(at, "TensorArraySizeV3") != last.map(|last| [handle, last]));
        if let Some(&gather) = gathers.next() {
            let [from, indices, after] = self.inputs(gather, "TensorArrayGatherV3")?;
            require(from == handle && Some(after) == last && gathers.next().is_none())?;
            is_whole(indices)?;
        }
        Some(Conversion { array, repeat, visit, others })
    }

    /// Whether the slot is a part of the state to which this body adds one.
    fn is_counter(&self, repeat: &Loop, slot: Slot) -> bool {
        let part = repeat.state.iter().position(|&part| part == slot);
        let maker = part.and_then(|part| self.makers.get(&self.block.results[part]));
        let addends = maker.and_then(|&at| self.inputs(at, "AddV2").or(self.inputs(at, "Add")));
        addends.is_some_and(|[counter, step]| counter == slot && self.holds(step, 1))
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
