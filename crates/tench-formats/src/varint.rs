//! Base-128 integers outside protobuf messages.

/// Takes a varint off the front of `bytes`. `None` if they end first or it is too long.
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(bytes).ok()
}
