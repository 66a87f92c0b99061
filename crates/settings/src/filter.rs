//! Score-P filter files.

use std::path::Path;

use crate::glob::Glob;
use crate::text::{is_blank, read_text_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Include,
    Exclude,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub verdict: Verdict,
    pub pattern: Glob,
    /// The pattern is for the linker's symbol, not the source name.
    pub mangled: bool,
}

/// The rules of a filter file, in its order. The last rule that matches decides.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub regions: Vec<Rule>,
    pub files: Vec<Rule>,
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Regions,
    Files,
}

impl Filter {
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::parse(&read_text_file(path)?).map_err(|problem| format!("{}: {problem}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut filter = Self::default();
        let (mut block, mut verdict, mut mangled) = (None, None, false);
        for (number, line) in (1..).zip(text.lines()) {
            for (position, word) in words(line).into_iter().enumerate() {
                // A function may be called `include`, so amid patterns only upper case makes a keyword.
                let upper = word.to_ascii_uppercase();
                let any_case = position == 0 || verdict.is_none() || upper.starts_with("SCOREP_");
                let keyword = if any_case { &upper } else { &word };
                match (keyword.as_str(), block, verdict) {
                    ("SCOREP_REGION_NAMES_BEGIN", None, _) => block = Some(Block::Regions),
                    ("SCOREP_FILE_NAMES_BEGIN", None, _) => block = Some(Block::Files),
                    ("SCOREP_REGION_NAMES_END", Some(Block::Regions), _)
                    | ("SCOREP_FILE_NAMES_END", Some(Block::Files), _) => (block, verdict) = (None, None),
                    ("SCOREP_REGION_NAMES_BEGIN" | "SCOREP_FILE_NAMES_BEGIN", Some(_), _)
                    | ("SCOREP_REGION_NAMES_END" | "SCOREP_FILE_NAMES_END", Some(_), _) => {
                        return Err(format!("line {number}: {word} does not close the block that is open"));
                    }
                    (_, None, _) => {
                        return Err(format!("line {number}: expected SCOREP_REGION_NAMES_BEGIN, found {word:?}"));
                    }
                    ("INCLUDE", ..) => (verdict, mangled) = (Some(Verdict::Include), false),
                    ("EXCLUDE", ..) => (verdict, mangled) = (Some(Verdict::Exclude), false),
                    (_, _, None) => return Err(format!("line {number}: expected INCLUDE or EXCLUDE, found {word:?}")),
                    ("MANGLED", ..) => mangled = true,
                    ("DEMANGLED", ..) => mangled = false,
                    (_, Some(block), Some(verdict)) => {
                        let rules = if block == Block::Regions { &mut filter.regions } else { &mut filter.files };
                        rules.push(Rule { verdict, pattern: Glob::new(&word), mangled });
                    }
                }
            }
        }
        match block {
            None => Ok(filter),
            Some(Block::Regions) => Err("SCOREP_REGION_NAMES_END is missing".to_owned()),
            Some(Block::Files) => Err("SCOREP_FILE_NAMES_END is missing".to_owned()),
        }
    }

    /// The rule that decides about a region with this source name and linker symbol.
    pub fn deciding_rule(&self, name: &str, symbol: &str) -> Option<&Rule> {
        self.regions.iter().rfind(|rule| rule.pattern.matches(if rule.mangled { symbol } else { name }))
    }
}

/// The words before any comment. A backslash keeps a blank or `#` in its word; a comma that ends a word is dropped.
fn words(line: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut chars = line.chars().peekable();
    while let (Some(c), Some(word)) = (chars.next(), words.last_mut()) {
        match c {
            '#' => break,
            '\\' => word.push(chars.next_if(|&next| next == '#' || is_blank(next)).unwrap_or(c)),
            _ if is_blank(c) => words.push(String::new()),
            _ => word.push(c),
        }
    }
    words.iter().map(|word| word.trim_end_matches(',').to_owned()).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const SAMPLE: &str = "# quiet\nSCOREP_FILE_NAMES_BEGIN EXCLUDE */lib/* SCOREP_FILE_NAMES_END\n\
        SCOREP_REGION_NAMES_BEGIN\n EXCLUDE MPI_* # all of it\n INCLUDE MPI_Send,\n  void\\ f(*) a\\#b\n\
        INCLUDE MANGLED _Z1gv\nSCOREP_REGION_NAMES_END\n";

    fn verdict(filter: &Filter, name: &str) -> Option<Verdict> {
        filter.deciding_rule(name, name).map(|rule| rule.verdict)
    }

    #[test]
    fn the_last_matching_rule_decides() {
        let filter = Filter::parse(SAMPLE).unwrap();
        assert_eq!(verdict(&filter, "MPI_Recv"), Some(Verdict::Exclude));
        for name in ["MPI_Send", "void f(int)", "a#b"] {
            assert_eq!(verdict(&filter, name), Some(Verdict::Include), "{name}");
        }
        assert_eq!(verdict(&filter, "main"), None);
        assert!(filter.deciding_rule("g", "_Z1gv").is_some() && filter.deciding_rule("_Z1gv", "g").is_none());
        assert_eq!(filter.files.len(), 1);
    }

    #[test]
    fn keywords_may_be_lower_case() {
        let filter = Filter::parse("scorep_region_names_begin\nexclude *\ninclude f include\nscorep_region_names_end");
        let filter = filter.unwrap();
        assert_eq!(verdict(&filter, "include"), Some(Verdict::Include));
        assert_eq!(verdict(&filter, "g"), Some(Verdict::Exclude));
    }

    #[test]
    fn mistakes_name_their_line() {
        let problem = |text| Filter::parse(text).unwrap_err();
        assert_eq!(problem("\nEXCLUDE *"), "line 2: expected SCOREP_REGION_NAMES_BEGIN, found \"EXCLUDE\"");
        assert_eq!(problem("SCOREP_REGION_NAMES_BEGIN\nf"), "line 2: expected INCLUDE or EXCLUDE, found \"f\"");
        assert_eq!(problem("SCOREP_REGION_NAMES_BEGIN EXCLUDE f"), "SCOREP_REGION_NAMES_END is missing");
        assert!(problem("SCOREP_REGION_NAMES_BEGIN SCOREP_FILE_NAMES_END").contains("does not close"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_damage_gives_rules_or_a_sentence(at in 0..SAMPLE.len(), cut in 0usize..9, noise in "\\PC{0,6}") {
            let text = format!("{}{noise}{}", &SAMPLE[..at], &SAMPLE[(at + cut).min(SAMPLE.len())..]);
            match Filter::parse(&text) {
                Ok(filter) => prop_assert!(filter.regions.iter().all(|rule| !rule.pattern.text().is_empty())),
                Err(problem) => prop_assert!(problem.starts_with("line ") || problem.ends_with("is missing")),
            }
        }
    }
}
