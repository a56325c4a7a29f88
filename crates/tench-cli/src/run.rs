//! `tench run`: one call, with its outputs printed or saved.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tench::Result;
use tench_formats::{AtomicFile, io_error};
use tench_tensor::Tensor;
use tench_values::files::{json, npz};

use crate::options::{CallOptions, ModelOptions};
use crate::{console, summary};

/// Call a model once, and print or save its outputs
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench run models/ranker --input 'x=[[1, 2, 3]]'
  tench run models/resnet --input image=batch.npy --output scores.npz
  tench run models/bert --input ids=tokens.npz --input 'mask=tokens.npz[attention]' --json
  tench run models/ranker --signature train --input x=x.npy y=y.npy --save models/trained
  tench run frozen.pb --input input=rows.csv --fetch probabilities:0

The options of saved_model_cli work too: see `tench run --dir MODEL --help`.")]
pub struct Run {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    call: CallOptions,

    /// Print all values as one JSON object, in place of the summary
    #[arg(long)]
    json: bool,

    /// Write the outputs to a NumPy archive, in place of the summary
    #[arg(long, value_name = "FILE.npz", value_parser = npz_path, conflicts_with = "json")]
    output: Option<PathBuf>,

    /// After the call, write a SavedModel with the variables' new values
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

fn npz_path(text: &str) -> Result<PathBuf, &'static str> {
    match Path::new(text).extension() {
        Some(extension) if extension.eq_ignore_ascii_case("npz") => Ok(text.into()),
        _ => Err("the name must end in .npz; for JSON, use --json > FILE"),
    }
}

impl Run {
    pub fn execute(&self) -> Result<()> {
        let model = self.model.load()?;
        let signature = self.call.signature(&model, &[])?;
        let inputs = self.call.values(&signature)?;
        let outputs = signature.call_positional(inputs)?;
        if let Some(folder) = &self.save {
            model.save(folder)?;
        }
        let outputs: Vec<(&str, Tensor)> =
            outputs.iter().map(|(name, tensor)| (name, tensor.clone().into())).collect();
        match &self.output {
            Some(path) => save(path, &outputs),
            None if self.json => console::print(|out| write_json(out, &outputs)),
            None => console::print(|out| {
                outputs.iter().try_for_each(|(name, tensor)| summary::write(out, name, tensor))
            }),
        }
    }
}

fn save(path: &Path, outputs: &[(&str, Tensor)]) -> Result<()> {
    let archive = npz::Archive::new(outputs).map_err(|error| error.context(path.display()))?;
    let mut file = AtomicFile::create(path)?;
    archive.write(&mut file).map_err(|cause| io_error(path, &cause))?;
    file.commit()
}

fn write_json(out: &mut dyn Write, outputs: &[(&str, Tensor)]) -> io::Result<()> {
    write!(out, "{{")?;
    for (index, (name, tensor)) in outputs.iter().enumerate() {
        let separator = if index == 0 { "" } else { ", " };
        write!(out, "{separator}{}: ", serde_json::Value::from(*name))?;
        json::write(out, tensor)?;
    }
    writeln!(out, "}}")
}
