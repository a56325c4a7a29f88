//! Raw numbers, serialized tensors and compressed data.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use tench_formats::proto::{self, Message, TensorProto};
use tench_graph::{Bytes, DataType};

use crate::Kernel;
use crate::host::integer;
use crate::prelude::*;
use crate::strings::{MAX_GROWN_BYTES, check_growth, rewriting, scalar_text, text_scalar};

pub(super) const OPS: &[Op] = &[
    Op::host("DecodeRaw", decode_raw),
    Op::host("DecodePaddedRaw", decode_padded_raw),
    Op::built("DecodeCompressed", decompress),
    Op::host("ParseTensor", parse_tensor),
    Op::host("SerializeTensor", serialize_tensor),
];

fn decode_raw(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    let mut lengths = input.strings()?.iter().map(<[u8]>::len);
    let length = lengths.next().unwrap_or(0);
    if let Some(other) = lengths.find(|&other| other != length) {
        bail!(InvalidArgument, "the strings must have one length, got {length} and {other} bytes");
    }
    cx.outputs([numbers(cx, &input, length)?])
}

fn decode_padded_raw(cx: &mut Host) -> Result<Tensors> {
    let [input, length] = cx.inputs()?;
    let length = integer("fixed_length", &length)?;
    ensure!(length > 0, "fixed_length must be positive, got {length}");
    check_growth(input.len().saturating_mul(length as usize))?;
    cx.outputs([numbers(cx, &input, length as usize)?])
}

/// Reads each string, cut or padded to `length` bytes, as a row of numbers.
fn numbers(cx: &Setup, input: &Tensor, length: usize) -> Result<Tensor> {
    let dtype: DType = cx.attr("out_type")?;
    ensure!(
        dtype.is_plain() && length.is_multiple_of(dtype.size()),
        "{length} bytes are no whole number of {dtype}"
    );
    let mut output = Tensor::zeros(dtype, &[input.shape(), &[length / dtype.size()]].concat())?;
    let bytes = output.bytes_mut()?;
    for (row, text) in bytes.chunks_exact_mut(length.max(1)).zip(input.strings()?.iter()) {
        let kept = text.len().min(length);
        row[..kept].copy_from_slice(&text[..kept]);
    }
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    } else if !cx.attr_or("little_endian", true)? {
        bytes.chunks_exact_mut(dtype.real_part().size()).for_each(<[u8]>::reverse);
    }
    Ok(output)
}

fn decompress(cx: &Setup) -> Result<Kernel> {
    let open: for<'a> fn(&'a [u8]) -> Box<dyn Read + 'a> = match cx
        .attr_or("compression_type", "")?
    {
        "" => |bytes| Box::new(bytes),
        "ZLIB" => |bytes| Box::new(ZlibDecoder::new(bytes)),
        "GZIP" => |bytes| Box::new(MultiGzDecoder::new(bytes)),
        "ZSTD" => bail!(Unimplemented, "ZSTD compression is not supported"),
        other => bail!(InvalidArgument, "compression_type must be '', ZLIB or GZIP, got '{other}'"),
    };
    rewriting(move |bytes, out| {
        match open(bytes).take(MAX_GROWN_BYTES as u64 + 1).read_to_end(out) {
            // TensorFlow gives what there is of a truncated stream.
            Err(cause) if cause.kind() != std::io::ErrorKind::UnexpectedEof => {
                bail!(DataLoss, "the data cannot be decompressed: {cause}")
            }
            _ => check_growth(out.len()),
        }
    })
}

fn parse_tensor(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    let bytes = Bytes::copy_from_slice(scalar_text("serialized", &input)?);
    let proto: TensorProto = proto::decode(&bytes)
        .map_err(|cause| error!(InvalidArgument, "the serialized tensor is {}", cause.message()))?;
    let (found, wanted) = (DataType(proto.dtype), cx.attr::<DataType>("out_type")?);
    ensure!(found == wanted, "the serialized tensor has dtype {found}, not {wanted}");
    cx.outputs([proto.to_tensor()?])
}

fn serialize_tensor(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    cx.outputs([text_scalar(&TensorProto::from_tensor(&input)?.encode_to_vec())?])
}
