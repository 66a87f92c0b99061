//! `mpinvtx doctor`: what this machine has, and whether a program can be traced.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;
use mpinvtx_functions::Binary;
use mpinvtx_settings::variables;

use crate::launch::command_line::find_program;
use crate::{library, linked};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpinvtx doctor
  mpinvtx doctor ./solver")]
pub struct Arguments {
    /// A program to examine; it is not run
    program: Option<OsString>,
}

#[derive(Default)]
struct Findings {
    facts: Vec<(&'static str, String)>,
    /// Why a run would give nothing, or less than the user expects.
    problems: Vec<String>,
}

pub fn execute(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut findings = Findings::default();
    findings.examine_machine();
    if let Some(name) = &arguments.program {
        let path = find_program(name).with_context(|| format!("{} is no program that can be run", name.display()))?;
        findings.examine_program(&path.canonicalize()?);
    }
    let mut out = std::io::stdout().lock();
    findings.facts.iter().try_for_each(|(topic, fact)| writeln!(out, "{topic:<10}{fact}"))?;
    findings.problems.iter().try_for_each(|problem| writeln!(out, "{:<10}{problem}", "problem"))?;
    Ok(if findings.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn output_of(program: &str, argument: &OsStr) -> Option<String> {
    let output = Command::new(program).arg(argument).env_remove("LD_PRELOAD").stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A tool's path and the first line of its version that holds a number.
fn version_of(program: &str) -> Option<String> {
    let path = find_program(program.as_ref())?;
    let output = output_of(program, "--version".as_ref())?;
    let line = output.lines().find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    Some(format!("{} ({})", path.display(), line.split_whitespace().collect::<Vec<_>>().join(" ")))
}

impl Findings {
    fn examine_machine(&mut self) {
        match library::find() {
            Ok(path) => self.facts.push(("library", format!("{} ({})", path.display(), env!("CARGO_PKG_VERSION")))),
            Err(error) => self.problems.push(error.to_string()),
        }
        let launchers: Vec<_> = ["mpirun", "srun"].into_iter().filter_map(version_of).collect();
        self.facts
            .push(("launcher", if launchers.is_empty() { "none on the path".into() } else { launchers.join(", ") }));
        let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        self.facts.push(("clock", format!("the kernel uses {}", source.as_deref().unwrap_or("an unknown one").trim())));
        self.facts.push(("nsys", version_of("nsys").unwrap_or("not on the path; `mpinvtx run` needs none".into())));
        for name in ["LD_PRELOAD", "NVTX_INJECTION64_PATH", "INTEL_LIBITTNOTIFY64", "ROCP_TOOL_LIBRARIES"] {
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            self.facts.extend(value.map(|value| ("attached", format!("{name}={value}"))));
        }
        self.problems.extend(variables::misspelt(std::env::vars_os().map(|(name, _)| name)));
        mpinvtx_settings::recording::Recording::from_environment(&mut self.problems);
    }

    fn examine_program(&mut self, path: &Path) {
        self.facts.push(("program", path.display().to_string()));
        let program = match Binary::open(path, &[]) {
            Ok(program) => program,
            Err(problem) => return self.problems.push(problem),
        };
        let symbols = match program.is_stripped() {
            true => "stripped, so call sites show as offsets unless --debug-dir finds its debug file",
            false => "present",
        };
        self.facts.push(("symbols", symbols.into()));
        if path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o6000 != 0) {
            self.problems.push("it is set-user-id or set-group-id, so the loader ignores LD_PRELOAD".into());
        }
        let libraries = self.libraries_of(path);
        let defines_mpi = |file: &Binary| file.functions().iter().any(|function| function.symbol == "PMPI_Init");
        let (mpis, others): (Vec<_>, Vec<_>) = libraries.iter().partition(|(_, file)| defines_mpi(file));
        if defines_mpi(&program) {
            self.problems
                .push("it has a static MPI, whose calls cannot be intercepted: link it to a shared MPI".into());
        } else if libraries.is_empty() {
            self.problems.push("it is linked statically, so nothing can be preloaded: link it dynamically".into());
        } else if let Some((path, mpi)) = mpis.first() {
            self.facts.push(("MPI", format!("{} ({})", family(mpi), path.display())));
            let callers = others.iter().map(|(_, file)| file).filter(|file| !is_part_of_mpi(file.name()));
            self.facts.push(("bindings", bindings(callers.chain([&program]).flat_map(Binary::imports))));
        } else if program.imports().contains(&"dlopen") || program.name().starts_with("python") {
            self.facts.push(("MPI", "none is linked; one that it loads later, as mpi4py does, is traced".into()));
        } else {
            self.problems.push("it is linked to no MPI, so only its markers would be recorded".into());
        }
    }

    fn libraries_of(&mut self, program: &Path) -> Vec<(PathBuf, Binary)> {
        let mut libraries = Vec::new();
        for library in linked::libraries(program) {
            match library {
                Ok(path) => libraries.extend(Binary::open(&path, &[]).map(|file| (path, file))),
                Err(name) => self.problems.push(format!("it needs {name}, which is not found: load its module")),
            }
        }
        libraries
    }
}

fn is_part_of_mpi(file_name: &str) -> bool {
    ["libmpi_", "libmpifort", "libmpich", "libmpicxx"].iter().any(|prefix| file_name.starts_with(prefix))
}

fn family(mpi: &Binary) -> &'static str {
    let functions = mpi.functions();
    let has = |prefix| functions.iter().any(|function| function.symbol.starts_with(prefix));
    if mpi.name().contains("_abi") {
        "the standard ABI"
    } else if has("ompi_") {
        "Open MPI"
    } else if has("MPIR_") {
        "the MPICH family"
    } else {
        "an unknown one, which gives names and times only"
    }
}

fn bindings<'a>(imports: impl Iterator<Item = &'a str>) -> String {
    let binding = |symbol: &str| match symbol {
        _ if symbol.starts_with("mpi_") && symbol.contains("_f08") => Some("use mpi_f08"),
        _ if symbol.starts_with("mpi_") => Some("mpif.h or use mpi"),
        _ => symbol.starts_with("MPI_").then_some("C"),
    };
    let found: std::collections::BTreeSet<_> = imports.filter_map(binding).collect();
    if found.is_empty() { "none: it calls no MPI function by name".into() } else { Vec::from_iter(found).join(", ") }
}
