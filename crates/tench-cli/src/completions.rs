//! `tench completions`

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use tench::Result;

use crate::{Arguments, console};

/// Print a script with which a shell completes commands, options and paths
#[derive(Args)]
#[command(after_help = "\
Examples:
  tench completions bash > ~/.local/share/bash-completion/completions/tench
  tench completions fish > ~/.config/fish/completions/tench.fish
  source <(tench completions zsh)    # in ~/.zshrc, after compinit")]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<()> {
        // The generator panics if a write fails, so it gets memory to write to.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "tench", &mut script);
        let mut script = String::from_utf8_lossy(&script).into_owned();
        if self.shell == Shell::Zsh {
            // After repeated values that are marked `*::`, zsh would offer no more options.
            script = script.replace("\n'*::", "\n'*:");
        }
        console::print(|out| out.write_all(script.as_bytes()))
    }
}
