//! Joins neighbouring groups into one step where that keeps a large value in the cache:
//!
//! - an element-wise loop with the product that reads it,
//! - a product with the window that slides over it,
//! - a window with the sum over its pixels.

use tench_codegen::Isa;
use tench_ir::{BinaryOp, Dim, Op, Type, Value};
use tench_tensor::{DType, Result, Tensor};

use super::Scheduler;
use super::anchors::Anchor;
use crate::fuse::{Group, Kind};
use crate::memory::Home;
use crate::steps::{Left, LineTotals, Product, SMALL_RIGHT_BYTES, Sliding, Staged};

/// Smaller values stay in the cache as they are, and shorter rows waste their vectors.
const LEAST_ROWS: i64 = 32;
const LEAST_LENGTH: i64 = 6;

impl Scheduler<'_> {
    /// Schedules the first few of `groups` together if they form a chain, and gives their number.
    pub(super) fn chain(&mut self, groups: &[usize]) -> Result<usize> {
        if let paired @ 1.. = self.pair(groups)? {
            return Ok(paired);
        }
        let stages = matches!(*groups, [first, second, ..] if self.stages(first, second));
        let window = usize::from(stages);
        let sums = matches!(groups[window..], [first, second, ..] if self.sums(first, second));
        let computes = matches!(*groups, [first, second, ..] if self.computes_left(first, second))
            && !matches!(*groups, [_, second, third, ..] if self.stages(second, third));
        let length = if computes { 2 } else { 1 + window + usize::from(sums) };
        if length == 1 || self.isa == Isa::Portable {
            return Ok(0);
        }
        let chain: Vec<&Group> =
            groups[..length].iter().map(|&at| &self.fusion.groups[at]).collect();
        self.now += 1;
        self.origin.clone_from(&self.program[chain[usize::from(computes)].members[0]].origin);
        let members = chain.iter().flat_map(|group| &group.members).copied().collect();
        let outer = std::mem::replace(&mut self.covered, members);
        if computes {
            self.computed_product(chain[0], chain[1])?;
        } else {
            let product = stages.then(|| self.product(chain[0])).transpose()?;
            self.window(product, chain[window], chain.get(window + 1).copied())?;
        }
        if let Some(passed) = self.only_result(chain[0]).filter(|_| computes || stages) {
            let buffer = self.buffers[passed.index()].expect("it was written");
            self.homes[buffer.0] = Home::Nowhere;
        }
        self.covered = outer;
        Ok(length)
    }

    fn example(&self, size: &Dim) -> i64 {
        size.eval(&self.program.symbols.examples)
    }

    /// The one member that leaves its registers.
    fn only_result(&self, group: &Group) -> Option<Value> {
        let mut stored =
            group.members.iter().filter(|member| self.fusion.last_reader[member.index()].is_some());
        stored.next().copied().filter(|_| stored.next().is_none())
    }

    /// Whether all that `first` makes is the first operand of the anchor of `second`, whole, and is
    /// read nowhere else.
    fn feeds(&self, first: usize, second: usize) -> bool {
        let (reader, result) =
            (&self.fusion.groups[second], self.only_result(&self.fusion.groups[first]));
        let mut operands = reader.members.iter().flat_map(|&member| &self.program[member].args);
        matches!(reader.kind, Kind::Anchored { .. })
            && result.is_some_and(|result| {
                self.fusion.last_reader[result.index()] == Some(second)
                    && operands.next().is_some_and(|&arg| {
                        self.sources[arg].base == result && self.sources.is_whole(arg)
                    })
                    && operands.all(|&arg| self.sources.owner(arg) != result)
            })
    }

    /// Whether the group is a depthwise convolution or a pooling.
    fn slides(&self, group: &Group) -> bool {
        let op = &self.program[group.members[0]].op;
        matches!(op, Op::Pool { .. } | Op::Conv { groups: 2.., .. })
    }

    fn stages(&self, first: usize, second: usize) -> bool {
        let (maker, window) = (&self.fusion.groups[first], &self.fusion.groups[second]);
        let Kind::Anchored { domain } = &maker.kind else { return false };
        if !self.slides(window) || !self.feeds(first, second) {
            return false;
        }
        let (node, image) =
            (&self.program[maker.members[0]], self.program[window.members[0]].args[0]);
        let image = &self.program[image].ty;
        let suits = match &node.op {
            Op::Dot => domain.len() == 2 && domain[1] == image.dims[3],
            // The whole filter is read for each line.
            Op::Conv { windows, groups: 1 } => {
                let weights = self.example(&self.program[node.args[1]].ty.element_count());
                node.ty == *image
                    && weights as usize * size_of::<f32>() <= SMALL_RIGHT_BYTES
                    && self.winograd_side(node, windows).is_none()
            }
            _ => false,
        };
        suits
            && node.ty.dtype == DType::F32
            && self.sources.is_fixed(node.args[1])
            && !self.sources[node.args[1]].layout.repeats_elements()
            && image.dims[1..].iter().all(|size| self.example(size) >= LEAST_LENGTH)
    }

    fn sums(&self, first: usize, second: usize) -> bool {
        let (window, &[sum]) =
            (&self.fusion.groups[first], &self.fusion.groups[second].members[..])
        else {
            return false;
        };
        let (output, node) = (&self.program[window.members[0]].ty, &self.program[sum]);
        self.slides(window)
            && matches!(&node.op, Op::Reduce { op: BinaryOp::Add, axes } if axes[..] == [1, 2])
            && self.program[node.args[0]].ty == *output
            && output.dims[1..].iter().all(|size| size.as_usize() > Some(1))
            && self.sources.is_whole(node.args[0])
            && window.members.contains(&self.sources[node.args[0]].base)
    }

    fn computes_left(&self, first: usize, second: usize) -> bool {
        let (map, reader) = (&self.fusion.groups[first], &self.fusion.groups[second]);
        let product = &self.program[reader.members[0]];
        if map.kind != (Kind::Loop { columns: None, native: true }) || product.op != Op::Dot {
            return false;
        }
        let [rows, depth] = &self.program[product.args[0]].ty.dims[..] else { return false };
        self.feeds(first, second)
            && map.members.iter().all(|&member| self.program[member].ty.dims.last() == Some(depth))
            && self.example(rows) >= LEAST_ROWS
            && depth.as_const() >= Some(2 * LEAST_LENGTH)
    }

    fn step_of(&mut self, group: &Group) -> Result<Anchor> {
        let Kind::Anchored { domain } = &group.kind else {
            unreachable!("only anchors are chained")
        };
        self.anchor(group, domain)
    }

    fn product(&mut self, group: &Group) -> Result<Product> {
        let Anchor::Product(product) = self.step_of(group)? else {
            unreachable!("the group is a plain product")
        };
        Ok(product)
    }

    fn computed_product(&mut self, map: &Group, reader: &Group) -> Result<()> {
        let left = &self.program[self.program[reader.members[0]].args[0]].ty.dims;
        let left = Left::Computed(self.loop_over_rows(map, &left[0], &left[1]));
        let product = self.product(reader)?;
        self.push(Product { left, ..product });
        Ok(())
    }

    fn window(
        &mut self,
        product: Option<Product>,
        group: &Group,
        sum: Option<&Group>,
    ) -> Result<()> {
        let Anchor::Sliding(mut sliding) = self.step_of(group)? else {
            unreachable!("the group slides")
        };
        let sum = sum.map(|sum| sum.members[0]);
        sliding.totals = sum.map(|sum| self.line_totals(&sliding, sum));
        let lines = sliding.totals.as_ref().map(|totals| totals.lines.clone());
        match product {
            Some(product) => self.push(Staged { product, sliding }),
            None => self.push(sliding),
        }
        if let Some((sum, lines)) = sum.zip(lines) {
            self.covered.clear();
            let total = self.write(sum);
            self.fill_with(Tensor::scalar(0f32), &total);
            let extents = std::array::from_fn(|axis| lines.layout.dims[axis].clone());
            self.fold_partial_totals(BinaryOp::Add, lines, total, extents);
        }
        Ok(())
    }

    fn line_totals(&mut self, sliding: &Sliding, sum: Value) -> LineTotals {
        let (summed, epilogue) = (self.read(self.program[sum].args[0]), &sliding.epilogue);
        let mut stores = epilogue.formula.stores.iter();
        let store =
            stores.find(|&&(operand, _)| epilogue.operands[operand].buffer == summed.buffer);
        let sizes = [0, 1, 3].map(|axis| summed.layout.dims[axis].clone());
        LineTotals {
            term: store.expect("the sum reads a result").1,
            lines: self.temporary(&Type::new(DType::F32, sizes)),
        }
    }
}
