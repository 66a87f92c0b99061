//! Finds what made a rank late.
//!
//! Since the two ranks last met, the late one has spent more time on some things than the one that waited. Those
//! share the blame. Where one of them is a wait of its own, that share passes on to the rank that it waited for.

use super::ledger::{Case, Ledger, Place, Wait};
use crate::replay::{ActivityId, Lane, Span, Time, clipped, length, partition_near_end};

/// A chain of waits is followed no further than this, nor for less than this share of the first wait.
const LONGEST_CHAIN: usize = 4096;
const LEAST_SHARE: f64 = 0.01;

/// Waiting at a place, and the rank and activity to blame for it.
pub type Charge = ((Place, Lane, usize), f64);

pub struct Inquiry<'a> {
    ledgers: &'a [Ledger],
    is_mpi: &'a [bool],
    /// By activity: the late rank's time less the waiting rank's. All 0 between comparisons.
    excess: Vec<Time>,
    touched: Vec<usize>,
    pub charges: Vec<Charge>,
}

impl<'a> Inquiry<'a> {
    pub fn new(ledgers: &'a [Ledger], is_mpi: &'a [bool]) -> Self {
        Self { ledgers, is_mpi, excess: vec![0; is_mpi.len()], touched: Vec::new(), charges: Vec::new() }
    }

    pub fn investigate(&mut self, mut waiter: Lane, case: &Case) {
        let (mut wait, mut weight) = (case.wait, case.weight as f64);
        for link in 1.. {
            let may_pass_on = link < LONGEST_CHAIN && weight > LEAST_SHARE * case.weight as f64;
            let Some((earlier, rest)) = self.charge(case.place, waiter, wait, weight, may_pass_on) else { break };
            (waiter, wait, weight) = (wait.awaited, earlier, rest);
        }
    }

    /// Gives the wait of the late rank that is to blame for the rest of the weight.
    fn charge(
        &mut self,
        place: Place,
        waiter: Lane,
        wait: Wait,
        weight: f64,
        may_pass_on: bool,
    ) -> Option<(Wait, f64)> {
        let (early, late) = (&self.ledgers[waiter as usize], &self.ledgers[wait.awaited as usize]);
        let since = last_release(late, waiter, wait.since..wait.start).unwrap_or(wait.since);
        let (early_span, late_span) = (since..wait.start, since..wait.end);
        for (ledger, span, sign) in [(late, &late_span, 1), (early, &early_span, -1)] {
            ledger.history.visit(span.clone(), |activity, piece| {
                if sign > 0 && self.excess[activity.index()] == 0 || sign < 0 {
                    self.touched.push(activity.index());
                }
                self.excess[activity.index()] += sign * length(piece);
            });
        }
        // Sender and receiver call different functions, so MPI is compared as a whole, and named by its largest part.
        let (mut shares, mut mpi, mut largest_mpi) = (Vec::new(), 0, (0, ActivityId::OUTSIDE.index()));
        for activity in self.touched.drain(..) {
            let excess = std::mem::take(&mut self.excess[activity]);
            if self.is_mpi[activity] {
                mpi += excess;
                largest_mpi = largest_mpi.max((excess, activity));
            } else if excess > 0 {
                shares.push((activity, excess));
            }
        }
        let ((late_waiting, longest), (early_waiting, _)) = (waiting(late, &late_span), waiting(early, &early_span));
        let more_waiting = late_waiting - early_waiting;
        let longest = longest.filter(|longest| may_pass_on && more_waiting > 0 && longest.end < wait.end);
        let inherited = if longest.is_some() { more_waiting } else { 0 };
        let transfer = mpi - if longest.is_some() || more_waiting < 0 { more_waiting } else { 0 };
        shares.extend((transfer > 0).then_some((largest_mpi.1, transfer)));
        shares.extend((shares.is_empty() && inherited == 0).then_some((ActivityId::OUTSIDE.index(), 1)));
        let rate = weight / (inherited + shares.iter().map(|&(_, time)| time).sum::<Time>()) as f64;
        self.charges
            .extend(shares.iter().map(|&(activity, time)| ((place, wait.awaited, activity), rate * time as f64)));
        longest.map(|longest| (longest, rate * inherited as f64))
    }
}

/// When a rank's last wait for another ended. That is a meeting too, though the other went on without noticing it.
fn last_release(ledger: &Ledger, awaited: Lane, span: Span) -> Option<Time> {
    let waits = ledger.waits[..partition_near_end(&ledger.waits, |wait| wait.end <= span.end)].iter().rev();
    waits.take_while(|wait| wait.end > span.start).find(|wait| wait.awaited == awaited).map(|wait| wait.end)
}

/// How long a rank waited within a span, and the wait with the most of that.
fn waiting(ledger: &Ledger, span: &Span) -> (Time, Option<Wait>) {
    let waits = &ledger.waits[partition_near_end(&ledger.waits, |wait| wait.end <= span.start)..];
    let waits = || waits.iter().take_while(|wait| wait.start < span.end);
    let inside = |wait: &&Wait| length(clipped(wait.start..wait.end, span));
    (waits().map(|wait| inside(&wait)).sum(), waits().max_by_key(inside).copied())
}
