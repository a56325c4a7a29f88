//! Telling what a file is, and saying what to do with one that is not a TensorFlow model.

use std::path::Path;

use tench_tensor::{Result, bail};

use crate::varint::take_varint;

pub const GZIP: &[u8] = b"\x1f\x8b\x08";

const KERAS: &str = "a Keras model, which holds no TensorFlow graph; export a SavedModel with \
    `keras.saving.load_model(FILE).export(FOLDER)` and load that folder";
const HDF5: &str = "a Keras HDF5 file, which holds no TensorFlow graph; load it in Keras, export a \
    SavedModel with `model.export(FOLDER)` and load that folder";
const TFLITE: &str = "a TensorFlow Lite model; load the SavedModel that it was converted from, or \
    run it with LiteRT";
const ONNX: &str = "an ONNX model; load the SavedModel that it was converted from, or run it with \
    an ONNX runtime";
const ARCHIVE: &str = "an archive; unpack it and load the folder that holds saved_model.pb";
const CHECKPOINT: &str = "part of a checkpoint, not a whole model; load the folder that holds \
    saved_model.pb, or export one with `tf.saved_model.save`";

pub fn refuse_lfs_pointer(start: &[u8]) -> Result<()> {
    if start.starts_with(b"version https://git-lfs") {
        bail!(DataLoss, "this is a Git LFS pointer, not the file itself; run `git lfs pull`");
    }
    Ok(())
}

/// Says what a file is, and what to do, if its name shows another format.
pub fn advice_by_name(path: &Path) -> Option<&'static str> {
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "keras" => KERAS,
        "h5" | "hdf5" => HDF5,
        "tflite" => TFLITE,
        "onnx" => ONNX,
        "zip" | "tar" | "gz" | "tgz" => ARCHIVE,
        "index" | "meta" | "ckpt" => CHECKPOINT,
        shard if shard.starts_with("data-") => CHECKPOINT,
        _ => return None,
    })
}

/// Says what a file is, and what to do, if its content shows another format.
pub fn advice_by_content(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"PK\x03\x04") {
        // The list of a zip file's members is at its end.
        let listing = &bytes[bytes.len().saturating_sub(4096)..];
        let weights = b"model.weights.";
        let is_keras = listing.windows(weights.len()).any(|window| window == weights);
        Some(if is_keras { KERAS } else { ARCHIVE })
    } else if bytes.starts_with(GZIP) {
        Some(ARCHIVE)
    } else if bytes.starts_with(b"\x89HDF\r\n\x1a\n") {
        Some(HDF5)
    } else if bytes.get(4..8) == Some(b"TFL3") {
        Some(TFLITE)
    } else {
        // ONNX starts with a version, as a SavedModel does, but keeps its graph in field 7.
        let is_onnx = starts_with_version(bytes) && outline(bytes).field_numbers & (1 << 7) != 0;
        is_onnx.then_some(ONNX)
    }
}

/// Whether field 1 comes first and is an integer. In a `GraphDef` it is a node.
pub fn starts_with_version(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0x08)
}

/// The binary form has a control character at each node's op, if not before.
pub fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().take(4096).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// The top level of a binary message.
pub struct Outline {
    /// A bit for each field number under 64 that occurs.
    field_numbers: u64,
    /// Whether the last field runs past the end.
    pub truncated: bool,
}

pub fn outline(mut bytes: &[u8]) -> Outline {
    let mut field_numbers = 0;
    while let Some(key) = take_varint(&mut bytes) {
        let length = match key & 7 {
            0 => take_varint(&mut bytes).map(|_| 0),
            1 => Some(8),
            2 => take_varint(&mut bytes),
            5 => Some(4),
            _ => break,
        };
        field_numbers |= 1 << (key >> 3).min(63);
        match length.and_then(|length| bytes.get(usize::try_from(length).ok()?..)) {
            Some(rest) => bytes = rest,
            None => return Outline { field_numbers, truncated: true },
        }
    }
    Outline { field_numbers, truncated: false }
}
