//! What the page asks for every second: INFO, the round trip, and the cluster's nodes.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::Console;
use super::json::Json;
use super::servers::Place;
use crate::client::{Address, words};

pub fn report(console: &Console, place: Place) -> Result<Json> {
    let servers = &console.servers;
    let (round_trip, replies) = servers.on(&place, |link| {
        let started = Instant::now();
        link.connection.call(words!["PING"])?;
        Ok((started.elapsed(), link.pipeline(&[words!["INFO", "all"]])?))
    })?;
    let info = replies[0].text();
    let mut nodes = Vec::new();
    if info.contains("cluster_enabled:1") {
        let listing = servers.run(&place, &[words!["CLUSTER", "NODES"]])?.remove(0);
        nodes.extend(listing.text().lines().filter_map(|line| node(line, &servers.seed.address)));
    }
    let (addresses, nodes): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
    *servers.nodes.lock() = addresses;
    Ok(json!({
        "target": servers.seed.to_string(),
        "database": servers.seed.database,
        "readOnly": console.policy.read_only,
        "roundTripMs": round_trip.as_secs_f64() * 1000.0,
        "info": info,
        "nodes": nodes,
    }))
}

/// Reads a line of CLUSTER NODES. A node that is still alone does not know its own host.
fn node(line: &str, seed: &Address) -> Option<(Address, Json)> {
    let fields: Vec<_> = line.split(' ').collect();
    let [id, address, flags, primary, _, _, _, link, slots @ ..] = &fields[..] else { return None };
    let mut address = Address::parse(address.split('@').next()?)?;
    if address.host.is_empty() {
        address.host = seed.host.clone();
    }
    let ranges = slots.iter().filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some([first.parse::<u16>().ok()?, last.parse().ok()?])
    });
    let description = json!({
        "id": id,
        "address": address.to_string(),
        "flags": Vec::from_iter(flags.split(',')),
        "primary": (*primary != "-").then_some(primary),
        "connected": *link == "connected",
        "slots": Vec::from_iter(ranges),
    });
    Some((address, description))
}
