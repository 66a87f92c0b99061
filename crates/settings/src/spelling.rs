//! Guesses at what the user meant to type.

/// Up to `limit` of the `known` names that are close to `typed`, closest first. Case is ignored.
pub fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>, limit: usize) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let reach = (typed.len() / 3).clamp(1, 4);
    let mut near: Vec<(usize, &str)> = known
        .filter(|name| name.len().abs_diff(typed.len()) <= reach)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= reach)
        .collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().take(limit).map(|(_, name)| name).collect()
}

/// " (did you mean PREFIXname?)", or nothing when no name is close.
pub fn did_you_mean<'a>(typed: &str, known: impl Iterator<Item = &'a str>, prefix: &str) -> String {
    nearest(typed, known, 1).first().map(|name| format!(" (did you mean {prefix}{name}?)")).unwrap_or_default()
}
