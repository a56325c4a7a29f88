//! Protobuf's binary form, for the two jobs that generated decoders cannot do.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use tench::Result;
use tench_tensor::{ensure, error};

/// An entry of two bytes takes hundreds once it is decoded, so their number needs its own bound.
pub const MAX_FIELDS: usize = 1 << 16;

/// Decodes a client's request. One with over 65,536 inputs, outputs or tasks is refused first.
pub fn decode_request<M: Message + Default>(bytes: Bytes) -> Result<M> {
    let mut rest = &bytes[..];
    for count in 1.. {
        let Some((_, wire_type)) = decode_key(&mut rest).ok() else { break };
        let is_group = matches!(wire_type, WireType::StartGroup | WireType::EndGroup);
        ensure!(!is_group, "the request is not a valid message: it has a group");
        if take_value(wire_type, &mut rest).is_none() {
            break;
        }
        ensure!(count <= MAX_FIELDS, "the request has more than {MAX_FIELDS} fields");
    }
    M::decode(bytes)
        .map_err(|cause| error!(InvalidArgument, "the request is not a valid message: {cause}"))
}

/// A field's value, whatever its type.
#[derive(Clone, Copy)]
pub enum Raw<'a> {
    Bits(u64),
    Bytes(&'a [u8]),
}

/// The numbers and values of a message's fields. `None` if it is corrupt.
pub fn fields(mut message: &[u8]) -> Option<Vec<(u32, Raw<'_>)>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message).ok()?;
        fields.push((number, take_value(wire_type, &mut message)?));
    }
    Some(fields)
}

pub fn take_value<'a>(wire_type: WireType, rest: &mut &'a [u8]) -> Option<Raw<'a>> {
    let fixed =
        |bytes: &[u8]| Raw::Bits(bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte)));
    match wire_type {
        WireType::Varint => decode_varint(rest).ok().map(Raw::Bits),
        WireType::ThirtyTwoBit => rest.split_off(..4).map(fixed),
        WireType::SixtyFourBit => rest.split_off(..8).map(fixed),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            rest.split_off(..length).map(Raw::Bytes)
        }
        WireType::StartGroup | WireType::EndGroup => None,
    }
}
