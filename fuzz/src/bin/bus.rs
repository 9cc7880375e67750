//! The cluster bus and the node's file. Nodes change their topology and fail over while their
//! messages are damaged on the way. Whatever is accepted must leave the topology consistent.
//!
//! This drives a node's logic without its sockets: a running node would dial the addresses that the
//! fuzzer makes up.

#![no_main]

use std::collections::BTreeMap;
use std::io::Cursor;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use mooli_cluster::fuzzing::{
    Call, End, Facts, Link, Note, Order, Petition, Policy, Request, Response, Saved, Shipment,
    View, Warden, decode, encode, frame,
};
use mooli_cluster::topology::{Change, Id, Life, Topology};
use mooli_config::Config;
use mooli_engine::routing::Service;
use mooli_fuzz::{Choices, promptly};
use serde_json::{Value as Json, json};

const NODES: usize = 4;

static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);
static FILE: LazyLock<Json> = LazyLock::new(|| {
    let text = include_bytes!("../../../tests/server/cluster/nodes-v1.conf");
    let mut file: Json = serde_json::from_slice(text).unwrap();
    file["log"]["entries"].as_array_mut().unwrap().truncate(2);
    file
});

fn life(number: usize) -> Life {
    Life { node: Id([number as u8; 20]), boot: 1 }
}

fn link(bytes: &[u8]) -> Link {
    let stream = tokio::io::join(Cursor::new(bytes.to_vec()), tokio::io::sink());
    Link::new(Box::new(stream), Ipv4Addr::LOCALHOST.into(), Arc::default())
}

/// Changes one value somewhere inside `json`.
fn damage(json: &mut Json, choices: &mut Choices) {
    let inside: Vec<_> = match json {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    if !inside.is_empty() && !choices.one_in(16) {
        let at = choices.below(inside.len());
        return damage(inside.into_iter().nth(at).unwrap(), choices);
    }
    let edges = [0, 1, 2, 3, 16383, 16384, 65535, u64::MAX >> 1, u64::MAX - 1, u64::MAX];
    match json {
        _ if choices.one_in(8) => {
            *json = serde_json::from_slice(choices.bytes()).unwrap_or_default()
        }
        Json::Number(_) => *json = json!(choices.pick(&edges)),
        Json::Bool(truth) => *truth ^= true,
        Json::String(_) => *json = json!(life(choices.below(NODES)).node),
        Json::Array(items) => drop(items.pop()),
        Json::Object(members) => members.clear(),
        Json::Null => {}
    }
}

fn damaged(mut json: Json, choices: &mut Choices) -> Vec<u8> {
    while choices.one_in(3) {
        damage(&mut json, choices);
    }
    json.to_string().into()
}

fn check(topology: &Arc<Topology>, me: Life) {
    assert!(topology.is_consistent(), "{topology:?}");
    if topology.members.contains_key(&me.node) {
        let view = View { serial: 0, index: None, me, topology: topology.clone() };
        view.routes(&CONFIG, Service::Full);
    }
}

struct Nodes {
    topology: Arc<Topology>,
    wardens: [Warden; NODES],
    inboxes: [Vec<Note>; NODES],
    now: u64,
}

impl Nodes {
    fn change(&self, choices: &mut Choices) -> Json {
        let (kind, [one, other]) =
            (choices.below(16), [(); 2].map(|()| life(choices.below(NODES))));
        let (node, slot) = (one.node, choices.below(4));
        let slots = json!([[slot, slot + choices.pick(&[0, 1, 0, 70])]]);
        let address = json!({"ip": "", "hostname": "", "port": 1, "tls_port": 0, "bus_port": 2});
        let epoch =
            self.topology.members.get(&node).map_or(0, |_| self.topology.shard_of(node).epoch);
        match kind {
            0..3 => {
                let member = json!({"shard": other.node, "raft_id": slot, "address": address, "failed": false});
                json!({"Join": {"life": one, "member": member, "slots": []}})
            }
            3 => json!({"Announce": {"node": node, "address": address}}),
            4 => json!({"Health": {"node": node, "failed": slot == 0}}),
            5 => json!({"Forget": node}),
            6 => json!({"Replicate": {"node": node, "primary": other.node}}),
            7 => json!({"AddSlots": {"slots": slots, "to": node}}),
            8 => json!({"DeleteSlots": slots}),
            9 => json!({"Assign": {"slots": slots, "to": node}}),
            10 => {
                let mark = json!({choices.word("MigratingTo ImportingFrom"): other.node});
                let mark = choices.pick(&[json!("Stable"), mark]).clone();
                json!({"Mark": {"slot": slot, "on": node, "mark": mark}})
            }
            11 => {
                let transfer = json!({"slots": slots, "from": one, "to": other, "frozen": false});
                json!({"Transfer": [node, {"Begin": transfer}]})
            }
            12 => json!({"Transfer": [node, choices.word("Freeze Finish Abort")]}),
            13 => json!({"SetEpoch": {"node": node, "epoch": slot}}),
            _ => json!({"Lead": {"epoch": epoch, "primary": one, "in_sync": [other]}}),
        }
    }

    fn raft_call(&self, choices: &mut Choices) -> Json {
        let Json::Object(log) = &FILE["log"] else { unreachable!() };
        let (vote, last, entries) = (&log["vote"], &log["purged"], &log["entries"]);
        match choices.below(4) {
            0 => json!({"Vote": {"vote": vote, "last_log_id": last}}),
            1 => {
                let request = json!({"vote": vote, "prev_log_id": last, "entries": entries, "leader_commit": last});
                json!({"Append": request})
            }
            _ => json!({"Snapshot": [vote, log["snapshot"][0], *self.topology]}),
        }
    }

    fn commit(&mut self, changes: &[Change]) {
        if let Ok(topology) = self.topology.after(changes) {
            self.topology = Arc::new(topology);
        }
    }

    fn send(&mut self, to: usize, request: Json, choices: &mut Choices) {
        self.receive(to, &frame(b'j', &[&damaged(request, choices)]));
    }

    fn receive(&mut self, to: usize, bytes: &[u8]) {
        let mut link = link(bytes);
        while let Some(Ok((kind, body))) = link.receive().now_or_never() {
            match kind {
                b'p' => {
                    let Ok(run) = link.finish_run(body) else { return };
                    for again in run.publications().map(|it| it.encode()) {
                        // Any byte but zero stands for a sharded channel, so that one may differ.
                        let is_same =
                            |part: &[u8]| part[..13] == again[..13] && part[14..] == again[14..];
                        assert!(bytes.windows(again.len()).any(is_same));
                    }
                }
                b's' => {
                    let again = Shipment::decode(&body).and_then(|it| it.encode());
                    assert!(again.is_none_or(|frame| frame[5..] == body));
                }
                _ => return self.answer(to, &body),
            }
        }
    }

    fn answer(&mut self, to: usize, body: &[u8]) {
        let _ = decode::<Response>(body);
        let Ok(request) = decode::<Request>(body) else { return };
        let encoded = encode(&request);
        assert_eq!(encode(&decode::<Request>(&encoded[5..]).unwrap()), encoded);
        match request {
            Request::Note(note) => self.inboxes[to].push(note),
            Request::Leader { petition: Petition::Commit(changes), .. } => self.commit(&changes),
            Request::Raft { call, .. } => {
                if let Call::Snapshot(_, _, topology) = *call
                    && topology.is_consistent()
                {
                    self.topology = topology;
                }
            }
            _ => {}
        }
    }

    fn tick(&mut self, number: usize, choices: &mut Choices) {
        let (me, topology) = (life(number).node, self.topology.clone());
        let Some(member) = topology.members.get(&me) else { return };
        self.now += choices.pick(&[10, 100, 300, 1000]);
        let peers = Vec::from_iter(topology.members_of(member.shard).filter(|node| *node != me));
        let offset = *choices.pick(&[0, 1]);
        let facts = Facts {
            now: self.now,
            policy: Policy {
                timeout_ms: 1000,
                synchronous: !choices.one_in(8),
                min_in_sync: choices.below(2),
                eligible: true,
                keeps_data: number != 1,
            },
            shard: topology.shard_of(me),
            peers: &peers,
            offset,
            acknowledged: &BTreeMap::from_iter((0..NODES).map(|number| (life(number), 0))),
        };
        let plan = self.wardens[number].step(&facts, std::mem::take(&mut self.inboxes[number]));
        for (to, note) in plan.notes {
            self.send(usize::from(to.0[0]) % NODES, json!({"Note": note}), choices);
        }
        self.commit(plan.proposal.as_slice());
    }

    fn step(&mut self, mut choices: Choices) {
        let (kind, node, before) = (choices.below(16), choices.below(NODES), self.topology.clone());
        match kind {
            0..7 => {
                let petition = json!({"Commit": [self.change(&mut choices)]});
                let request =
                    json!({"Leader": {"group": 1, "petition": petition, "pass_on": true}});
                self.send(node, request, &mut choices);
            }
            7..13 => self.tick(node, &mut choices),
            13 => {
                let order = choices.pick(&[Order::Handover, Order::Force, Order::Takeover]);
                self.wardens[node].order(*order, self.now + 2000);
            }
            14 => {
                let call = self.raft_call(&mut choices);
                self.send(node, json!({"Raft": {"group": 1, "to": 1, "call": call}}), &mut choices);
            }
            _ => {
                if let Ok(saved) = Saved::parse(&damaged(FILE.clone(), &mut choices)) {
                    check(&saved.lone, saved.me);
                    saved.log.snapshot.iter().for_each(|(_, topology)| check(topology, saved.me));
                }
            }
        }
        if !Arc::ptr_eq(&before, &self.topology) {
            check(&self.topology, life(node));
        }
    }
}

fn run(input: &[u8]) {
    let wardens = std::array::from_fn(|number| Warden::new(life(number)));
    let mut nodes =
        Nodes { topology: Arc::default(), wardens, inboxes: Default::default(), now: 0 };
    match input {
        [b'h', answer @ ..] => {
            for end in [End::Caller, End::Called] {
                assert!(link(answer).authenticate(end, b"secret").now_or_never().unwrap().is_err());
            }
        }
        [0, ..] => nodes.receive(0, input),
        [b'{' | b'"', ..] => {
            let _ = Saved::parse(input);
            nodes.answer(0, input);
        }
        _ => Choices::steps(input).for_each(|choices| nodes.step(choices)),
    }
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mooli_fuzz::mutate_steps(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| promptly(|| run(input)));
