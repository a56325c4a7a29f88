//! `tench ir`: the program that a call would run.

use clap::Args;
use tench::{IrStage, Result};

use crate::console::{self, printable};
use crate::workload::WorkloadOptions;

/// Print a signature's IR, without running it
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench ir models/ranker --shape x=8x64
  tench ir models/ranker --input 'x=[[1, 2, 3]]' --optimized

An input that is left out must declare its whole shape.")]
pub struct Ir {
    #[command(flatten)]
    workload: WorkloadOptions,

    /// Print it after the passes rather than before
    #[arg(long)]
    optimized: bool,
}

impl Ir {
    pub fn execute(&self) -> Result<()> {
        let (_, signature) = self.workload.signature()?;
        let given = signature.inputs().iter().zip(self.workload.given_inputs(&signature)?);
        let inputs = given.filter_map(|(spec, tensor)| Some((spec.name(), tensor?)));
        let stage = if self.optimized { IrStage::Optimized } else { IrStage::Lowered };
        let text = signature.ir(inputs, stage)?;
        console::print(|out| {
            text.lines().try_for_each(|line| writeln!(out, "{}", printable(&line)))
        })
    }
}
