//! One step of listing a folder of keys.
//!
//! A step scans for a short time and sends totals rather than names, so the first folders appear
//! as soon on ten million keys as on a thousand. Only a few keys of each folder are inspected.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::json::{self, Bytes, Json};
use super::servers::{Link, Place, Servers};
use crate::client::words;

const STEP_TIME: Duration = Duration::from_millis(120);
/// Somebody is looking at an empty list meanwhile.
const FIRST_STEP_TIME: Duration = Duration::from_millis(20);
const KEYS_PER_SCAN: usize = 1000;
/// A step ends early once it has found this many keys and folders.
const ENOUGH_ROWS: usize = 300;
const SAMPLES_PER_FOLDER: usize = 24;
const SAMPLES_PER_STEP: usize = 600;

#[derive(Deserialize)]
pub struct Step {
    place: Place,
    cursor: String,
    pattern: Bytes,
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Keys are gathered into folders at their first colon after this many bytes.
    fold_after: Option<usize>,
}

#[derive(Default)]
struct Folder {
    count: usize,
    samples: Vec<Vec<u8>>,
}

pub fn scan(servers: &Servers, step: Step) -> Result<Json> {
    servers.on(&step.place, |link| take(link, &step))
}

fn take(link: &mut Link, step: &Step) -> Result<Json> {
    let (mut keys, mut folders) = (Vec::new(), BTreeMap::<Vec<u8>, Folder>::new());
    let (started, mut cursor, mut visited) = (Instant::now(), step.cursor.clone(), 0);
    let allowance = if cursor == "0" { FIRST_STEP_TIME } else { STEP_TIME };
    let filtered = step.pattern.0 != b"*" || step.kind.is_some();
    loop {
        let count = KEYS_PER_SCAN.to_string();
        let mut command = words!["SCAN", cursor, "MATCH", step.pattern.0, "COUNT", count];
        command.extend(step.kind.iter().flat_map(|kind| words!["TYPE", kind]));
        let reply = link.connection.call(command)?.ok()?;
        let [next, found] = reply.items() else { bail!("the reply to SCAN has no cursor") };
        visited += if filtered { KEYS_PER_SCAN } else { found.items().len() };
        for key in found.items().iter().map(|key| key.bytes()) {
            let Some(name) = step.fold_after.and_then(|depth| folder_of(key, depth)) else {
                keys.push(key.to_vec());
                continue;
            };
            let folder = folders.entry(name.to_vec()).or_default();
            folder.count += 1;
            if folder.samples.len() < SAMPLES_PER_FOLDER {
                folder.samples.push(key.to_vec());
            }
        }
        cursor = next.text().into();
        if cursor == "0"
            || keys.len() + folders.len() >= ENOUGH_ROWS
            || started.elapsed() >= allowance
        {
            break;
        }
    }

    let share = (SAMPLES_PER_STEP / folders.len().max(1)).max(1);
    folders.values_mut().for_each(|folder| folder.samples.truncate(share));
    let samples = folders.values().flat_map(|folder| &folder.samples);
    let mut facts = inspect(link, keys.iter().chain(samples))?.into_iter();
    let singles = keys.iter().map(|key| (key, false, 1, 1));
    let groups =
        folders.iter().map(|(name, folder)| (name, true, folder.count, folder.samples.len()));
    let rows = singles.chain(groups).map(|(name, folder, count, sampled)| {
        let samples = Vec::from_iter(facts.by_ref().take(sampled));
        json!({ "name": json::bytes(name), "folder": folder, "count": count, "samples": samples })
    });
    let rows = Vec::from_iter(rows);
    let total = json::reply(&link.connection.call(words!["DBSIZE"])?);
    Ok(json!({ "cursor": cursor, "visited": visited, "total": total, "rows": rows }))
}

fn folder_of(key: &[u8], depth: usize) -> Option<&[u8]> {
    let colon = key.get(depth..)?.iter().position(|byte| *byte == b':')?;
    Some(&key[..=depth + colon])
}

/// The type, the milliseconds left and the bytes of each key.
fn inspect<'a>(link: &mut Link, keys: impl Iterator<Item = &'a Vec<u8>>) -> Result<Vec<Json>> {
    let ask = |key| [words!["TYPE", key], words!["PTTL", key], words!["MEMORY", "USAGE", key]];
    let replies = link.pipeline(&Vec::from_iter(keys.flat_map(ask)))?;
    Ok(replies.chunks(3).map(|facts| facts.iter().map(json::reply).collect()).collect())
}
