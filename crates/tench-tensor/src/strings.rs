//! The elements of a string tensor.

/// Byte strings, stored end to end in one buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    /// Room for `count` strings of `bytes` bytes in all.
    pub fn with_capacity(count: usize, bytes: usize) -> Strings {
        Strings { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(count) }
    }

    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.extend_open(string);
        self.close();
    }

    /// Adds to a string that is being built. It becomes an element on [`Strings::close`].
    #[inline]
    pub fn extend_open(&mut self, part: &[u8]) {
        self.bytes.extend_from_slice(part);
    }

    #[inline]
    pub fn close(&mut self) {
        self.ends.push(self.bytes.len());
    }

    /// All the strings, end to end.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| &self[index])
    }
}

impl std::ops::Index<usize> for Strings {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Strings {
        let mut strings = Strings::default();
        items.into_iter().for_each(|item| strings.push(item.as_ref()));
        strings
    }
}
