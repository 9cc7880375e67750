//! The sections of INFO. Any crate may add fields to any section.

use std::fmt::{Display, Write};

use crate::Context;

/// The sections in the order that INFO shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Server,
    Clients,
    Memory,
    Persistence,
    Stats,
    Replication,
    Cpu,
    Modules,
    Commandstats,
    Errorstats,
    Latencystats,
    Cluster,
    Keyspace,
}

/// The `name:value` lines of a section.
#[derive(Default)]
pub struct Fields(pub String);

impl Fields {
    pub fn add(&mut self, name: impl Display, value: impl Display) {
        let start = self.0.len();
        write!(self.0, "{name}:{value}").expect("a string takes any write");
        if self.0[start..].contains(['\r', '\n']) {
            let line = self.0.split_off(start).replace(['\r', '\n'], " ");
            self.0.push_str(&line);
        }
        self.0.push_str("\r\n");
    }
}

/// Adds fields. It runs with the roaming lock, so it may take any stripe.
pub type Reporter = fn(&mut Context, &mut Fields);

#[derive(Default)]
pub struct Sections(Vec<(Section, Reporter)>);

impl Sections {
    pub fn add(&mut self, section: Section, reporter: Reporter) {
        self.0.push((section, reporter));
    }

    pub fn report(&self, section: Section, cx: &mut Context) -> Fields {
        let mut fields = Fields::default();
        for (_, reporter) in self.0.iter().filter(|(other, _)| *other == section) {
            reporter(cx, &mut fields);
        }
        fields
    }
}
