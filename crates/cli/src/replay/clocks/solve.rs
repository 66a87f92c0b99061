//! Finds an offset and a drift for each clock from bounds on their differences. Times are nanoseconds.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::replay::Time;

/// No working clock is off by more than this share.
const MOST_DRIFT: f64 = 0.01;

/// Points of a time, and of how much more the receiver's clock must then be corrected than the sender's.
/// Only their upper hull bounds a straight line, so the rest are dropped from time to time.
#[derive(Default)]
struct Hull {
    points: Vec<(f64, f64)>,
    tidy_length: usize,
}

impl Hull {
    fn tidy(&mut self) {
        let mut points = std::mem::take(&mut self.points);
        points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        for point in points {
            while let [.., a, b] = self.points[..]
                && (b.0 - a.0) * (point.1 - a.1) >= (b.1 - a.1) * (point.0 - a.0)
            {
                self.points.pop();
            }
            self.points.push(point);
        }
        self.tidy_length = self.points.len();
    }

    /// The least difference of offsets, given the difference of drifts.
    fn gap(&self, drift: f64) -> f64 {
        self.points.iter().map(|(time, gap)| gap - drift * time).fold(f64::MIN, f64::max)
    }

    fn times(&self) -> (f64, f64) {
        (self.points[0].0, self.points[self.points.len() - 1].0)
    }
}

/// By the clocks of sender and receiver.
#[derive(Default)]
pub struct Bounds(FxHashMap<(u32, u32), Hull>);

impl Bounds {
    #[inline]
    pub fn add(&mut self, from: u32, to: u32, sent: Time, received: Time) {
        let hull = self.0.entry((from, to)).or_default();
        hull.points.push((sent as f64, (sent - received) as f64));
        if hull.points.len() >= 2 * hull.tidy_length + 32 {
            hull.tidy();
        }
    }
}

pub struct Line {
    pub offset: f64,
    pub drift: f64,
    pub uncertainty: f64,
}

pub struct Solution {
    pub lines: Vec<Line>,
    /// By how much the bounds had to be loosened, as no straight lines meet them all.
    pub slack: f64,
}

/// Sender's clock, receiver's clock, and the least by which the second's offset exceeds the first's.
type Edge = (usize, usize, f64);

/// Clock 0 stays as it is. The others stay as near to their `preferred` offsets as they can, with no drift if they can.
pub fn solve(mut bounds: Bounds, preferred: &[f64]) -> Solution {
    bounds.0.values_mut().for_each(Hull::tidy);
    let count = preferred.len();
    let edges = |drifts: &[f64]| -> Vec<Edge> {
        let edge = |(&(from, to), hull): (&(u32, u32), &Hull)| {
            let (from, to) = (from as usize, to as usize);
            // The receiver's drift acts at the time of arrival.
            let gap = |&(time, gap): &(f64, f64)| gap + drifts[from] * time - drifts[to] * (time - gap);
            (from, to, hull.points.iter().map(gap).fold(f64::MIN, f64::max))
        };
        bounds.0.iter().map(edge).collect()
    };
    let mut drifts = vec![0.0; count];
    let mut slack = least_slack(&edges(&drifts), count);
    if slack > 0.0 {
        let estimated = estimate_drifts(&bounds, count);
        let slack_with_drift = least_slack(&edges(&estimated), count);
        if slack_with_drift < slack {
            (drifts, slack) = (estimated, slack_with_drift);
        }
    }
    let edges = edges(&drifts);
    let reversed: Vec<Edge> = edges.iter().map(|&(from, to, gap)| (to, from, gap)).collect();
    let [lowest, negated_highest] = [&edges, &reversed].map(|edges| {
        let mut offsets = vec![f64::NEG_INFINITY; count];
        offsets[0] = 0.0;
        raise(&mut offsets, edges, slack);
        offsets
    });
    let limits = || lowest.iter().zip(&negated_highest).map(|(&lowest, &negated)| (lowest, -negated));
    let mut offsets: Vec<f64> = preferred.iter().zip(limits()).map(|(it, (low, high))| it.max(low).min(high)).collect();
    raise(&mut offsets, &edges, slack);
    let line = |((offset, drift), (low, high)): ((f64, f64), (f64, f64))| Line {
        offset,
        drift,
        uncertainty: (high - low).max(slack),
    };
    Solution { lines: offsets.into_iter().zip(drifts).zip(limits()).map(line).collect(), slack }
}

/// Raises offsets until all bounds hold, as Bellman and Ford do. False where the bounds contradict each other.
fn raise(offsets: &mut [f64], edges: &[Edge], slack: f64) -> bool {
    let mut raised_by = vec![None; offsets.len()];
    for _ in 0..=offsets.len() {
        let mut last = None;
        for &(from, to, gap) in edges {
            let least = offsets[from] + gap - slack;
            if least > offsets[to] + 0.01 {
                (offsets[to], raised_by[to], last) = (least, Some(from), Some(to));
            }
        }
        if last.is_none() {
            return true;
        }
        // A chain of causes that is longer than there are clocks is a circle, which would rise for ever.
        if std::iter::successors(last, |&clock| raised_by[clock]).nth(offsets.len()).is_some() {
            break;
        }
    }
    false
}

fn least_slack(edges: &[Edge], count: usize) -> f64 {
    let holds = |slack| raise(&mut vec![0.0; count], edges, slack);
    let steps = std::iter::successors(Some(1.0), |slack| Some(slack * 1.5)).take(110);
    let steps: Vec<f64> = [0.0].into_iter().chain(steps).collect();
    if holds(0.0) { 0.0 } else { steps[steps.partition_point(|&slack| !holds(slack)).min(steps.len() - 1)] }
}

/// Follows the pairs of clocks whose traffic tells most: that which goes both ways, for the longest time.
fn estimate_drifts(bounds: &Bounds, count: usize) -> Vec<f64> {
    let mut neighbours = vec![Vec::new(); count];
    for (&(from, to), hull) in &bounds.0 {
        let (start, end) = hull.times();
        let back = bounds.0.get(&(to, from)).map(Hull::times);
        let shared = back.map_or(0.0, |(back_start, back_end)| end.min(back_end) - start.max(back_start));
        let worth = (shared.max(0.0) as u64, (end - start) as u64);
        neighbours[from as usize].push((worth, to, (from, to)));
        neighbours[to as usize].push((worth, from, (from, to)));
    }
    let mut drifts: Vec<Option<f64>> = vec![None; count];
    for root in 0..count {
        let mut reachable = BinaryHeap::new();
        if drifts[root].is_none() {
            drifts[root] = Some(0.0);
            reachable.extend(&neighbours[root]);
        }
        while let Some(&((shared, _), clock, (from, to))) = reachable.pop() {
            if drifts[clock as usize].is_none() {
                let drift = relative_drift(&bounds.0[&(from, to)], bounds.0.get(&(to, from)).filter(|_| shared > 0));
                let (known, drift) = if clock == to { (from, drift) } else { (to, -drift) };
                drifts[clock as usize] = drifts[known as usize].map(|known| known + drift);
                reachable.extend(&neighbours[clock as usize]);
            }
        }
    }
    drifts.into_iter().flatten().collect()
}

/// The drift that leaves the widest range of offsets. With one-way traffic, that which the fastest messages follow.
fn relative_drift(forth: &Hull, back: Option<&Hull>) -> f64 {
    let (start, end) = forth.times();
    if start == end {
        return 0.0;
    }
    let cost = |drift: f64| forth.gap(drift) + back.map_or(drift * (start + end) / 2.0, |back| back.gap(-drift));
    let (mut low, mut high) = (-MOST_DRIFT, MOST_DRIFT);
    for _ in 0..80 {
        let third = (high - low) / 3.0;
        if cost(low + third) < cost(high - third) { high -= third } else { low += third }
    }
    (low + high) / 2.0
}
