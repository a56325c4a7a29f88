//! Mutations of tensors that keep their contents in step with their shapes.

use tench_formats::DataType;
use tench_formats::proto::TensorProto;
use tench_tensor::{DType, Tensor};

use super::tree::{Tree, Value};
use super::{change_bytes, float, integer, one_in, pick};

const MAX_ELEMENTS: usize = 1 << 14;

/// Sizes that are degenerate, or lie around the width of a vector.
const SIZES: &[usize] = &[0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 64];

pub fn data_type() -> DataType {
    let common = [DType::F32, DType::I32, DType::I64];
    pick(if one_in(3) { &common } else { DType::ALL }).into()
}

pub fn is_tensor(tree: &Tree) -> bool {
    tree.has("tensor_content")
}

pub fn small_tensor(proto: &TensorProto) -> Option<Tensor> {
    let shape = proto.tensor_shape.clone().unwrap_or_default().to_shape().ok()?;
    small_count(&shape)?;
    proto.to_tensor().ok()
}

fn small_count(shape: &[usize]) -> Option<usize> {
    tench_tensor::element_count(shape).ok().filter(|&count| count <= MAX_ELEMENTS)
}

fn edit(tree: &mut Tree, change: impl FnOnce(Tensor) -> Option<Tensor>) -> Option<()> {
    tree.edit(|proto: &mut TensorProto| {
        *proto = TensorProto::from_tensor(&change(small_tensor(proto)?)?).ok()?;
        Some(())
    })
}

/// Changes an element or the shape of one tensor. Integers come first, since they steer ops.
pub fn change_one(root: &mut Tree) -> Option<()> {
    let is_integer = |tree: &Tree| match tree.entries.first() {
        Some((_, Value::Varint(dtype))) => {
            DataType(*dtype as i32).dtype().is_ok_and(DType::is_integer)
        }
        _ => false,
    };
    let any_dtype = one_in(2);
    let tree = root.pick(|tree| is_tensor(tree) && (any_dtype || is_integer(tree)))?;
    edit(tree, |x| if one_in(3) { refilled(&x, &other_shape(x.shape())) } else { other_values(x) })
}

/// Replaces one size wherever it occurs, so that operands still fit each other.
pub fn resize_all(root: &mut Tree) -> Option<()> {
    let tensor = small_tensor(&root.pick(is_tensor)?.decode()?)?;
    let own = || fastrand::choice(tensor.shape()).copied();
    let changes = match one_in(4) {
        true => vec![(own()?, 0), (own()?, huge_size())],
        false => vec![(own()?, pick(SIZES))],
    };
    let resize = |&size: &usize| changes.iter().find(|c| c.0 == size).map_or(size, |c| c.1);
    root.visit(&mut |tree| {
        if is_tensor(tree) {
            edit(tree, |x| refilled(&x, &Vec::from_iter(x.shape().iter().map(resize))));
        }
    });
    Some(())
}

/// Replaces one dtype in every tensor and attribute.
pub fn retype_all(root: &mut Tree) -> Option<()> {
    let (old, new) = (DataType(root.pick(is_tensor)?.decode::<TensorProto>()?.dtype), data_type());
    root.visit(&mut |tree| {
        if is_tensor(tree) {
            edit(tree, |x| (old == x.dtype().into()).then(|| converted(&x, new.dtype().ok()?))?);
        }
        for (field, value) in &mut tree.entries {
            match value {
                Value::Varint(dtype) if field.name == "r#type" && *dtype == old.0 as u64 => {
                    *dtype = new.0 as u64;
                }
                _ => {}
            }
        }
    });
    Some(())
}

pub fn random() -> Option<Tensor> {
    let shape = Vec::from_iter((0..pick(&[0, 0, 1, 1, 2, 3, 4])).map(|_| fastrand::usize(..4)));
    let values = Vec::from_iter((0..small_count(&shape)?).map(|_| fastrand::i64(-1..4)));
    converted(&Tensor::from_slice(&shape, &values).ok()?, data_type().dtype().ok()?)
}

/// For an axis of an empty tensor.
fn huge_size() -> usize {
    (1 << pick(&[20, 31, 31, 32, 40, 60])) - fastrand::usize(..2)
}

fn other_shape(old: &[usize]) -> Vec<usize> {
    let mut shape = old.to_vec();
    match (fastrand::choice(0..shape.len()), fastrand::u8(..12)) {
        (Some(axis), 0..=3) => shape[axis] = pick(SIZES),
        (Some(axis), 4 | 5) => shape[axis] = shape[axis].saturating_add_signed(pick(&[-1, 1])),
        (Some(axis), 6 | 7) => _ = shape.remove(axis),
        (Some(axis), 8) => {
            shape[axis] = 0;
            shape[fastrand::usize(..old.len())] = huge_size();
        }
        (Some(_), 9) => shape.reverse(),
        _ => shape.insert(fastrand::usize(..=old.len()), fastrand::usize(..3)),
    }
    shape
}

/// The elements of `x`, repeated or cut to fill `shape`.
fn refilled(x: &Tensor, shape: &[usize]) -> Option<Tensor> {
    let count = small_count(shape)?;
    if let Ok(strings) = x.strings() {
        let string = |at: usize| if x.is_empty() { &[][..] } else { &strings[at % x.len()] };
        return Tensor::from_strings(shape, (0..count).map(string).collect()).ok();
    }
    let mut y = Tensor::zeros(x.dtype(), shape).ok()?;
    for chunk in y.bytes_mut().ok()?.chunks_mut(x.bytes().len().max(1)).filter(|_| !x.is_empty()) {
        chunk.copy_from_slice(&x.bytes()[..chunk.len()]);
    }
    Some(y)
}

fn other_values(x: Tensor) -> Option<Tensor> {
    let at = fastrand::choice(0..x.len())?;
    if let Ok(strings) = x.strings() {
        let mut strings = Vec::from_iter(strings.iter().map(<[u8]>::to_vec));
        change_bytes(&mut strings[at]);
        return Tensor::from_strings(x.shape(), strings.iter().collect()).ok();
    }
    let value = match x.integer_at(at) {
        Some(old) if x.dtype() == DType::I32 => {
            Tensor::scalar(integer(old).clamp(i32::MIN.into(), i32::MAX.into()))
        }
        Some(old) => Tensor::scalar(integer(old)),
        None => Tensor::scalar(float(converted(&x, DType::F64)?.as_slice().ok()?[at])),
    };
    let (value, everywhere, mut x) = (converted(&value, x.dtype())?, one_in(5), x);
    let elements = x.bytes_mut().ok()?.chunks_exact_mut(value.bytes().len()).enumerate();
    for (_, element) in elements.filter(|&(index, _)| everywhere || index == at) {
        element.copy_from_slice(value.bytes());
    }
    Some(x)
}

fn converted(x: &Tensor, dtype: DType) -> Option<Tensor> {
    if dtype == DType::String {
        return Tensor::from_strings(x.shape(), (0..x.len()).map(|at| at.to_string()).collect())
            .ok();
    }
    let mut y = Tensor::zeros(dtype, x.shape()).ok().filter(|_| dtype.is_plain())?;
    if x.dtype().is_plain() {
        tench_scalar::convert(x.dtype(), dtype)?(x.bytes(), y.bytes_mut().ok()?);
    }
    Some(y)
}

/// The type and the first elements.
pub fn shown(x: &Tensor) -> String {
    let floats = converted(x, DType::F64);
    let floats = floats.as_ref().and_then(|floats| floats.as_slice::<f64>().ok());
    let element = |at: usize| match (x.strings(), x.integer_at(at)) {
        (Ok(strings), _) => format!(" '{}'", strings[at].escape_ascii()),
        (_, Some(integer)) => format!(" {integer}"),
        _ => format!(" {:.3e}", floats.map_or(f64::NAN, |floats| floats[at])),
    };
    let count = if x.dtype().is_float() { 6 } else { 24 };
    format!("{x:?}{}", String::from_iter((0..x.len().min(count)).map(element)))
}
