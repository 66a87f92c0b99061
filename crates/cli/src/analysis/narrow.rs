//! Makes a profile of a part of the trace, so that every table of the report can be had for that part.

use anyhow::Context;
use mpinvtx_format::Event;
use mpinvtx_format::read::Job;
use rayon::prelude::*;

use crate::excerpt::Excerpt;
use crate::replay::{Clocks, Scope, clipped};

pub fn narrow(job: &mut Job, scope: &Scope, clocks: &Clocks) -> anyhow::Result<()> {
    let selects = scope.selector();
    job.processes.par_iter_mut().zip(&clocks.timebases).zip(&clocks.windows).try_for_each(
        |((process, timebase), own)| {
            let window = clipped(own.clone(), &scope.window.span());
            let mut ticks = timebase.ticks(window.start)..timebase.ticks(window.end);
            let opens_scope: Vec<bool> = process.sites.iter().map(|site| selects(process.name(site.name))).collect();
            let mut ticks_inside = 0;
            let profile = process.profile_of(|thread, take| {
                let excerpt = Excerpt::new(process.events(thread), ticks.clone(), process.last_ticks());
                if scope.region.is_none() {
                    return excerpt.for_each(take);
                }
                let inside = inside_regions(excerpt, &opens_scope, take);
                ticks_inside += if thread == process.main_thread() { inside } else { 0 };
            });
            if scope.region.is_some() {
                // All ranks' windows start together, so that the run is as long as the most that one spends inside.
                ticks = timebase.ticks(0)..timebase.ticks(0) + ticks_inside;
            }
            process.narrow(profile.context("out of memory")?, ticks);
            Ok(())
        },
    )
}

/// Passes on the chosen ranges with all that is in them, and gives their length.
fn inside_regions(events: impl Iterator<Item = Event>, opens_scope: &[bool], take: &mut dyn FnMut(Event)) -> u64 {
    let (mut depth, mut inside) = (0, 0);
    for event in events {
        if let Event::Enter { site, .. } = event
            && (depth > 0 || opens_scope.get(site.0 as usize) == Some(&true))
        {
            depth += 1;
        }
        if depth > 0 {
            take(event);
            if let Event::Leave { start, ticks, .. } = event {
                depth -= 1;
                inside += if depth == 0 { ticks.saturating_sub(start) } else { 0 };
            }
        }
    }
    inside
}
