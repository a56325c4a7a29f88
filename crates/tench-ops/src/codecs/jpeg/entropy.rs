//! Decodes the Huffman-coded coefficients of one scan.

use std::ops::Range;

use super::markers::{Frame, next_marker, require};

/// The position in a block of each coefficient, in the order of the file.
pub(super) const ZIGZAG: [usize; 64] = {
    let (mut order, mut next, mut diagonal) = ([0; 64], 0, 0);
    while diagonal < 15 {
        let mut step = 0;
        while step <= diagonal {
            let row = if diagonal % 2 == 1 { step } else { diagonal - step };
            if row < 8 && diagonal - row < 8 {
                order[next] = 8 * row + diagonal - row;
                next += 1;
            }
            step += 1;
        }
        diagonal += 1;
    }
    order
};

const QUICK_BITS: usize = 9;

pub(super) struct Huffman {
    /// The length and the symbol for each prefix. The length is 0 where the code is longer.
    quick: [(u8, u8); 1 << QUICK_BITS],
    /// The longer codes, padded to 16 bits and in order, with their lengths and symbols.
    long: Vec<(u32, u8, u8)>,
}

impl Huffman {
    pub fn new(counts: &[u8], symbols: &[u8]) -> Option<Huffman> {
        let mut table = Huffman { quick: [(0, 0); _], long: Vec::new() };
        let lengths = counts
            .iter()
            .zip(1..)
            .flat_map(|(&count, length)| std::iter::repeat_n(length, count.into()));
        let mut code = 0usize;
        for (length, &symbol) in lengths.zip(symbols) {
            let next = code + (1 << (16 - length));
            require(next <= 1 << 16)?;
            if usize::from(length) <= QUICK_BITS {
                table.quick[code >> (16 - QUICK_BITS)..next >> (16 - QUICK_BITS)]
                    .fill((length, symbol));
            } else {
                table.long.push((code as u32, length, symbol));
            }
            code = next;
        }
        Some(table)
    }
}

/// Reads bits up to the next marker, and zeros from there on.
struct Bits<'a> {
    rest: &'a [u8],
    /// The next bit is the highest.
    buffer: u64,
    /// Negative once more bits were taken than there are.
    count: i64,
}

impl Bits<'_> {
    #[inline]
    fn peek16(&mut self) -> u32 {
        if self.count < 16 {
            while self.count <= 56 {
                let byte;
                (byte, self.rest) = match self.rest {
                    [0xFF, 0, rest @ ..] => (0xFF, rest),
                    [byte @ 0..=0xFE, rest @ ..] => (*byte, rest),
                    _ => break,
                };
                self.buffer |= u64::from(byte) << (56 - self.count);
                self.count += 8;
            }
        }
        (self.buffer >> 48) as u32
    }

    #[inline]
    fn take(&mut self, count: u8) -> u32 {
        let bits = self.peek16() >> (16 - count);
        self.buffer <<= count;
        self.count -= i64::from(count);
        bits
    }

    #[inline]
    fn signed(&mut self, count: u8) -> i16 {
        let bits = self.take(count) as i32;
        (if bits < (1 << count) >> 1 { bits + 1 - (1 << count) } else { bits }) as i16
    }

    #[inline]
    fn symbol(&mut self, table: &Huffman) -> u8 {
        let next = self.peek16();
        let (length, symbol) = match table.quick[next as usize >> (16 - QUICK_BITS)] {
            (0, _) => {
                let below = &table.long[..table.long.partition_point(|entry| entry.0 <= next)];
                below.last().map_or((16, 0), |&(_, length, symbol)| (length, symbol))
            }
            found => found,
        };
        self.take(length);
        symbol
    }
}

pub(super) struct ScanPart<'a> {
    pub component: usize,
    pub dc: Option<&'a Huffman>,
    pub ac: Option<&'a Huffman>,
}

pub(super) struct Scan<'a> {
    pub parts: Vec<ScanPart<'a>>,
    pub band: Range<usize>,
    /// Adds one bit to coefficients that an earlier scan began.
    pub refines: bool,
    pub shift: u32,
    pub restart_interval: usize,
}

impl Scan<'_> {
    pub fn decode(&self, frame: &mut Frame, data: &mut &[u8]) -> Option<()> {
        let (units, alone) = (frame.units(), self.parts.len() == 1);
        let [rows, columns] = if alone {
            frame.samples(&frame.components[self.parts[0].component], 1)
        } else {
            units
        };
        let mut bits = Bits { rest: data, buffer: 0, count: 0 };
        let (mut previous, mut finished) = ([0i16; 4], 0);
        for unit in 0..rows * columns {
            if unit > 0 && unit.is_multiple_of(self.restart_interval) {
                let mut rest = bits.rest;
                if !matches!(next_marker(&mut rest), Some(0xD0..=0xD7)) {
                    break;
                }
                (bits, previous, finished) = (Bits { rest, buffer: 0, count: 0 }, [0; 4], 0);
            }
            // Where the data has run out, blocks stay as they are until the next restart.
            if bits.count < 0 && self.restart_interval == 0 {
                break;
            } else if bits.count < 0 {
                continue;
            }
            for (part, previous) in self.parts.iter().zip(&mut previous) {
                let component = &mut frame.components[part.component];
                let stride = units[1] * component.sampling[1];
                let [tall, wide] = if alone { [1, 1] } else { component.sampling };
                let corner = unit / columns * tall * stride + unit % columns * wide;
                for at in (0..tall).flat_map(|y| (0..wide).map(move |x| corner + y * stride + x)) {
                    let block = &mut component.blocks[at];
                    if self.band.start == 0 && self.refines {
                        block[0] |= (bits.take(1) as i16) << self.shift;
                    } else if self.band.start == 0 {
                        let size = bits.symbol(part.dc?) & 15;
                        *previous = previous.wrapping_add(bits.signed(size));
                        block[0] = *previous << self.shift;
                    }
                    if self.band.end > 1 && self.refines {
                        self.refine(&mut bits, part.ac?, block, &mut finished);
                    } else if self.band.end > 1 {
                        self.begin(&mut bits, part.ac?, block, &mut finished);
                    }
                }
            }
        }
        *data = bits.rest;
        Some(())
    }

    /// `finished` counts the coming blocks that have no new coefficient in this band.
    fn begin(&self, bits: &mut Bits, table: &Huffman, block: &mut [i16; 64], finished: &mut u32) {
        let mut at = self.band.start.max(1);
        while *finished == 0 && at < self.band.end {
            let symbol = bits.symbol(table);
            let (zeros, size) = (symbol >> 4, symbol & 15);
            at += usize::from(zeros);
            if size > 0 {
                block[ZIGZAG[at.min(63)]] = bits.signed(size) << self.shift;
            } else if zeros < 15 {
                *finished = if self.band.start == 0 { 1 } else { (1 << zeros) + bits.take(zeros) };
            }
            at += 1;
        }
        *finished = finished.saturating_sub(1);
    }

    fn refine(&self, bits: &mut Bits, table: &Huffman, block: &mut [i16; 64], finished: &mut u32) {
        let (bit, mut at) = (1i16 << self.shift, self.band.start.max(1));
        while at < self.band.end {
            // The new coefficient, and how many zeros lie before it.
            let (mut new, mut zeros) = (0, u8::MAX);
            if *finished == 0 {
                let symbol = bits.symbol(table);
                match (symbol >> 4, symbol & 15) {
                    (run @ ..15, 0) => *finished = (1 << run) + bits.take(run),
                    (run, 0) => zeros = run,
                    (run, _) => (new, zeros) = (if bits.take(1) == 1 { bit } else { -bit }, run),
                }
            }
            while at < self.band.end {
                let value = &mut block[ZIGZAG[at]];
                at += 1;
                if *value != 0 {
                    if bits.take(1) == 1 && *value & bit == 0 {
                        *value = value.wrapping_add(value.signum() * bit);
                    }
                } else if zeros == 0 {
                    *value = new;
                    break;
                } else {
                    zeros -= 1;
                }
            }
        }
        *finished = finished.saturating_sub(1);
    }
}
