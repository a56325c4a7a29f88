//! A protobuf message as a tree that follows the product's own schemas.

use std::fmt;

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use tench_formats::DataType;
use tench_formats::proto::{Described, Field, Form, TensorProto};

use super::tensors;

const MAX_DEPTH: usize = 40;

#[derive(Clone)]
pub struct Tree {
    pub fields: &'static [Field],
    pub entries: Vec<(&'static Field, Value)>,
}

#[derive(Clone)]
pub enum Value {
    Varint(u64),
    Fixed32(u32),
    Fixed64(u64),
    Bytes(Vec<u8>),
    Message(Tree),
}

impl Tree {
    /// Fields that the schema lacks are dropped.
    pub fn parse<M: Described>(bytes: &[u8]) -> Option<Tree> {
        let Form::Message(fields) = M::FORM else { return None };
        Tree::read(fields(), bytes, 0)
    }

    fn read(fields: &'static [Field], mut rest: &[u8], depth: usize) -> Option<Tree> {
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let (number, wire) = decode_key(&mut rest).ok().filter(|_| depth < MAX_DEPTH)?;
            let value = take(wire, &mut rest)?;
            let Some(field) = fields.iter().find(|field| field.number == number) else { continue };
            match (field.form, value) {
                (Form::Message(inner), Value::Bytes(bytes)) => {
                    entries.push((field, Value::Message(Tree::read(inner(), &bytes, depth + 1)?)));
                }
                (form, Value::Bytes(packed)) if !matches!(form, Form::String) => {
                    let mut packed = &packed[..];
                    while !packed.is_empty() {
                        entries.push((field, take(Value::zero(form).wire_type(), &mut packed)?));
                    }
                }
                (_, value) => entries.push((field, value)),
            }
        }
        Some(Tree { fields, entries })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let put_bytes = |bytes: &[u8], out: &mut Vec<u8>| {
            encode_varint(bytes.len() as u64, out);
            out.extend_from_slice(bytes);
        };
        for (field, value) in &self.entries {
            encode_key(field.number, value.wire_type(), &mut out);
            match value {
                Value::Varint(number) => encode_varint(*number, &mut out),
                Value::Fixed32(bits) => out.extend(bits.to_le_bytes()),
                Value::Fixed64(bits) => out.extend(bits.to_le_bytes()),
                Value::Bytes(bytes) => put_bytes(bytes, &mut out),
                Value::Message(tree) => put_bytes(&tree.encode(), &mut out),
            }
        }
        out
    }

    pub fn decode<M: prost::Message + Default>(&self) -> Option<M> {
        M::decode(&self.encode()[..]).ok()
    }

    /// Changes it as the `M` that it is. Nothing changes if `change` gives `None`.
    pub fn edit<M: prost::Message + Default>(
        &mut self,
        change: impl FnOnce(&mut M) -> Option<()>,
    ) -> Option<()> {
        let mut message: M = self.decode()?;
        change(&mut message)?;
        *self = Tree::read(self.fields, &message.encode_to_vec(), 0)?;
        Some(())
    }

    /// Whether its schema has this field, which is how messages are told apart.
    pub fn has(&self, field: &str) -> bool {
        self.fields.iter().any(|own| own.name == field)
    }

    /// Visits this message and all within it.
    pub fn visit(&mut self, visit: &mut dyn FnMut(&mut Tree)) {
        visit(self);
        self.children().for_each(|child| child.visit(visit));
    }

    /// A random one of the messages that are `wanted`, at any depth.
    pub fn pick(&mut self, wanted: impl Fn(&Tree) -> bool) -> Option<&mut Tree> {
        let mut count = 0;
        self.visit(&mut |tree| count += usize::from(wanted(tree)));
        self.nth(&mut fastrand::choice(0..count)?, &wanted)
    }

    fn nth(&mut self, skip: &mut usize, wanted: &dyn Fn(&Tree) -> bool) -> Option<&mut Tree> {
        if wanted(self) {
            if *skip == 0 {
                return Some(self);
            }
            *skip -= 1;
        }
        self.children().find_map(|child| child.nth(skip, wanted))
    }

    fn children(&mut self) -> impl Iterator<Item = &mut Tree> {
        self.entries.iter_mut().filter_map(|(_, value)| match value {
            Value::Message(tree) => Some(tree),
            _ => None,
        })
    }
}

impl Value {
    pub fn zero(form: Form) -> Value {
        match form {
            Form::Float => Value::Fixed32(0),
            Form::Double => Value::Fixed64(0),
            Form::String => Value::Bytes(Vec::new()),
            Form::Message(fields) => Value::Message(Tree { fields: fields(), entries: Vec::new() }),
            _ => Value::Varint(0),
        }
    }

    fn wire_type(&self) -> WireType {
        match self {
            Value::Varint(_) => WireType::Varint,
            Value::Fixed32(_) => WireType::ThirtyTwoBit,
            Value::Fixed64(_) => WireType::SixtyFourBit,
            Value::Bytes(_) | Value::Message(_) => WireType::LengthDelimited,
        }
    }
}

fn take(wire: WireType, rest: &mut &[u8]) -> Option<Value> {
    Some(match wire {
        WireType::Varint => Value::Varint(decode_varint(rest).ok()?),
        WireType::ThirtyTwoBit => {
            Value::Fixed32(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?))
        }
        WireType::SixtyFourBit => {
            Value::Fixed64(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
        }
        WireType::LengthDelimited => {
            let length = decode_varint(rest).ok()? as usize;
            Value::Bytes(rest.split_off(..length)?.to_vec())
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    })
}

/// Close to the text form, with a line for each node and with tensors decoded.
impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let proto = self.has("tensor_content").then(|| self.decode::<TensorProto>()).flatten();
        if let Some(tensor) = proto.as_ref().and_then(tensors::small_tensor) {
            return write!(f, " {}", tensors::shown(&tensor));
        }
        for (field, value) in &self.entries {
            let starts_line = ["node", "node_def", "function", "requests"].contains(&field.name);
            let name = field.name.trim_start_matches("r#");
            write!(f, "{}{name}", if starts_line { '\n' } else { ' ' })?;
            match (field.form, value) {
                (Form::DataType, Value::Varint(number)) => {
                    write!(f, ": {}", DataType(*number as i32).enum_name())?;
                }
                (_, Value::Varint(number)) => write!(f, ": {}", *number as i64)?,
                (_, Value::Fixed32(bits)) => write!(f, ": {:?}", f32::from_bits(*bits))?,
                (_, Value::Fixed64(bits)) => write!(f, ": {:?}", f64::from_bits(*bits))?,
                (_, Value::Bytes(bytes)) => write!(f, ": '{}'", bytes.escape_ascii())?,
                (_, Value::Message(tree)) => write!(f, " {{{tree} }}")?,
            }
        }
        Ok(())
    }
}
