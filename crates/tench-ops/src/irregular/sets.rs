//! Sets along the last axis of dense or sparse tensors.

use super::kit::*;
use super::sparse::{Sparse, assembled, position};

pub(super) const OPS: &[Op] = &[
    Op::host("SetSize", set_size),
    Op::host("DenseToDenseSetOperation", |cx| operation(cx, 1)),
    Op::host("DenseToSparseSetOperation", |cx| operation(cx, 1)),
    Op::host("SparseToSparseSetOperation", |cx| operation(cx, 3)),
];

/// A tensor of sets.
struct Sets<'a> {
    shape: Shape,
    members: &'a Tensor,
    /// The row-major position of each member's set.
    owners: Vec<usize>,
}

impl<'a> Sets<'a> {
    fn new(cx: &Host, inputs: &'a [Tensor]) -> Result<Sets<'a>> {
        match inputs {
            [members] => {
                let Some((&width, shape @ [_, ..])) = members.shape().split_last() else {
                    bail!(InvalidArgument, "sets must have rank 2 or more, got {members:?}");
                };
                let owners = (0..members.len()).map(|member| member / width).collect();
                Ok(Sets { shape: shape.into(), members, owners })
            }
            [indices, members, shape] => {
                let x = Sparse::new(indices, members, shape)?.of_rank_from(2)?;
                let x =
                    if cx.attr_or("validate_indices", true)? { x.ordered() } else { x.inside() }?;
                let shape = Shape::from_slice(&x.dense_shape()?[..x.rank - 1]);
                let owners = x.all().map(|index| position(index, &shape)).collect();
                Ok(Sets { shape, members, owners })
            }
            _ => bail!(InvalidArgument, "sets take 1 or 3 inputs, got {}", inputs.len()),
        }
    }
}

/// For each member its set, a key that is ordered as the members are, and its position; sorted.
fn sorted(members: &Tensor, owners: &[usize]) -> Result<Vec<(usize, i64, usize)>> {
    let keys = if members.dtype() == DType::String {
        let (strings, mut order) = (members.strings()?, Vec::from_iter(0..members.len()));
        order.sort_by_key(|&member| &strings[member]);
        let mut ranks = vec![0; order.len()];
        for (rank, equals) in order.chunk_by(|&a, &b| strings[a] == strings[b]).enumerate() {
            equals.iter().for_each(|&member| ranks[member] = rank as i64);
        }
        ranks.into()
    } else {
        ints("the members", members)?
    };
    let mut entries = Vec::from_iter((0..keys.len()).map(|at| (owners[at], keys[at], at)));
    entries.sort_unstable();
    Ok(entries)
}

fn set_size(cx: &mut Host) -> Result<Tensors> {
    let sets = Sets::new(cx, cx.all_inputs())?;
    let mut entries = sorted(sets.members, &sets.owners)?;
    entries.dedup_by_key(|&mut (owner, key, _)| (owner, key));
    let mut sizes = Tensor::zeros(DType::I32, &sets.shape)?;
    let counts = sizes.as_mut_slice::<i32>()?;
    entries.iter().for_each(|&(owner, ..)| counts[owner] += 1);
    cx.outputs([sizes])
}

/// The first operand is the first `split` inputs.
fn operation(cx: &mut Host, split: usize) -> Result<Tensors> {
    let keeps: fn(bool, bool) -> bool = match &*cx.attr::<&str>("set_operation")?.to_lowercase() {
        "a-b" => |_, in_b| !in_b,
        "b-a" => |in_a, _| !in_a,
        "intersection" => |in_a, in_b| in_a && in_b,
        "union" => |_, _| true,
        other => bail!(InvalidArgument, "unknown set_operation '{other}'"),
    };
    let (a, b) = cx.all_inputs().split_at_checked(split).unwrap_or_default();
    let (a, b) = (Sets::new(cx, a)?, Sets::new(cx, b)?);
    ensure!(a.shape == b.shape, "the sets have unequal shapes {:?} and {:?}", a.shape, b.shape);
    let members = joined([a.members, b.members])?;
    let entries = sorted(&members, &[&a.owners[..], &b.owners].concat())?;
    let (mut indices, mut picks, mut widest) = (Vec::new(), Vec::new(), 0);
    for set in entries.chunk_by(|x, y| x.0 == y.0) {
        let spans = set.chunk_by(|x, y| x.1 == y.1).map(|run| (run[0].2, run[run.len() - 1].2));
        let kept =
            spans.filter(|&(first, last)| keeps(first < a.owners.len(), last >= a.owners.len()));
        for (column, (member, _)) in (0..).zip(kept) {
            push_index(&mut indices, set[0].0, &a.shape);
            indices.push(column);
            picks.push(member);
            widest = widest.max(column + 1);
        }
    }
    let shape = Vec::from_iter(a.shape.iter().map(|&size| size as i64).chain([widest]));
    cx.outputs(assembled(&indices, take_elements(&members, &picks)?, &shape)?)
}
