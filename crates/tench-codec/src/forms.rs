//! The stored forms of numbers, containers and tensors.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;
use tench_scalar::{BinaryOp, CompareOp, UnaryOp};
use tench_tensor::{Code, DType, Shape, Tensor};

use crate::{Raw, Stored};

/// Seven bits a byte, the lowest first.
impl Stored for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(from: &mut &[u8]) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *from.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

macro_rules! as_number {
    ($($type:ty: $to:expr, $back:expr;)+) => {$(
        impl Stored for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn($type) -> u64 = $to;
                to(*self).put(out);
            }

            #[inline]
            fn take(from: &mut &[u8]) -> Option<$type> {
                u64::take(from).and_then($back)
            }
        }
    )+};
}

as_number! {
    bool: u64::from, |n| Some(n != 0);
    u32: u64::from, |n| n.try_into().ok();
    usize: |n| n as u64, |n| n.try_into().ok();
    i32: |n| u64::from(n as u32), |n| Some(n as i32);
    i64: |n| n as u64, |n| Some(n as i64);
    f32: |x| x.to_bits().into(), |n| Some(f32::from_bits(n as u32));
}

macro_rules! as_position {
    ($($type:ty),+) => {$(
        as_number! {
            $type: |one| <$type>::ALL.iter().take_while(|other| **other != one).count() as u64,
                |position| <$type>::ALL.get(position as usize).copied();
        }
    )+};
}

as_position!(BinaryOp, Code, CompareOp, DType, UnaryOp);

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().put(out);
    out.extend_from_slice(bytes);
}

fn take_bytes<'a>(from: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::take(from)?;
    from.split_off(..len)
}

impl Stored for Raw {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(&self.0, out);
    }

    fn take(from: &mut &[u8]) -> Option<Raw> {
        Some(Raw(take_bytes(from)?.to_vec()))
    }
}

macro_rules! as_text {
    ($($type:ty),+) => {$(
        impl Stored for $type {
            fn put(&self, out: &mut Vec<u8>) {
                put_bytes(self.as_bytes(), out);
            }

            fn take(from: &mut &[u8]) -> Option<$type> {
                Some(str::from_utf8(take_bytes(from)?).ok()?.into())
            }
        }
    )+};
}

as_text!(String, Arc<str>);

fn put_all<T: Stored>(items: &[T], out: &mut Vec<u8>) {
    items.len().put(out);
    items.iter().for_each(|item| item.put(out));
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_all(self, out);
    }

    fn take(from: &mut &[u8]) -> Option<Vec<T>> {
        let count = usize::take(from).filter(|&count| count <= from.len())?;
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(T::take(from)?);
        }
        Some(items)
    }
}

impl<T: Stored, const N: usize> Stored for SmallVec<[T; N]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_all(self, out);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        (0..usize::take(from)?).map(|_| T::take(from)).collect()
    }
}

impl<T: Stored> Stored for Arc<[T]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_all(self, out);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        Vec::take(from).map(Arc::from)
    }
}

impl<K: Stored + Ord, V: Stored> Stored for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        (0..usize::take(from)?).map(|_| Stored::take(from)).collect::<Option<Self>>()
    }
}

impl<T: Stored> Stored for Arc<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        T::take(from).map(Arc::new)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        if bool::take(from)? { T::take(from).map(Some) } else { Some(None) }
    }
}

macro_rules! as_parts {
    ($($part:ident $at:tt),+) => {
        impl<$($part: Stored),+> Stored for ($($part,)+) {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$at.put(out);)+
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                Some(($($part::take(from)?,)+))
            }
        }
    };
}

as_parts!(A 0, B 1);
as_parts!(A 0, B 1, C 2);

/// A tensor of strings or objects is written without its elements, and does not read back.
impl Stored for Tensor {
    fn put(&self, out: &mut Vec<u8>) {
        self.dtype().put(out);
        put_all(self.shape(), out);
        put_bytes(self.bytes(), out);
    }

    fn take(from: &mut &[u8]) -> Option<Tensor> {
        let (dtype, shape) = <(DType, Shape)>::take(from)?;
        Tensor::from_bytes(dtype, &shape, take_bytes(from)?).ok()
    }
}
