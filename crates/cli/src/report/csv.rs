//! Any list of the JSON as a CSV table, with the same names and numbers.

use std::io::Write;

use anyhow::bail;
use mpinvtx_settings::did_you_mean;
use serde::Serialize;
use serde_json::{Map, Value};

pub fn write(model: &impl Serialize, list: &str, out: &mut dyn Write) -> anyhow::Result<()> {
    let model = serde_json::to_value(model)?;
    let mut lists = Vec::new();
    find_lists(&model, &mut lists);
    let Some((_, items)) = lists.iter().find(|(name, _)| *name == list) else {
        let names: Vec<&str> = lists.iter().map(|(name, _)| *name).collect();
        bail!(
            "there is no table {list:?}{}; this run has {}",
            did_you_mean(list, names.iter().copied(), ""),
            names.join(", ")
        );
    };
    let rows: Vec<&Map<_, _>> = items.iter().filter_map(Value::as_object).collect();
    if let Some(first) = rows.first() {
        writeln!(out, "{}", first.keys().map(String::as_str).collect::<Vec<_>>().join(","))?;
    }
    for row in rows {
        writeln!(out, "{}", row.values().map(field).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

fn find_lists<'a>(value: &'a Value, lists: &mut Vec<(&'a str, &'a [Value])>) {
    for (name, value) in value.as_object().into_iter().flatten() {
        match value {
            Value::Array(items) if items.iter().all(Value::is_object) => lists.push((name, items)),
            _ => find_lists(value, lists),
        }
    }
}

fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => quoted(text),
        Value::Array(_) | Value::Object(_) => quoted(&value.to_string()),
        _ => value.to_string(),
    }
}

/// A spreadsheet would run a name such as `=A1` as a formula, quoted or not, but for the apostrophe.
fn quoted(text: &str) -> String {
    let text = crate::printable::printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
