//! Runs a command in our place: it gets our signals, and we end as it does.

use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};

use super::command_line::find_program;
use super::witness::Witness;

/// What users and schedulers send to a job.
const HANDED_ON: [i32; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// Rust ignores SIGPIPE before `main`, and gives every child the default, whatever we were started with.
static CAME_WITH_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_sigpipe;

extern "C" fn note_sigpipe() {
    CAME_WITH_SIGPIPE_IGNORED.store(is_ignored(libc::SIGPIPE), Ordering::Relaxed);
}

fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: it only asks, and zeros are a valid action.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(find_program(&words[0]).map_or_else(|| words[0].clone(), OsString::from));
    command.arg0(&words[0]).args(&words[1..]);
    if CAME_WITH_SIGPIPE_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: the closure makes one system call, which is safe after a fork.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
    command
}

/// Says why a command did not start, and gives the status that a shell would.
pub fn failed_to_start(words: &[OsString], error: &io::Error) -> ExitCode {
    eprintln!("mpinvtx: cannot run {}: {error}", words[0].display());
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

/// Becomes the command. It returns only if that fails.
pub fn replace_with(words: &[OsString]) -> ExitCode {
    failed_to_start(words, &command(words).exec())
}

fn change_mask(how: i32, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut before = MaybeUninit::zeroed();
    // SAFETY: both pointers are to sets, and a set of zeros is valid.
    unsafe {
        libc::sigprocmask(how, signals, before.as_mut_ptr());
        before.assume_init()
    }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

fn restore_default(signal: i32) {
    // SAFETY: no handler of ours is involved.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Runs the command to its end. It gets `orphan_signal` if we are killed first.
pub fn supervise(words: &[OsString], orphan_signal: i32) -> io::Result<ExitStatus> {
    let awaited = set_of(HANDED_ON.into_iter().chain([libc::SIGCHLD]));
    restore_default(libc::SIGCHLD);
    let mask = change_mask(libc::SIG_BLOCK, &awaited);
    let mut command = command(words);
    // SAFETY: the closure makes only system calls, which are safe after a fork.
    unsafe {
        command.pre_exec(move || {
            change_mask(libc::SIG_SETMASK, &mask);
            libc::prctl(libc::PR_SET_PDEATHSIG, orphan_signal as libc::c_ulong);
            Ok(())
        })
    };
    let mut child = command.spawn()?;
    let mut witness = Witness::new();
    loop {
        if let Some(status) = child.try_wait()? {
            // A signal that was meant for the job must not cost the report, but a later one may end it.
            let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the set and the time are valid, and the information may be null.
            while unsafe { libc::sigtimedwait(&awaited, std::ptr::null_mut(), &now) } > 0 {}
            change_mask(libc::SIG_SETMASK, &mask);
            return Ok(status);
        }
        // SAFETY: the set is valid, and the child has not been reaped, so the id is still its own.
        unsafe {
            let (signal, id) = (libc::sigwaitinfo(&awaited, std::ptr::null_mut()), child.id() as i32);
            if HANDED_ON.contains(&signal) && !(witness.has_had(signal) && libc::getpgid(id) == libc::getpgrp()) {
                libc::kill(id, signal);
            }
        }
    }
}

/// Dies of the same signal, or gives the same code.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    restore_default(signal);
    // SAFETY: the pointer is to a valid limit. Our core would overwrite the program's.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

/// Has `clean_up` run before a signal ends us. No other thread may have started yet.
pub fn before_dying(clean_up: impl FnOnce() + Send + 'static) {
    let awaited = set_of(HANDED_ON.into_iter().filter(|&signal| !is_ignored(signal)));
    change_mask(libc::SIG_BLOCK, &awaited);
    // A write past the limit on file sizes then fails like any other.
    change_mask(libc::SIG_BLOCK, &set_of([libc::SIGXFSZ]));
    std::thread::spawn(move || {
        let mut signal = 0;
        // SAFETY: both pointers are valid.
        unsafe { libc::sigwait(&awaited, &mut signal) };
        clean_up();
        change_mask(libc::SIG_UNBLOCK, &awaited);
        end_like(ExitStatus::from_raw(signal));
    });
}
