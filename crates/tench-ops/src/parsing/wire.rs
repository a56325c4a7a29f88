//! The protobuf wire format of `Example` and `SequenceExample`, read in place.
//!
//! `None` means that the bytes are malformed.

use tench_tensor::DType;

use super::values::Values;

enum Payload<'a> {
    Varint(u64),
    Fixed32(&'a [u8]),
    Bytes(&'a [u8]),
    Other,
}

#[inline]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..70).step_by(7) {
        let &byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Takes one field, with its number, off the front.
#[inline(always)]
fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Payload<'a>)> {
    // Nearly every field has bytes, a small number and a short length.
    if let &[tag @ ..0x80, length @ ..0x80, ref rest @ ..] = *bytes
        && tag & 7 == 2
    {
        let payload;
        (payload, *bytes) = rest.split_at_checked(length.into())?;
        return Some((u64::from(tag >> 3), Payload::Bytes(payload)));
    }
    let (found, rest) = any_field(bytes)?;
    *bytes = rest;
    Some(found)
}

/// The first field with its number, and the bytes after it.
fn any_field(mut rest: &[u8]) -> Option<((u64, Payload<'_>), &[u8])> {
    let bytes = &mut rest;
    let tag = varint(bytes)?;
    let payload = match tag & 7 {
        0 => Payload::Varint(varint(bytes)?),
        1 => bytes.split_off(..8).map(|_| Payload::Other)?,
        2 => {
            let length = usize::try_from(varint(bytes)?).ok()?;
            Payload::Bytes(bytes.split_off(..length)?)
        }
        5 => Payload::Fixed32(bytes.split_off(..4)?),
        _ => return None,
    };
    Some(((tag >> 3, payload), rest))
}

/// Visits each item of a message whose only field is a repeated one.
#[inline]
pub(super) fn items<'a>(
    mut list: &'a [u8],
    mut visit: impl FnMut(&'a [u8]) -> Option<()>,
) -> Option<()> {
    while !list.is_empty() {
        let (1, Payload::Bytes(item)) = field(&mut list)? else { return None };
        visit(item)?;
    }
    Some(())
}

/// Visits the name and the value of each entry in the map that is field `number` of a record.
pub(super) fn entries<'a>(
    mut record: &'a [u8],
    number: u64,
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Option<()> {
    while !record.is_empty() {
        match field(&mut record)? {
            (found, Payload::Bytes(map)) if found == number => items(map, |mut entry| {
                match (field(&mut entry)?, field(&mut entry)?) {
                    ((1, Payload::Bytes(name)), (2, Payload::Bytes(value)))
                    | ((2, Payload::Bytes(value)), (1, Payload::Bytes(name))) => visit(name, value),
                    _ => return None,
                }
                entry.is_empty().then_some(())
            })?,
            _ => {}
        }
    }
    Some(())
}

/// The dtype and the list of a `Feature` that is not blank.
#[inline]
pub(super) fn feature_list(mut feature: &[u8]) -> Option<(DType, &[u8])> {
    match field(&mut feature)? {
        (1, Payload::Bytes(list)) => Some((DType::String, list)),
        (2, Payload::Bytes(list)) => Some((DType::F32, list)),
        (3, Payload::Bytes(list)) => Some((DType::I64, list)),
        _ => None,
    }
}

/// Appends the values in a list of their dtype. Numbers may be packed or not.
#[inline]
pub(super) fn append_list(mut list: &[u8], values: &mut Values) -> Option<()> {
    while !list.is_empty() {
        match (values.dtype(), field(&mut list)?) {
            (DType::String, (1, Payload::Bytes(text))) => values.push(text),
            (DType::F32, (1, Payload::Fixed32(floats) | Payload::Bytes(floats))) => {
                floats.len().is_multiple_of(4).then(|| values.push(floats))?;
            }
            (DType::I64, (1, Payload::Varint(number))) => values.push(&number.to_le_bytes()),
            (DType::I64, (1, Payload::Bytes(mut packed))) => {
                while !packed.is_empty() {
                    values.push(&varint(&mut packed)?.to_le_bytes());
                }
            }
            _ => return None,
        }
    }
    Some(())
}
