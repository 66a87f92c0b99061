//! What we need to know of a launcher's command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::environment::{PRELOAD, with_library, with_our_variables};

const LAUNCHERS: [&str; 8] = ["mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun", "ibrun"];

/// Options whose value may well be the name of a program, and how many words follow each.
const OPTIONS_WITH_NAMES: [(&str, usize); 2] = [
    ("mca gmca omca pmixmca prtemca genv env", 2),
    (
        "launcher launcher-exec bootstrap bootstrap-exec launch-agent rmk H host hosts w nodelist hostfile machinefile \
         f x J job-name o output e error p partition prolog epilog task-prolog task-epilog",
        1,
    ),
];

pub fn is_launcher(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    LAUNCHERS.contains(&name.split('.').next().unwrap_or_default())
}

/// Looks along the path, and then here, as launchers do. Open MPI 4 leaves its `--path` to its fork agent.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let variables = if name.as_encoded_bytes().contains(&b'/') { &[][..] } else { &["OMPI_exec_path", "PATH"] };
    let path = Vec::from_iter(variables.iter().filter_map(std::env::var_os));
    let is_program =
        |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    path.iter().flat_map(std::env::split_paths).chain([".".into()]).map(|folder| folder.join(name)).find(is_program)
}

/// Where the programs stand among a launcher's words: one in each part between colons.
pub fn program_positions(words: &[OsString]) -> Vec<usize> {
    let (mut positions, mut index) = (Vec::new(), 1);
    while let Some(word) = words.get(index) {
        if let Some(option) = word.to_str().filter(|word| word.starts_with('-')) {
            let is_listed = |names: &str| names.split_whitespace().any(|name| name == option.trim_start_matches('-'));
            index += OPTIONS_WITH_NAMES.iter().find(|(names, _)| is_listed(names)).map_or(0, |&(_, values)| values);
        } else if find_program(word).is_some() {
            positions.push(index);
            index += words[index..].iter().take_while(|word| *word != ":").count();
        }
        index += 1;
    }
    positions
}

/// Keeps us in a job whose command line sets the ranks' preloads, or limits the variables that they get.
pub fn keep_library(words: &[OsString], library: &Path) -> Vec<OsString> {
    let assignment = format!("{PRELOAD}=");
    let preloads = |theirs: &str| with_library(library, theirs.as_ref()).to_string_lossy().into_owned();
    let exports = |list: &str| {
        let item =
            |item: &str| item.strip_prefix(&assignment).map_or(item.into(), |it| assignment.clone() + &preloads(it));
        with_our_variables(list).split(',').map(item).collect::<Vec<String>>().join(",")
    };
    let is_launched = words.first().is_some_and(|word| is_launcher(word));
    let options_end = if is_launched { program_positions(words).last().copied().unwrap_or(words.len()) } else { 0 };
    let text = |index: usize| words.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    let is_after_env = |index| (0..index).rev().map(text).find(|word| !word.contains('=')).is_some_and(is_env);
    let rewritten = |index: usize| match (text(index.wrapping_sub(1)), text(index)) {
        (_, word) if word.starts_with(&assignment) && (index < options_end || is_after_env(index)) => {
            vec![assignment.clone() + &preloads(&word[assignment.len()..])]
        }
        _ if index >= options_end => Vec::new(),
        (PRELOAD, word) if text(index - 2).ends_with("env") => vec![preloads(word)],
        ("-genvlist" | "-envlist" | "--export", list) => vec![exports(list)],
        (_, word @ ("-genvnone" | "-envnone")) => vec![word.replace("none", "list"), exports("")],
        (_, word) => Vec::from_iter(word.strip_prefix("--export=").map(|list| format!("--export={}", exports(list)))),
    };
    let or_unchanged = |(index, word): (usize, &OsString)| match rewritten(index) {
        new if new.is_empty() => vec![word.clone()],
        new => new.into_iter().map(OsString::from).collect(),
    };
    words.iter().enumerate().flat_map(or_unchanged).collect()
}

fn is_env(program: &str) -> bool {
    Path::new(program).ends_with("env")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn programs_are_told_from_the_values_of_options() {
        assert_eq!(program_positions(&words("mpirun -n 4 --mca plm_rsh_agent sh --oversubscribe ls cat")), [7]);
        assert_eq!(program_positions(&words("mpiexec -launcher sh -n 1 ls -l : -n 2 cat")), [5, 10]);
        assert!(program_positions(&words("srun -J ls ./absent")).is_empty());
    }

    #[test]
    fn the_ranks_own_preloads_stay_behind_ours() {
        for (line, expected) in [
            ("mpirun -x LD_PRELOAD=a.so ls", "mpirun -x LD_PRELOAD=/us.so:a.so ls"),
            ("mpiexec -genv LD_PRELOAD a.so ls", "mpiexec -genv LD_PRELOAD /us.so:a.so ls"),
            ("mpirun env A=1 LD_PRELOAD=a.so ls", "mpirun env A=1 LD_PRELOAD=/us.so:a.so ls"),
            ("mpiexec -genvnone ls", "mpiexec -genvlist LD_PRELOAD ls"),
            ("srun --export=NONE ls", "srun --export=LD_PRELOAD ls"),
            ("srun --export=ALL,LD_PRELOAD=a.so ls", "srun --export=ALL,LD_PRELOAD=/us.so:a.so ls"),
            ("mpirun ls --export=NONE LD_PRELOAD=a.so", "mpirun ls --export=NONE LD_PRELOAD=a.so"),
        ] {
            assert_eq!(keep_library(&words(line), Path::new("/us.so")), words(expected));
        }
    }
}
