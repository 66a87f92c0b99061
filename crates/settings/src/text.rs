//! Lists and text files as people type and save them.

use std::io::Read;
use std::path::Path;

const MAX_FILE_MIB: u64 = 16;

/// The items of a list, which commas, semicolons or any blanks separate. Quotes are dropped.
pub fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| is_blank(c) || matches!(c, ',' | ';' | '"' | '\'' | '‘' | '’' | '“' | '”'))
        .filter(|item| !item.is_empty())
}

/// White space, and the invisible characters that editors and web pages leave behind.
pub(crate) fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

/// Reads a small file that the user named, with `\n` for every kind of line end.
pub fn read_text_file(path: &Path) -> Result<String, String> {
    let failed = |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
    // Opening a pipe could block the program for ever.
    if !path.metadata().map_err(|error| failed(&error))?.is_file() {
        return Err(failed(&"it is not a regular file"));
    }
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| failed(&error))?;
    if bytes.len() as u64 > limit {
        return Err(failed(&format_args!("it is larger than {MAX_FILE_MIB} MiB")));
    }
    if bytes.contains(&0) {
        return Err(failed(&"it is UTF-16 or binary; save it as UTF-8"));
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_split_as_typed() {
        let items: Vec<_> = list_items("\u{feff}\"Send, Recv\";m::f\u{a0}wait*,,\r\n").collect();
        assert_eq!(items, ["Send", "Recv", "m::f", "wait*"]);
    }

    #[test]
    fn unreadable_files_name_the_cause() {
        let cause = |path: &str| read_text_file(Path::new(path)).unwrap_err();
        assert!(cause("/no/such/file").contains("No such file"));
        assert!(cause("/").contains("not a regular file"));
        assert!(cause("/proc/self/cmdline").contains("UTF-16 or binary"));
    }
}
