//! The `tench` command, for its executable and for the wheel. It is not public API.
#![deny(unsafe_code)]

mod bench;
mod cache;
mod compare;
mod compile;
mod completions;
mod console;
mod explain;
mod export;
mod inspect;
mod ir;
mod limits;
mod options;
mod plugins;
mod predict;
mod profile;
mod replay;
mod run;
mod saved_model_cli;
mod serve;
mod summary;
mod workload;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
  tench predict models/ranker rows.csv --output scores.csv
  tench compile models/ranker --out build/ranker
  tench serve models/ranker
  tench replay models/ranker requests.tfrecord

Environment:
  TENCH_CACHE     The disk cache: on, off or read-only; see also TENCH_CACHE_DIR, TENCH_CACHE_LIMIT
  TENCH_ISA       Force a code path: avx512, avx2 or portable
  TENCH_DUMP      Write the IR after each pass to this folder
  TENCH_PERF_MAP  Set it to 1 to name generated code in perf

Exit status: 0 on success, 1 if loading or a call fails, 2 for a wrong command line."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    limits: limits::Limits,

    #[command(flatten)]
    plugins: plugins::Plugins,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Inspect),
    Explain(explain::Explain),
    Ir(ir::Ir),
    Run(run::Run),
    Bench(bench::Bench),
    Profile(profile::Profile),
    Serve(Box<serve::Serve>),
    Predict(predict::Predict),
    Replay(replay::Replay),
    Export(export::Export),
    Compile(compile::Compile),
    Tfcompile(compile::Tfcompile),
    #[command(name = "aot_compile_cpu")]
    AotCompileCpu(compile::AotCompileCpu),
    Cache(cache::Cache),
    Completions(completions::Completions),
    Show(saved_model_cli::Show),
    Scan(saved_model_cli::Scan),
    #[command(skip)]
    PastedRun(saved_model_cli::Run),
}

/// `run` and `compile` also take the options of TensorFlow's tools, which some of those tell apart.
fn parse(words: &[OsString]) -> (Command, plugins::Plugins) {
    let rest = words.get(1..).unwrap_or_default();
    let has = |flag: &str| {
        let mut ends =
            rest.iter().filter_map(|x| x.as_encoded_bytes().strip_prefix(flag.as_bytes()));
        ends.any(|end| matches!(end, [] | [b'=', ..]))
    };
    let program = words.first().and_then(|word| Path::new(word).file_name());
    let alone = |command| (command, plugins::Plugins::default());
    let tfcompile = |words| alone(Command::Tfcompile(compile::Tfcompile::from_words(words)));
    match rest.first().and_then(|word| word.to_str()) {
        _ if program.is_some_and(|name| name == "tfcompile") => tfcompile(words),
        _ if program.is_some_and(|name| name == "tensorflow_model_server") => parse_serve(rest),
        Some("serve") => parse_serve(&rest[1..]),
        Some("tfcompile") => tfcompile(rest),
        Some("compile") if has("--graph") || has("--config") => tfcompile(rest),
        Some("compile") if has("--dir") => {
            alone(Command::AotCompileCpu(compile::AotCompileCpu::parse_from(rest)))
        }
        Some("run") if has("--dir") => {
            let run = saved_model_cli::Run::parse_from(rest);
            let plugins = run.plugins.clone();
            (Command::PastedRun(run), plugins)
        }
        _ => {
            let Arguments { command, plugins, .. } = Arguments::parse_from(words);
            (command, plugins)
        }
    }
}

fn parse_serve(flags: &[OsString]) -> (Command, plugins::Plugins) {
    let all = Arguments::command();
    let commands = Vec::from_iter(all.find_subcommand("serve").into_iter().chain([&all]));
    let words =
        ["tench".into(), "serve".into()].into_iter().chain(serve::respell(flags, &commands));
    let Arguments { command, plugins, .. } = Arguments::parse_from(words);
    (command, plugins)
}

fn execute(command: Command) -> tench::Result<ExitCode> {
    match command {
        Command::Inspect(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Explain(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Ir(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Run(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Bench(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Profile(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Serve(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Predict(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Export(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Compile(command) => Ok(compile::status(command.execute())),
        Command::Tfcompile(command) => Ok(compile::status(command.execute())),
        Command::AotCompileCpu(command) => Ok(compile::status(command.execute())),
        Command::Cache(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Completions(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Show(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::Scan(command) => command.execute().map(|()| ExitCode::SUCCESS),
        Command::PastedRun(command) => command.execute().map(|()| ExitCode::SUCCESS),
    }
}

/// The first word is the program's name. A wrong command line ends the process.
pub fn run(words: &[OsString]) -> ExitCode {
    let (command, plugins) = parse(words);
    plugins.load().and_then(|()| execute(command)).unwrap_or_else(|error| {
        console::error(error);
        ExitCode::FAILURE
    })
}
