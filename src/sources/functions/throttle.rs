//! Stops timing a function that is tiny and very frequent, and only counts its calls.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use mpinvtx_settings::variables::THROTTLE;

use super::calls::Hook;
use crate::event::{self, Name, Thread, Ticks, roughly, with_thread};
use crate::sinks::Sink;

/// A function is judged after each so many calls on one thread.
static WINDOW: AtomicU64 = AtomicU64::new(100_000);
const TINY_MICROSECONDS: u64 = 2;
const FREQUENT_MICROSECONDS: u64 = 10;

pub const COUNTER_BITS: u32 = 6;

/// On a cache line of its own.
#[repr(align(64))]
pub struct Counter(AtomicU64);
pub type Counters = [Counter; 1 << COUNTER_BITS];

struct Counted {
    name: &'static Name,
    counters: &'static Counters,
    /// The calls that the sinks have been told of.
    reported: u64,
}

impl Counted {
    fn calls(&self) -> u64 {
        self.counters.iter().map(|counter| counter.0.load(Relaxed)).sum()
    }
}

static COUNTED: Mutex<Vec<Counted>> = Mutex::new(Vec::new());

/// One thread's calls of one function, in the current window.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    calls: u64,
    inside: Ticks,
    since: Ticks,
}

pub fn read_setting() -> Result<(), String> {
    let Some(text) = THROTTLE.text() else { return Ok(()) };
    let calls = text.parse().map_err(|_| THROTTLE.problem(format_args!("{text:?} is not a number of calls")))?;
    // A window needs a first call and a last one.
    WINDOW.store(if calls == 1 { 2 } else { calls }, Relaxed);
    Ok(())
}

#[inline(always)]
pub fn called(thread: &mut Thread, hook: &'static Hook, time: Ticks) {
    match thread.function_rates.get_mut(hook.name.id as usize) {
        Some(rate) if rate.since != 0 && rate.calls + 1 != WINDOW.load(Relaxed) => rate.calls += 1,
        _ => next_window(thread, hook, time),
    }
}

#[inline(always)]
pub fn took(thread: &mut Thread, name: &Name, ticks: Ticks) {
    if let Some(rate) = thread.function_rates.get_mut(name.id as usize) {
        rate.inside = rate.inside.saturating_add(ticks);
    }
}

#[cold]
fn next_window(thread: &mut Thread, hook: &'static Hook, time: Ticks) {
    let index = hook.name.id as usize;
    if thread.function_rates.len() <= index {
        thread.function_rates.resize(index + 1, Rate::default());
    }
    let rate = std::mem::replace(&mut thread.function_rates[index], Rate { calls: 1, inside: 0, since: time });
    let under =
        |ticks: Ticks, microseconds| ticks.checked_div(rate.calls).is_some_and(|mean| mean < roughly(microseconds));
    if under(rate.inside, TINY_MICROSECONDS) && under(time.saturating_sub(rate.since), FREQUENT_MICROSECONDS) {
        start_counting(thread, hook);
    }
}

/// For a call that can have no range: it is nested too deep, or there are too many call sites.
#[cold]
pub fn count_from_this_call(thread: &mut Thread, hook: &'static Hook) {
    start_counting(thread, hook)[0].0.fetch_add(1, Relaxed);
}

fn start_counting(thread: &mut Thread, hook: &'static Hook) -> &'static Counters {
    let mut counted = COUNTED.lock().unwrap_or_else(PoisonError::into_inner);
    let index = counted.iter().position(|counted| std::ptr::eq(counted.name, hook.name)).unwrap_or_else(|| {
        let counters = Box::leak(Box::new([const { Counter(AtomicU64::new(0)) }; 1 << COUNTER_BITS]));
        counted.push(Counted { name: hook.name, counters, reported: 0 });
        // So that even a job which is killed shows that its figures for the function end here.
        let time = event::now();
        thread.sinks_at(time).untimed(hook.name, 0, time);
        counted.len() - 1
    });
    hook.counters.store(std::ptr::from_ref(counted[index].counters).cast_mut(), Release);
    counted[index].counters
}

/// Gives each function's calls that were only counted so far. Any thread may ask.
pub fn counts(mut take: impl FnMut(&'static Name, u64)) {
    COUNTED.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|it| take(it.name, it.calls()));
}

/// Hands the counts that have grown to the sinks.
pub fn report() {
    if COUNTED.lock().is_ok_and(|counted| counted.is_empty()) {
        return;
    }
    with_thread(|thread| {
        for counted in COUNTED.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            let calls = counted.calls();
            if calls > counted.reported {
                counted.reported = calls;
                let time = event::now();
                thread.sinks_at(time).untimed(counted.name, calls, time);
            }
        }
    });
}

/// A sentence about what [`report`] has handed on.
pub fn notice() -> Option<String> {
    let mut counted = COUNTED.lock().unwrap_or_else(PoisonError::into_inner);
    counted.sort_by_key(|counted| std::cmp::Reverse(counted.reported));
    let names =
        counted.iter().map(|counted| format!("{} ({} calls)", counted.name.text.to_string_lossy(), counted.reported));
    let names = super::notices::first_few(names)?;
    Some(format!(
        "tiny and frequent (see {}) or nested too deep, so only counted after a while: {names}",
        THROTTLE.name
    ))
}
