//! Reading the config files, which are protobufs in the text form.

use std::path::Path;

use tench::{Code, Error, Result};
use tench_formats::proto::{Described, Message};
use tench_formats::{Files, text};

/// Errors name the file, the line, the column and the field.
pub fn read_config<M: Message + Default + Described>(path: &Path) -> Result<M> {
    parse_config(&Files::Disk.read(path)?).map_err(|error| error.context(path.display()))
}

/// An unknown field is an error, as it is in TF Serving.
pub fn parse_config<M: Message + Default + Described>(text: &[u8]) -> Result<M> {
    text::parse_checked(text, usize::MAX)
        .map_err(|error| Error::new(Code::InvalidArgument, error.message()))
}
