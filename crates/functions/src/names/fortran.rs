//! How Fortran compilers spell procedures.

use std::collections::HashSet;

/// The module and hosts of a procedure, outermost first, then its name. Submodules are left out.
pub(super) fn scopes<'s>(symbol: &'s str, nvfortran_modules: &HashSet<&str>) -> Option<Vec<&'s str>> {
    let scopes = if symbol.starts_with('_') {
        gfortran(symbol).or_else(|| flang(symbol))?
    } else {
        let name = symbol.strip_suffix('_')?;
        intel(name).or_else(|| cray(name)).or_else(|| nvfortran(name, nvfortran_modules)).or_else(|| external(name))?
    };
    scopes.iter().all(|scope| !scope.is_empty()).then_some(scopes)
}

/// `__module_MOD_name`
fn gfortran(symbol: &str) -> Option<Vec<&str>> {
    let (module, name) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(vec![without_submodule(module), name])
}

/// `_QMmoduleSsubmoduleFhostPname`: names are lower case, and a capital says what follows.
fn flang(symbol: &str) -> Option<Vec<&str>> {
    let mut rest = symbol.strip_prefix("_Q")?;
    let mut scopes = Vec::new();
    loop {
        let (tag, tail) = rest.split_at_checked(1)?;
        let (name, next) = tail.split_at(tail.find(|c: char| c.is_ascii_uppercase()).unwrap_or(tail.len()));
        match tag {
            "P" if next.is_empty() => return Some([scopes, vec![name]].concat()),
            "M" | "F" if !name.is_empty() => scopes.push(name),
            "S" | "F" => {}
            _ => return None,
        }
        rest = next;
    }
}

/// `module_mp_host_IP_name_`, with `_MP_` under `-standard-semantics`.
fn intel(name: &str) -> Option<Vec<&str>> {
    match name.split_once("_MP_").or_else(|| name.split_once("_mp_")) {
        Some((module, rest)) => Some([without_submodule(module)].into_iter().chain(rest.split("_IP_")).collect()),
        None => name.contains("_IP_").then(|| name.split("_IP_").collect()),
    }
}

/// `name$module_`
fn cray(name: &str) -> Option<Vec<&str>> {
    name.contains('$').then(|| name.rsplit('$').collect())
}

/// `module_name_`
fn nvfortran<'s>(name: &'s str, modules: &HashSet<&str>) -> Option<Vec<&'s str>> {
    let (joint, _) = name.rmatch_indices('_').find(|&(joint, _)| modules.contains(&name[..joint]))?;
    Some(vec![&name[..joint], &name[joint + 1..]])
}

/// `name_`. Capitals or a second underscore, as in `MAIN__`, show that it is something else.
fn external(name: &str) -> Option<Vec<&str>> {
    (!name.ends_with('_') && !name.contains(|c: char| c.is_ascii_uppercase())).then(|| vec![name])
}

fn without_submodule(module: &str) -> &str {
    module.split_once('.').map_or(module, |(parent, _)| parent)
}

/// nvfortran emits an empty function `module_` for each module. Its run-time library gives it away.
pub(super) fn nvfortran_modules<'a>(symbols: impl Iterator<Item = (&'a str, u64)> + Clone) -> HashSet<&'a str> {
    const EMPTY_FUNCTION_BYTES: u64 = 8;
    if !symbols.clone().any(|(name, _)| name.starts_with("pgf90") || name.starts_with("pghpf_")) {
        return HashSet::new();
    }
    symbols
        .filter(|(_, size)| (1..=EMPTY_FUNCTION_BYTES).contains(size))
        .filter_map(|(name, _)| name.strip_suffix('_'))
        .collect()
}
