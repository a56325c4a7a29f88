//! The binary form of what the disk cache keeps, and the digests that name it.
//!
//! The form describes nothing about itself, so only the build that wrote a value may read it.
#![forbid(unsafe_code)]

mod digest;
mod forms;

pub use digest::{ContentHasher, Digest};

pub trait Stored: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes a value off the front of `from`. `None` if the bytes are not one.
    fn take(from: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    fn from_stored(mut bytes: &[u8]) -> Option<Self> {
        Self::take(&mut bytes).filter(|_| bytes.is_empty())
    }
}

/// Bytes that are stored as they are. A `Vec<u8>` would be a list of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Raw(pub Vec<u8>);

/// Implements [`Stored`] from a list of all of a type's fields, or of its numbered variants.
#[macro_export]
macro_rules! stored {
    (struct $name:ty { $($field:ident),* $(,)? }) => {
        impl $crate::Stored for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let Self { $($field),* } = self;
                $($crate::Stored::put($field, out);)*
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::Stored::take(from)?),* })
            }
        }
    };
    (tuple $name:ty { $($part:ident),* }) => {
        impl $crate::Stored for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let Self($($part),*) = self;
                $($crate::Stored::put($part, out);)*
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                $(let $part = $crate::Stored::take(from)?;)*
                Some(Self($($part),*))
            }
        }
    };
    (enum $name:ty {
        $($tag:literal $variant:ident $(($($part:ident),*))? $({ $($field:ident),* })?),* $(,)?
    }) => {
        impl $crate::Stored for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($part),*))? $({ $($field),* })? => {
                        out.push($tag);
                        $($($crate::Stored::put($part, out);)*)?
                        $($($crate::Stored::put($field, out);)*)?
                    })*
                }
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                match *from.split_off_first()? {
                    $($tag => {
                        $($(let $part = $crate::Stored::take(from)?;)*)?
                        $($(let $field = $crate::Stored::take(from)?;)*)?
                        Some(Self::$variant $(($($part),*))? $({ $($field),* })?)
                    })*
                    _ => None,
                }
            }
        }
    };
}
