//! JSON as TF Serving speaks it, with bare `NaN` and `Infinity`, and strings of any bytes.
//!
//! General parsers refuse those, and would build a tree that is larger than the tensors in it.

mod number;
mod reader;
mod tensor_reader;
mod writer;

pub use number::Number;
pub use reader::Reader;
pub use tensor_reader::{Elements, base64_object};
pub use writer::{Printer, write_float, write_string, write_text};
