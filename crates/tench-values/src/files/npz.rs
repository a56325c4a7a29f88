//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};

use tench_tensor::{Error, Result, Tensor, bail, error};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Target, npy};

/// Reads the array under `key`, else the one with the target's name, else the only one.
pub(super) fn read(file: File, key: Option<&str>, target: &Target) -> Result<Tensor> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let mut keys = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        keys.push(name.strip_suffix(".npy").unwrap_or(&name).to_owned());
    }
    let wanted = key.unwrap_or(target.name);
    let index = match keys.iter().position(|name| name == wanted) {
        Some(index) => index,
        None if key.is_none() && keys.len() == 1 => 0,
        None => bail!(NotFound, "no array is named {wanted:?}; pick one of {keys:?} as FILE[KEY]"),
    };
    let mut entry = archive.by_index(index).map_err(damaged)?;
    npy::read(&mut entry, target.dtype).map_err(|error| error.context(format!("{:?}", keys[index])))
}

fn damaged(cause: ZipError) -> Error {
    error!(DataLoss, "not a whole .npz file, as np.savez writes: {cause}")
}

/// Named arrays that are known to fit the format.
pub struct Archive<'a>(Vec<(&'a str, npy::Writable)>);

impl<'a> Archive<'a> {
    pub fn new(arrays: &[(&'a str, Tensor)]) -> Result<Archive<'a>> {
        let writable = |(name, tensor): &(&'a str, Tensor)| match npy::Writable::new(tensor) {
            Ok(array) => Ok((*name, array)),
            Err(error) => Err(error.context(format!("{name:?}"))),
        };
        arrays.iter().map(writable).collect::<Result<_>>().map(Archive)
    }

    pub fn write(&self, out: impl Write + Seek) -> io::Result<()> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut archive = ZipWriter::new(out);
        for (name, array) in &self.0 {
            archive.start_file(format!("{name}.npy"), options.large_file(true))?;
            array.write(&mut archive)?;
        }
        archive.finish()?.flush()
    }
}
