//! The counters of network interfaces and InfiniBand ports. They hold the traffic of the whole host.

use std::path::Path;

use mpinvtx_format::counters::{INFINIBAND, NETWORK};

use super::Choice;
use super::gauge::{Gauge, Limit, entries, number_in};

const USUAL: [&str; 6] = ["rx_bytes", "tx_bytes", "rx_packets", "tx_packets", "rx_errors", "tx_errors"];
/// The files of a port that have those meanings. Data is counted in words of four bytes.
const OF_PORT: [(&str, f64); 6] = [
    ("port_rcv_data", 4.0),
    ("port_xmit_data", 4.0),
    ("port_rcv_packets", 1.0),
    ("port_xmit_packets", 1.0),
    ("port_rcv_errors", 1.0),
    ("port_xmit_discards", 1.0),
];

pub fn find(root: &Path, choice: &mut Choice) -> Vec<Gauge> {
    let mut gauges = Vec::new();
    let mut offer = |name: String, path: &Path, is_usual, unit, limit| {
        if number_in(path).is_ok() && choice.takes(&name, is_usual) {
            gauges.push(Gauge::total(&name, path.into(), unit, limit));
        }
    };
    for (device, folder) in entries(&root.join("class/infiniband")) {
        for (port, folder) in entries(&folder.join("ports")) {
            let is_up = says(&folder.join("state"), "ACTIVE");
            for (file, path) in entries(&folder.join("counters")) {
                let usual = OF_PORT.iter().zip(USUAL).find(|((known, _), _)| *known == file);
                let (what, unit) = usual.map_or((&*file, 1.0), |(&(_, unit), what)| (what, unit));
                offer(
                    format!("{INFINIBAND}{device}:{port}.{what}"),
                    &path,
                    is_up && usual.is_some(),
                    unit,
                    Limit::Sticks,
                );
            }
            // `lifespan` is a setting.
            for (file, path) in entries(&folder.join("hw_counters")).into_iter().filter(|(it, _)| it != "lifespan") {
                offer(format!("{INFINIBAND}{device}:{port}.hw.{file}"), &path, false, 1.0, Limit::None);
            }
        }
    }
    for (device, folder) in entries(&root.join("class/net")) {
        let is_up = device != "lo" && says(&folder.join("carrier"), "1");
        for (file, path) in entries(&folder.join("statistics")) {
            offer(format!("{NETWORK}{device}.{file}"), &path, is_up && USUAL.contains(&&*file), 1.0, Limit::None);
        }
    }
    gauges
}

fn says(path: &Path, word: &str) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| text.split_whitespace().any(|said| said == word))
}
