//! Dtypes, shapes, buffers and status codes: the vocabulary of every other crate.
#![forbid(unsafe_code)]

mod buffer;
mod charge;
mod dtype;
mod error;
mod limit;
mod machine;
mod nested;
mod recycling;
mod shape;
mod strings;
mod tensor;

pub use buffer::{Buffer, ForeignBytes};
pub use charge::{Charge, check_room};
pub use dtype::{DType, Element};
pub use error::{Code, Error, Result};
pub use half::{bf16, f16};
pub use limit::{Limit, check_limit, parse_limit};
pub use num_complex::{Complex32, Complex64};
pub use shape::{MAX_RANK, Shape, byte_size, element_count};
pub use strings::Strings;
pub use tensor::{Object, Tensor};
