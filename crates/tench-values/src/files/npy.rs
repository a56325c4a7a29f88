//! NumPy's `.npy` format: a magic string, a Python dict as the header, and the elements.

use std::io::{self, Read, Write};

use tench_tensor::{DType, Result, Strings, Tensor, bail, element_count, ensure, error};

use super::{MAX_ARRAY_BYTES, check_limit, read_up_to};
use crate::{Scalar, convert, position};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;
const HEADER_ALIGNMENT: usize = 64;

/// Reads an array in the dtype that it was saved in. `wanted` only tells what raw bytes are.
pub fn read(source: &mut dyn Read, wanted: Option<DType>) -> Result<Tensor> {
    let Header { code, fortran_order, shape } = Header::read(source)?;
    let layout = Layout::parse(&code, wanted)?;
    let count = element_count(&shape)?;
    // A string costs an offset too, even if it is empty.
    let overhead = if layout.dtype == DType::String { size_of::<usize>() } else { 0 };
    let memory = count.saturating_mul(layout.width + overhead);
    check_limit(&format!("an array of shape {shape:?}"), memory as u64, MAX_ARRAY_BYTES)?;

    let size = count * layout.width;
    let mut bytes = read_up_to(source, size + 1)?;
    if bytes.len() < size {
        let actual = bytes.len();
        bail!(DataLoss, "the file is cut short: shape {shape:?} needs {size} bytes, got {actual}");
    }
    ensure!(bytes.len() == size, "more data follows the array; save one array to a file");
    if layout.big_endian {
        bytes.chunks_exact_mut(layout.unit).for_each(<[u8]>::reverse);
    }
    if fortran_order {
        bytes = to_row_major(&bytes, &shape, layout.width);
    }
    if layout.dtype != DType::String {
        return Tensor::from_bytes(layout.dtype, &shape, &bytes);
    }
    let mut strings = Strings::default();
    for index in 0..count {
        let padded = &bytes[index * layout.width..][..layout.width];
        let units = padded.iter().rposition(|&byte| byte != 0).map_or(0, |at| at / layout.unit + 1);
        match &padded[..units * layout.unit] {
            string if layout.unit == 1 => strings.push(string),
            string => strings.push(from_utf32(string)?.as_bytes()),
        }
    }
    Tensor::from_strings(&shape, strings)
}

fn from_utf32(bytes: &[u8]) -> Result<String> {
    let characters =
        bytes.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit)));
    let text: Option<String> = characters.collect();
    text.ok_or_else(|| error!(InvalidArgument, "a string in the array is not valid Unicode"))
}

fn to_row_major(bytes: &[u8], shape: &[usize], width: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(bytes.len());
    for index in 0..bytes.len().checked_div(width).unwrap_or(0) {
        let (mut rest, mut source) = (index, 0);
        for size in shape.iter().rev() {
            (source, rest) = (source * size + rest % size, rest / size);
        }
        ordered.extend_from_slice(&bytes[source * width..][..width]);
    }
    ordered
}

struct Header {
    /// NumPy's name for the dtype, such as `<f4`.
    code: String,
    fortran_order: bool,
    shape: Vec<usize>,
}

impl Header {
    fn read(source: &mut dyn Read) -> Result<Header> {
        let start = read_up_to(source, MAGIC.len() + 2)?;
        let length_bytes = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            Some([version, _]) => bail!(Unimplemented, ".npy version {version} is not supported"),
            _ => bail!(
                InvalidArgument,
                "not a .npy file: {}",
                match &start[..] {
                    [] => "it is empty",
                    [b'P', b'K', ..] => "it is a zip archive, so name it .npz",
                    [0x80, ..] => "it is a pickle; save the array with np.save",
                    b"version " => "it is a Git LFS pointer; run `git lfs pull` to get the data",
                    _ => "it does not start as one; save the array with np.save",
                }
            ),
        };
        let damaged = || error!(DataLoss, "the .npy header is damaged or cut short");
        let length = read_up_to(source, length_bytes)?;
        let length = length.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let text = read_up_to(source, length.min(MAX_HEADER_BYTES))?;
        if text.len() != length {
            return Err(damaged());
        }
        let text: String = String::from_utf8_lossy(&text).replace('"', "'").replace(' ', "");
        ensure!(!text.contains("'descr':["), "this is a structured array; save each field apart");
        Header::parse(&text).ok_or_else(damaged)
    }

    fn parse(text: &str) -> Option<Header> {
        let after = |key: &str| Some(text.split_once(key)?.1);
        let sizes = after("'shape':(")?.split_once(')')?.0.split_terminator(',');
        Some(Header {
            code: after("'descr':'")?.split_once('\'')?.0.to_owned(),
            fortran_order: after("'fortran_order':")?.starts_with("True"),
            // Python 2 wrote long integers as `3L`.
            shape: sizes
                .map(|size| size.trim_end_matches('L').parse().ok())
                .collect::<Option<_>>()?,
        })
    }
}

/// How elements lie in the file.
struct Layout {
    dtype: DType,
    /// Bytes in an element.
    width: usize,
    /// Bytes in the part of an element that has a byte order: a number or a character.
    unit: usize,
    big_endian: bool,
}

impl Layout {
    fn parse(code: &str, wanted: Option<DType>) -> Result<Layout> {
        let big_endian = code.starts_with('>');
        let name = code.trim_start_matches(['<', '>', '|', '=']);
        ensure!(
            !name.starts_with('O'),
            "this is an array of pickled Python objects, which could run code when read; \
             save it as array.astype(str) or with a numeric dtype"
        );
        for (kind, unit) in [('S', 1), ('U', 4)] {
            if let Some(Ok(length)) = name.strip_prefix(kind).map(str::parse::<u32>) {
                let width = length as usize * unit;
                return Ok(Layout { dtype: DType::String, width, unit, big_endian });
            }
        }
        let dtype = match DType::ALL.iter().find(|&&dtype| number_code(dtype) == Some(name)) {
            Some(&dtype) => dtype,
            // NumPy saves bfloat16 as two raw bytes.
            None if name == "V2" && wanted == Some(DType::BF16) => DType::BF16,
            None => bail!(InvalidArgument, "NumPy's dtype {code:?} has no TensorFlow equivalent"),
        };
        Ok(Layout { dtype, width: dtype.size(), unit: dtype.real_part().size(), big_endian })
    }
}

fn number_code(dtype: DType) -> Option<&'static str> {
    Some(match dtype {
        DType::Bool => "b1",
        DType::I8 => "i1",
        DType::I16 => "i2",
        DType::I32 => "i4",
        DType::I64 => "i8",
        DType::U8 => "u1",
        DType::U16 => "u2",
        DType::U32 => "u4",
        DType::U64 => "u8",
        DType::F16 => "f2",
        DType::F32 => "f4",
        DType::F64 => "f8",
        DType::C64 => "c8",
        DType::C128 => "c16",
        _ => return None,
    })
}

/// A tensor that NumPy will read back with the same values.
pub struct Writable(Tensor);

impl Writable {
    /// bfloat16, which NumPy lacks, widens to float32.
    pub fn new(tensor: &Tensor) -> Result<Writable> {
        match tensor.dtype() {
            DType::BF16 => return convert(tensor.clone(), DType::F32).map(Writable),
            DType::String => {
                if let Some(at) = tensor.strings()?.iter().position(|text| text.ends_with(&[0])) {
                    let (value, at) = (Scalar::at(tensor, at), position(tensor.shape(), at));
                    bail!(
                        InvalidArgument,
                        "NumPy would drop the last zero byte of {value} at {at:?}"
                    );
                }
            }
            dtype => ensure!(dtype.is_plain(), "a {dtype} tensor cannot be saved"),
        }
        Ok(Writable(tensor.clone()))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Writable(tensor) = self;
        let strings = || tensor.strings().into_iter().flat_map(Strings::iter);
        let width = strings().map(<[u8]>::len).fold(1, usize::max);
        let code =
            number_code(tensor.dtype()).map_or(format!("|S{width}"), |code| format!("<{code}"));
        let sizes: String = tensor.shape().iter().map(|size| format!("{size},")).collect();
        let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({sizes})}}");
        let prefix = MAGIC.len() + 4;
        let length = (prefix + header.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - prefix;

        out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
        writeln!(out, "{header:0$}", length - 1)?;
        let padding = vec![0; width];
        for string in strings() {
            out.write_all(string)?;
            out.write_all(&padding[string.len()..])?;
        }
        out.write_all(tensor.bytes())
    }
}
