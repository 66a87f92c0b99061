//! Tells the user what could not be found, and what to try.

use std::borrow::Borrow;

use mpinvtx_settings::nearest;

use crate::binary::Binary;
use crate::debug_file::hex;
use crate::presets::{PRESETS, preset};
use crate::runtime::is_runtime;
use crate::selection::{Selection, without_template_arguments};

const MAX_LINES: usize = 10;
const MAX_SUGGESTIONS: usize = 3;

/// A sentence for a stripped program, unless all that was asked for has been found by name.
pub fn stripped_notice(program: &Binary, selection: &Selection) -> Option<String> {
    let matters = selection.unmatched().next().is_some() || selection.asks_for_imports();
    (matters && program.is_stripped()).then(|| {
        let build = program.build_id().map(|id| format!(" (build id {})", hex(id))).unwrap_or_default();
        format!(
            "{} is stripped, so its calls into libraries can be traced, but not its own functions; \
             install its debug package, or give its debug file{build} with --debug-dir or MPINVTX_DEBUG_DIR",
            program.name()
        )
    })
}

/// A sentence for each pattern that has matched nothing, with the nearest names in `files`.
pub fn unmatched_notices(selection: &Selection, files: impl Iterator<Item = impl Borrow<Binary>>) -> Vec<String> {
    let unmatched: Vec<_> = selection.unmatched().collect();
    let is_list = |text: &str| text.starts_with('@') || preset(text).is_some();
    let mut known: Vec<String> = PRESETS.iter().map(|&(name, _)| name.to_owned()).collect();
    if !unmatched.iter().all(|text| is_list(text)) {
        known.extend(
            files.filter(|file| !is_runtime(file.borrow().name())).flat_map(|file| qualified_names(file.borrow())),
        );
    }
    let notice = |&text: &&str| match is_list(text) {
        true => format!("nothing in the list {text} matches a function"),
        false => match suggestions(text, &known).join(", ") {
            near if near.is_empty() => format!("{text} matches no function, and no name is near"),
            near => format!("{text} matches no function; nearest: {near}"),
        },
    };
    let mut notices: Vec<_> = unmatched.iter().take(MAX_LINES).map(notice).collect();
    if unmatched.len() > MAX_LINES {
        notices.push(format!("{} more patterns match no function", unmatched.len() - MAX_LINES));
    }
    notices
}

fn qualified_names(file: &Binary) -> Vec<String> {
    let functions = file.functions();
    let demangler = file.demangler(&functions);
    let names = functions.iter().map(|function| demangler.name(function.symbol));
    names.map(|name| without_template_arguments(&name.qualified).into_owned()).collect()
}

/// The right name in another scope; else names that are spelt alike; else names that hold what was typed.
fn suggestions<'a>(pattern: &str, known: &'a [String]) -> Vec<&'a str> {
    let typed = pattern.split('@').next().unwrap_or(pattern).replace(['*', '?'], "");
    let last = inner_scopes(&typed, 0).to_lowercase();
    let shortest = |wanted: &dyn Fn(String) -> bool| {
        let names = known.iter().map(String::as_str);
        let mut names: Vec<_> = names.filter(|name| wanted(inner_scopes(name, 0).to_lowercase())).collect();
        names.sort_by_key(|name| (name.len(), *name));
        names.dedup();
        names.into_iter().take(MAX_SUGGESTIONS).collect()
    };
    let scopes = typed.matches("::").count();
    let alike = nearest(&typed, known.iter().map(|name| inner_scopes(name, scopes)), MAX_SUGGESTIONS);
    let guesses = [shortest(&|name| name == last), alike, shortest(&|name| name.contains(&last))];
    guesses.into_iter().find(|names| !names.is_empty()).unwrap_or_default()
}

fn inner_scopes(name: &str, scopes: usize) -> &str {
    name.rmatch_indices("::").nth(scopes).map_or(name, |(at, _)| &name[at + 2..])
}
