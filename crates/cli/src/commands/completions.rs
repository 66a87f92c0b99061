//! `mpinvtx completions`: the script with which a shell completes our commands and options.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(mpinvtx completions bash)
  mpinvtx completions fish > ~/.config/fish/completions/mpinvtx.fish")]
pub struct Arguments {
    /// The shell to write for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    // The generator would offer hidden commands too.
    let all = crate::Arguments::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("mpinvtx").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    // It would also panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "mpinvtx", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
