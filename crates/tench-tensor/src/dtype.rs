//! Element types.

use std::fmt;

use crate::{Complex32, Complex64, bf16, f16};

/// A Rust type that a tensor can hold as plain bytes.
pub trait Element:
    bytemuck::NoUninit + bytemuck::CheckedBitPattern + fmt::Debug + PartialEq + Send + Sync
{
    const DTYPE: DType;
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $short:literal $($element:ty)?,)+) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $($variant,)+
        }

        impl DType {
            pub const ALL: &[DType] = &[$(DType::$variant,)+];

            /// TensorFlow's Python name, such as `float32`.
            pub fn name(self) -> &'static str {
                match self {
                    $(DType::$variant => $name,)+
                }
            }

            /// The name in the IR's text form, such as `f32`.
            pub fn short_name(self) -> &'static str {
                match self {
                    $(DType::$variant => $short,)+
                }
            }

            /// Bytes per element, or 0 where elements are not plain bytes.
            #[inline]
            pub const fn size(self) -> usize {
                match self {
                    $(DType::$variant => 0 $(+ size_of::<$element>())?,)+
                }
            }
        }

        $($(impl Element for $element {
            const DTYPE: DType = DType::$variant;
        })?)+
    };
}

dtypes! {
    Bool "bool" "bool" bool,
    I8 "int8" "i8" i8,
    I16 "int16" "i16" i16,
    I32 "int32" "i32" i32,
    I64 "int64" "i64" i64,
    U8 "uint8" "u8" u8,
    U16 "uint16" "u16" u16,
    U32 "uint32" "u32" u32,
    U64 "uint64" "u64" u64,
    F16 "float16" "f16" f16,
    BF16 "bfloat16" "bf16" bf16,
    F32 "float32" "f32" f32,
    F64 "float64" "f64" f64,
    C64 "complex64" "c64" Complex32,
    C128 "complex128" "c128" Complex64,
    String "string" "string",
    Resource "resource" "resource",
    Variant "variant" "variant",
}

impl DType {
    /// Whether elements are plain bytes: every dtype but strings, resources and variants.
    #[inline]
    pub fn is_plain(self) -> bool {
        self.size() != 0
    }

    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, DType::C64 | DType::C128)
    }

    #[inline]
    pub fn is_signed_integer(self) -> bool {
        matches!(self, DType::I8 | DType::I16 | DType::I32 | DType::I64)
    }

    #[inline]
    pub fn is_unsigned_integer(self) -> bool {
        matches!(self, DType::U8 | DType::U16 | DType::U32 | DType::U64)
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    /// The type of a complex number's parts. Any other dtype is its own.
    pub fn real_part(self) -> DType {
        match self {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            other => other,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
