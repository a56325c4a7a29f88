//! The Huffman codes that a file is written with.

/// A code as a file states it.
pub(super) struct Code {
    /// How many words have each length, from 1 to 16.
    pub lengths: [u8; 16],
    /// From the shortest word to the longest.
    pub symbols: Vec<u8>,
}

/// The symbols with short words in the standard's AC codes. The others follow in rising order.
const COMMON: [&[u8]; 2] = [
    b"\x01\x02\x03\x00\x04\x11\x05\x12\x21\x31\x41\x06\x13\x51\x61\x07\x22\x71\x14\x32\x81\x91\
      \xA1\x08\x23\x42\xB1\xC1\x15\x52\xD1\xF0\x24\x33\x62\x72\x82",
    b"\x00\x01\x02\x03\x11\x04\x05\x21\x31\x06\x12\x41\x51\x07\x61\x71\x13\x22\x32\x81\x08\x14\
      \x42\x91\xA1\xB1\xC1\x09\x23\x33\x52\xF0\x15\x62\x72\xD1\x0A\x16\x24\x34\xE1\x25\xF1",
];

const LENGTHS: [[u8; 16]; 4] = [
    [0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0],
    [0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125],
    [0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0],
    [0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119],
];

impl Code {
    /// By number: DC and AC for brightness, then DC and AC for colour.
    pub fn standard(number: usize) -> Code {
        let common = COMMON[number / 2];
        let is_rare = |symbol: &u8| (1..=10).contains(&(symbol % 16)) && !common.contains(symbol);
        let symbols = match number % 2 {
            0 => (0..12).collect(),
            _ => common.iter().copied().chain((0..=255).filter(is_rare)).collect(),
        };
        Code { lengths: LENGTHS[number], symbols }
    }

    /// The code that suits these counts, by the standard's procedure.
    pub fn fitted(counts: &[u64; 256]) -> Code {
        // A spare symbol takes the word of all ones, which is not allowed.
        let used = counts.iter().copied().chain([1]).enumerate().filter(|&(_, count)| count > 0);
        let mut trees = Vec::from_iter(used.map(|(symbol, count)| (count, vec![symbol])));
        let mut depths = [0usize; 257];
        while trees.len() > 1 {
            trees.sort_by_key(|(count, symbols)| (std::cmp::Reverse(*count), symbols[0]));
            let (second, first) = (trees.remove(trees.len() - 2), trees.remove(trees.len() - 1));
            let symbols = [first.1, second.1].concat();
            symbols.iter().for_each(|&symbol| depths[symbol] += 1);
            trees.push((first.0 + second.0, symbols));
        }
        let mut words = [0u16; 258];
        depths.iter().filter(|&&depth| depth > 0).for_each(|&depth| words[depth] += 1);
        for length in (17..words.len()).rev() {
            while words[length] > 0 {
                let host = (1..length - 1).rfind(|&at| words[at] > 0).expect("a shorter word");
                words[length] -= 2;
                words[length - 1] += 1;
                words[host] -= 1;
                words[host + 1] += 2;
            }
        }
        words.iter_mut().rfind(|count| **count > 0).into_iter().for_each(|spare| *spare -= 1);
        let mut symbols = Vec::from_iter((0..=255).filter(|&at| depths[usize::from(at)] > 0));
        symbols.sort_by_key(|&symbol: &u8| depths[usize::from(symbol)]);
        Code { lengths: std::array::from_fn(|at| words[at + 1] as u8), symbols }
    }

    /// Each symbol's word and its length.
    pub fn words(&self) -> [(u32, u32); 256] {
        let (mut words, mut next, mut symbols) = ([(0, 0); 256], 0, self.symbols.iter());
        for (length, &count) in (1..).zip(&self.lengths) {
            for &symbol in symbols.by_ref().take(count.into()) {
                words[usize::from(symbol)] = (next, length);
                next += 1;
            }
            next *= 2;
        }
        words
    }
}
