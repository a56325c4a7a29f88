//! Lets gRPC's C library, and so its Python and C++ clients, call over a Unix socket.
//!
//! It sends the socket's path as `:authority`, with `%2F` for each slash, and h2 resets a stream
//! whose host has a `%`. Nothing here reads that header, so each `%` in it becomes `-` on the way
//! in. The length stays the same, which keeps HPACK's tables in step.

use super::socket::HTTP2_PREFACE;

const FRAME_HEAD_BYTES: usize = 9;
const HEADERS_FRAME: u8 = 1;
/// How that library spells the name: as a literal, with no Huffman code.
const NAME: &[u8] = b"\x0a:authority";

pub struct AuthorityRepair {
    frame_head: Vec<u8>,
    /// What is left of the preface or of a frame's payload.
    left: usize,
    /// `None` outside a HEADERS frame, and after its `:authority`.
    field: Option<Field>,
}

#[derive(Clone, Copy)]
enum Field {
    Name {
        matched: usize,
    },
    Length,
    /// A length of 127 or more takes a second byte, which is enough for a socket's path.
    LongLength,
    Value {
        left: usize,
    },
}

impl AuthorityRepair {
    pub fn new() -> AuthorityRepair {
        AuthorityRepair { frame_head: Vec::new(), left: HTTP2_PREFACE.len(), field: None }
    }

    /// Takes a connection's bytes in order, cut anywhere.
    pub fn pass(&mut self, mut bytes: &mut [u8]) {
        loop {
            let (payload, rest) = bytes.split_at_mut(self.left.min(bytes.len()));
            self.left -= payload.len();
            for byte in payload {
                let Some(field) = self.field else { break };
                self.field = field.next(byte);
            }
            let Some((&mut byte, rest)) = rest.split_first_mut() else { return };
            bytes = rest;
            self.frame_head.push(byte);
            if let Ok([a, b, c, kind, ..]) = <[u8; FRAME_HEAD_BYTES]>::try_from(&*self.frame_head) {
                self.left = u32::from_be_bytes([0, a, b, c]) as usize;
                self.field = (kind == HEADERS_FRAME).then_some(Field::Name { matched: 0 });
                self.frame_head.clear();
            }
        }
    }
}

impl Field {
    fn next(self, byte: &mut u8) -> Option<Field> {
        Some(match (self, *byte) {
            (Field::Name { matched }, byte) if byte != NAME[matched] => {
                Field::Name { matched: usize::from(byte == NAME[0]) }
            }
            (Field::Name { matched }, _) if matched + 1 == NAME.len() => Field::Length,
            (Field::Name { matched }, _) => Field::Name { matched: matched + 1 },
            (Field::Length | Field::LongLength, 128..) | (Field::Value { left: 0 }, _) => {
                return None;
            }
            (Field::Length, 127) => Field::LongLength,
            (Field::Length, length) => Field::Value { left: length.into() },
            (Field::LongLength, more) => Field::Value { left: 127 + usize::from(more) },
            (Field::Value { left }, value) => {
                *byte = if value == b'%' { b'-' } else { value };
                Field::Value { left: left - 1 }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conversation(authority: &str) -> Vec<u8> {
        let frame = |kind, payload: &[u8]| {
            [&[0, 0, payload.len() as u8, kind, 0, 0, 0, 0, 1], payload].concat()
        };
        let field = |value: &str| {
            let length = value.len() as u8;
            let length = if length < 127 { vec![length] } else { vec![127, length - 127] };
            [b"\x40", NAME, &length, value.as_bytes(), b"%"].concat()
        };
        let (settings, data) = (frame(4, b""), frame(0, &field("not%2Fa%2Fheader")));
        let headers = frame(HEADERS_FRAME, &field(authority));
        [HTTP2_PREFACE, &settings, &headers, &data, &headers].concat()
    }

    #[test]
    fn only_the_authority_changes_wherever_the_bytes_are_cut() {
        for authority in ["tmp%2Fgrpc.sock%".to_owned(), "a%2F".repeat(40)] {
            for piece in [1, 7, 1000] {
                let (mut bytes, mut repair) = (conversation(&authority), AuthorityRepair::new());
                bytes.chunks_mut(piece).for_each(|piece| repair.pass(piece));
                assert_eq!(bytes, conversation(&authority.replace('%', "-")));
            }
        }
    }
}
