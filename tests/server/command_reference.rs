//! Writes `docs/commands.md` from the declarations, and fails when the page is stale.

use std::collections::BTreeMap;

use mooli::{Config, Instance};
use mooli_engine::Group;
use mooli_engine::acl::Category;
use mooli_engine::command::{Registered, Registry};

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from the declarations. To update it: UPDATE_DOCS=1 cargo test --test server command_reference -->

Replies and errors are those of Redis; [compatibility](compatibility.md) lists the differences.
In a command's syntax, `[ ]` is optional, `< >` groups, `|` separates choices and `...` repeats.
The categories are those of [ACL rules](security.md).
";

fn heading(group: Group) -> &'static str {
    match group {
        Group::String => "Strings",
        Group::Generic => "Keys",
        Group::Hash => "Hashes",
        Group::List => "Lists",
        Group::Set => "Sets",
        Group::SortedSet => "Sorted sets",
        Group::Stream => "Streams",
        Group::Bitmap => "Bitmaps",
        Group::HyperLogLog => "HyperLogLog",
        Group::Geo => "Geo",
        Group::Patterns => "Rate limits, locks and caching",
        Group::PubSub => "Pub/sub",
        Group::Transactions => "Transactions",
        Group::Scripting => "Scripting",
        Group::Connection => "Connection",
        Group::Server => "Server",
        Group::Cluster => "Cluster",
    }
}

fn row(command: &Registered) -> String {
    let name = command.full_name.to_uppercase().replace('|', " ");
    let usage = format!("{name} {}", command.syntax).trim_end().replace('|', r"\|");
    let note = command.replaced_by.map(|instead| format!(" Deprecated: prefer {instead}."));
    let categories = Category::of(command).names().collect::<Vec<_>>().join(", ");
    format!("| `{usage}` | {}{} | {categories} |\n", command.summary, note.unwrap_or_default())
}

fn page(registry: &Registry) -> String {
    let mut groups: BTreeMap<Group, BTreeMap<&str, String>> = BTreeMap::new();
    for command in registry.all() {
        assert!(!command.summary.is_empty(), "{} has no summary", command.full_name);
        let is_bare_container = !command.subcommands.is_empty() && !command.arity.allows(1);
        if !is_bare_container && command.name != "help" {
            groups.entry(command.group).or_default().insert(&command.full_name, row(command));
        }
    }
    groups.into_iter().fold(INTRODUCTION.into(), |page, (group, rows)| {
        let rows: String = rows.into_values().collect();
        format!(
            "{page}\n## {}\n\n| Command | What it does | Categories |\n|---|---|---|\n{rows}",
            heading(group)
        )
    })
}

#[test]
fn the_reference_is_current() {
    let dir = tempfile::tempdir().unwrap();
    let (unixsocket, dir) = (Some(dir.path().join("socket")), dir.path().into());
    let (instance, loading) =
        Instance::start(Config { port: 0, unixsocket, dir, ..Config::default() }).unwrap();
    loading.wait().unwrap();
    let (page, path) =
        (page(&instance.engine.commands), concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page;
    assert!(is_current, "stale; run: UPDATE_DOCS=1 cargo test --test server command_reference");
}
