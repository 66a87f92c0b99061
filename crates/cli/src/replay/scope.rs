//! The part of a run that the user asks about.

use anyhow::{bail, ensure};
use mpinvtx_format::read::Job;
use mpinvtx_format::{Kind, Name};
use mpinvtx_settings::{Glob, did_you_mean};

use super::{NEVER, Span, Time, seconds};

#[derive(clap::Args, Clone, Default)]
pub struct Window {
    /// Only from this time on, counted from the first return of init: 90, 1.5s, 200ms, 3m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub from: Option<Time>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub to: Option<Time>,
}

impl Window {
    pub fn is_whole(&self) -> bool {
        self.from.is_none() && self.to.is_none()
    }

    pub fn span(&self) -> Span {
        self.from.unwrap_or(-NEVER)..self.to.unwrap_or(NEVER)
    }

    pub fn check(&self, run_end: Time) -> anyhow::Result<()> {
        let span = self.span();
        ensure!(self.to.is_none() || span.start.max(0) < span.end, "--to must lie after --from, and after 0");
        ensure!(span.start < run_end, "--from lies past the end of the run, which took {:.6} s", seconds(run_end));
        Ok(())
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct Scope {
    #[command(flatten)]
    pub window: Window,
    /// Only what happens inside the regions or traced functions that have this name or match this glob
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
}

impl Scope {
    pub fn is_whole(&self) -> bool {
        self.window.is_whole() && self.region.is_none()
    }

    /// Tells the names whose ranges open the scope. With no region, none is needed.
    pub fn selector(&self) -> impl Fn(&Name) -> bool + Sync {
        let wanted = self.region.as_deref().map(|region| (region, Glob::new(region.trim())));
        move |name| {
            is_region(name)
                && wanted.as_ref().is_some_and(|(text, glob)| name.text == *text || glob.matches(&name.text))
        }
    }

    pub fn check_region(&self, job: &Job) -> anyhow::Result<()> {
        let names = || job.processes.iter().flat_map(|process| &process.names).filter(|name| is_region(name));
        match &self.region {
            Some(_) if names().next().is_none() => bail!("--region: this run has no regions or traced functions"),
            Some(region) if !names().any(self.selector()) => {
                let hint = did_you_mean(region, names().map(|name| name.text.as_str()), "");
                bail!("--region: this run has no region {region:?}{hint}")
            }
            _ => Ok(()),
        }
    }

    /// Such as `from 1 s to 2.5 s, inside "solve"`.
    pub fn describe(&self) -> Option<String> {
        let ends = [("from", self.window.from), ("up to", self.window.to)];
        let ends = ends.into_iter().filter_map(|(word, time)| Some(format!("{word} {} s", seconds(time?))));
        let parts: Vec<_> = ends.chain(self.region.as_ref().map(|region| format!("inside {region:?}"))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn is_region(name: &Name) -> bool {
    matches!(name.kind, Kind::Region | Kind::Function | Kind::OpenMp)
}

fn parse_time(text: &str) -> Result<Time, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let scale = match text.trim()[number.len()..].to_lowercase().as_str() {
        "ns" => Some(1.0),
        "us" | "µs" | "μs" => Some(1e3),
        "ms" => Some(1e6),
        "" | "s" | "sec" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    };
    let time = scale.zip(number.trim().parse::<f64>().ok()).map(|(scale, number)| (scale * number).round());
    let time = time.filter(|time| (0.0..NEVER as f64).contains(time));
    time.map(|time| time as Time).ok_or_else(|| "write a time such as 90, 1.5s, 200ms, 3m or 2h".into())
}

#[cfg(test)]
mod tests {
    use super::parse_time;

    #[test]
    fn times_read_as_people_type_them() {
        let times = ["90", "1.5s", " 200 ms ", "3min", "2H", "7µs", "1e-3"].map(|text| parse_time(text).unwrap());
        assert_eq!(times.map(|time| time as f64), [90e9, 1.5e9, 200e6, 180e9, 7200e9, 7e3, 1e6]);
        for text in ["", "s", "-1", "1,5", "nan", "inf", "3 days", "1e30"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
