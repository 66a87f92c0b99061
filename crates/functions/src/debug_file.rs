//! Finds the separate debug file of a stripped binary, where gdb would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mpinvtx_settings::variables::DEBUG_DIR;
use object::Object;

use crate::binary::MappedElf;

const SYSTEM_DIR: &str = "/usr/lib/debug";

/// The places that the user's environment names.
pub fn debug_dirs() -> Vec<PathBuf> {
    DEBUG_DIR.raw().map(|paths| std::env::split_paths(&paths).collect()).unwrap_or_default()
}

/// An entry of `debug_dirs` may also be the file itself, or a copy of the binary from before it was stripped.
pub(crate) fn find(binary: &MappedElf, path: &Path, debug_dirs: &[PathBuf]) -> Option<MappedElf> {
    let elf = binary.elf()?;
    let build_id = elf.build_id().ok().flatten().filter(|id| !id.is_empty());
    let link = elf.gnu_debuglink().ok().flatten();
    let (folder, own_name) = (path.parent()?, Path::new(path.file_name()?));

    let mut names = vec![format!("{}.debug", own_name.display()).into(), own_name.to_owned()];
    names.extend(link.map(|(name, _)| PathBuf::from(OsStr::from_bytes(name))));
    names.extend(build_id.map(|id| format!(".build-id/{}/{}.debug", hex(&id[..1]), hex(&id[1..])).into()));
    let usual = [folder.to_owned(), folder.join(".debug"), SYSTEM_DIR.into(), mirrored_in_system_dir(folder)];
    let in_folders = debug_dirs.iter().chain(&usual).flat_map(|dir| names.iter().map(|name| dir.join(name)));

    // The symbols of another build would put patches in the middle of instructions.
    let same_build = |candidate: &MappedElf| match (build_id, link) {
        (Some(id), _) => candidate.elf().is_some_and(|elf| elf.build_id() == Ok(Some(id))),
        (None, Some((_, checksum))) => crc32fast::hash(candidate.bytes()) == checksum,
        (None, None) => false,
    };
    let candidates = debug_dirs.iter().cloned().chain(in_folders).filter(|candidate| candidate != path);
    candidates.filter_map(|path| MappedElf::open(&path).ok()).find(|file| file.has_symbol_table() && same_build(file))
}

fn mirrored_in_system_dir(folder: &Path) -> PathBuf {
    Path::new(SYSTEM_DIR).join(folder.strip_prefix("/").unwrap_or(folder))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
