//! The `tench` command.
#![forbid(unsafe_code)]

mod bench;
mod compare;
mod console;
mod inspect;
mod options;
mod replay;
mod run;
mod summary;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs TensorFlow SavedModels without TensorFlow, as compiled vector code.
#[derive(Parser)]
#[command(
    name = "tench",
    version,
    after_help = "\
Examples:
  tench inspect models/ranker
  tench run models/ranker --input 'x=[[1, 2, 3]]'
  tench bench models/resnet --shape image=1x224x224x3
  tench replay models/ranker requests.tfrecord

Environment:
  TENCH_ISA   Force a code path: avx512, avx2 or portable
  TENCH_DUMP  Write the IR after each pass to this folder

Exit status: 0 on success, 1 if loading or a call fails, 2 for a wrong command line."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Inspect),
    Run(run::Run),
    Bench(bench::Bench),
    Replay(replay::Replay),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Inspect(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Run(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Bench(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Replay(command) => command.execute(),
    };
    outcome.unwrap_or_else(|error| {
        console::error(error);
        ExitCode::FAILURE
    })
}
