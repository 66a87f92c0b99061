//! The energy of the host: Cray's pm_counters, and the zones of the kernel's powercap framework.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use mpinvtx_format::counters::{ENERGY, POWER};

use super::gauge::{Gauge, Limit, entries, number_in};

/// The error says why there are none.
pub fn find(root: &Path) -> Result<Vec<Gauge>, &'static str> {
    let mut gauges = cray(&root.join("cray/pm_counters"));
    let mut obstacle = "no powercap or pm_counters in sysfs";
    let (folder, mut zones) = (root.join("class/powercap"), BTreeSet::new());
    let mut found = entries(&folder);
    // A package can be there a second time, as `intel-rapl-mmio:0`.
    found.sort_by_key(|(id, _)| id.contains("mmio"));
    for (id, path) in found {
        let file = path.join("energy_uj");
        match number_in(&file).and_then(|_| number_in(&path.join("max_energy_range_uj"))) {
            Ok(range) => {
                let zone = zone_name(&folder, &id);
                if zones.insert(zone.clone()) {
                    let total = Gauge::total(&ENERGY.join(&zone), file, 1e-6, Limit::WrapsAt(range));
                    gauges.push(total.with_rate(&POWER.join(&zone)));
                }
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => obstacle = "only root may read powercap",
            Err(_) => {}
        }
    }
    if gauges.is_empty() { Err(obstacle) } else { Ok(gauges) }
}

/// `intel-rapl:0:1` is a part of `intel-rapl:0`, and has a name such as `package-0/dram`.
fn zone_name(folder: &Path, id: &str) -> String {
    let name = std::fs::read_to_string(folder.join(id).join("name")).map_or(id.into(), |name| name.trim().to_owned());
    match id.rsplit_once(':').filter(|(parent, _)| parent.contains(':')) {
        Some((parent, _)) => format!("{}/{name}", zone_name(folder, parent)),
        None => name,
    }
}

/// `energy` and `power` are the whole node's, and `cpu_energy` or `accel0_power` those of a part.
fn cray(folder: &Path) -> Vec<Gauge> {
    let gauge = |(file, path): (String, _)| {
        let (zone, what) = file.rsplit_once('_').unwrap_or(("node", &file));
        match what {
            "energy" => Some(Gauge::total(&ENERGY.join(zone), path, 1.0, Limit::None)),
            "power" => Some(Gauge::level(&POWER.join(zone), path)),
            _ => None,
        }
    };
    entries(folder).into_iter().filter(|(_, path)| number_in(path).is_ok()).filter_map(gauge).collect()
}
