//! Writes `tf.Example` messages into reused buffers, at a fraction of the cost of building each.

use tench_tensor::{DType, Result};
use tench_values::{Elements, Scalar};

use crate::field::Sink;

/// The key of a field of bytes with this number.
const fn tag(number: u8) -> u8 {
    (number << 3) | 2
}

pub struct ExampleWriter {
    /// The `Features` message so far.
    features: Vec<u8>,
    /// That of the current feature: float32, int64 or string.
    dtype: DType,
    /// The current feature's strings as fields, or its numbers as they are packed.
    list: Vec<u8>,
    floats: Elements,
    integers: Elements,
    message: Vec<u8>,
}

impl ExampleWriter {
    pub fn new() -> ExampleWriter {
        let (floats, integers) = (Elements::new(DType::F32), Elements::new(DType::I64));
        let (features, list, message) = Default::default();
        ExampleWriter { features, dtype: DType::String, list, floats, integers, message }
    }

    pub fn start(&mut self) {
        self.features.clear();
        self.clear_list();
    }

    /// Where the values of the next feature go.
    pub fn feature(&mut self, dtype: DType) -> &mut dyn Sink {
        self.dtype = dtype;
        self
    }

    /// Names the current feature, and adds it.
    pub fn end_feature(&mut self, name: &str) {
        self.list.extend_from_slice(self.floats.bytes());
        for &bytes in self.integers.bytes().as_chunks().0 {
            varint(&mut self.list, u64::from_le_bytes(bytes));
        }
        let is_packed = self.dtype != DType::String && !self.list.is_empty();
        let list_size = if is_packed { field_size(self.list.len()) } else { self.list.len() };
        let kind = match self.dtype {
            DType::F32 => 2,
            DType::I64 => 3,
            _ => 1,
        };
        let out = &mut self.features;
        open_field(out, 1, field_size(name.len()) + field_size(field_size(list_size)));
        open_field(out, 1, name.len());
        out.extend_from_slice(name.as_bytes());
        open_field(out, 2, field_size(list_size));
        open_field(out, kind, list_size);
        if is_packed {
            open_field(out, 1, self.list.len());
        }
        out.extend_from_slice(&self.list);
        self.clear_list();
    }

    pub fn finish(&mut self) -> &[u8] {
        self.message.clear();
        open_field(&mut self.message, 1, self.features.len());
        self.message.extend_from_slice(&self.features);
        &self.message
    }

    fn clear_list(&mut self) {
        self.list.clear();
        self.floats.truncate(0);
        self.integers.truncate(0);
    }
}

impl Sink for ExampleWriter {
    fn push(&mut self, value: Scalar) -> Result<()> {
        match (self.dtype, value) {
            (DType::F32, _) => self.floats.push(value),
            (DType::I64, _) => self.integers.push(value),
            (_, Scalar::Text(text)) => {
                open_field(&mut self.list, 1, text.len());
                self.list.extend_from_slice(text);
                Ok(())
            }
            // This words the refusal.
            _ => Elements::new(self.dtype).push(value),
        }
    }

    fn extend(&mut self, values: &[f32]) {
        self.floats.extend_singles(values);
    }
}

fn open_field(out: &mut Vec<u8>, number: u8, length: usize) {
    out.push(tag(number));
    varint(out, length as u64);
}

/// With its key and its length.
fn field_size(length: usize) -> usize {
    2 + length.max(1).ilog2() as usize / 7 + length
}

fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
