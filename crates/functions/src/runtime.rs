//! The libraries and functions that are never patched.

use crate::refusal::Refusal;

/// Starts of file names. Tracing itself runs on these, or they run with locks held that it would need.
const RUNTIME_FILES: &str = "ld-linux linux-vdso libc.so libc-2 libm.so libm-2 libpthread libdl. libdl- librt. librt- \
    libgcc_s libstdc++ libc++ libunwind libasan libtsan liblsan libubsan libclang_rt libjemalloc libtcmalloc \
    libtbbmalloc libmimalloc libToolsInjection libNvtxInjection libnvToolsExt libmpi. libmpi_ libmpich libmpifort \
    libmpicxx libmpinvtx libopen-pal libopen-rte libpmi mca_ libucm. libucp. libucs. libuct libfabric libpsm";

/// These act on behalf of the file that their return address lies in.
pub const CALLER_SENSITIVE: [&str; 4] = ["dlopen", "dlmopen", "dlsym", "dlvsym"];

const NOT_CALLED: &str = "_start _init _fini __libc_start_main vfork __vfork clone mcount _mcount __fentry__ \
    __tls_get_addr __restore_rt __morestack __rust_probestack setjmp _setjmp __sigsetjmp getcontext swapcontext";
const NOT_CALLED_PREFIXES: &str = "__x86_ __llvm_retpoline OUTLINED_FUNCTION _Unwind_ uw_ unw_ __unw_ _dl_";

/// Whether a file's own code and import slots are left alone. Calls into it can still be traced.
pub fn is_runtime(file_name: &str) -> bool {
    RUNTIME_FILES.split(' ').any(|start| file_name.starts_with(start))
}

/// Why calls to this symbol must not get a range, whichever way they are caught.
pub fn refuse_import(symbol: &str) -> Option<Refusal> {
    let unprofiled = symbol.strip_prefix(['P', 'p']).unwrap_or(symbol);
    if unprofiled.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("mpi_")) {
        Some(Refusal::Mpi)
    } else if symbol.starts_with("mpinvtx_") {
        Some(Refusal::Runtime)
    } else {
        let special = NOT_CALLED.split(' ').chain(CALLER_SENSITIVE).any(|name| name == symbol)
            || NOT_CALLED_PREFIXES.split(' ').any(|start| symbol.starts_with(start));
        special.then_some(Refusal::NotCalled)
    }
}

/// Why the code of this symbol must not be patched, whatever it looks like.
pub(crate) fn refuse_entry(symbol: &str) -> Option<Refusal> {
    match refuse_import(symbol) {
        // A program's own `mpi_setup` is an ordinary function, and MPI's files are never patched.
        Some(Refusal::Mpi) => None,
        refusal => refusal,
    }
}
