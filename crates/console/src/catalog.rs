//! What a server says of its commands in COMMAND DOCS, for completion, hints and help.

use crate::client::Value;

pub struct Entry {
    /// In capitals, with a space before a subcommand.
    pub name: String,
    pub summary: String,
    pub group: String,
    /// The syntax of each argument.
    pub arguments: Vec<String>,
}

/// The commands and subcommands in a reply to COMMAND DOCS, by name. An error gives none.
pub fn entries(docs: &Value) -> Vec<Entry> {
    let mut found = Vec::new();
    for [name, doc] in docs.pairs() {
        found.push(Entry {
            name: name.text().to_uppercase().replace('|', " "),
            summary: doc.field("summary").text().into(),
            group: doc.field("group").text().into(),
            arguments: doc.field("arguments").items().iter().map(syntax).collect(),
        });
        found.extend(entries(doc.field("subcommands")));
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

fn syntax(argument: &Value) -> String {
    let flags = argument.field("flags");
    let parts = || Vec::from_iter(argument.field("arguments").items().iter().map(syntax));
    let token = argument.field("token").text();
    let body = match &*argument.field("type").text() {
        "pure-token" => String::new(),
        "block" => parts().join(" "),
        "oneof" if flags.has("optional") && token.is_empty() => parts().join(" | "),
        "oneof" => format!("<{}>", parts().join(" | ")),
        _ => match argument.field("display_text") {
            Value::Nil => argument.field("name").text().into(),
            shown => shown.text().into(),
        },
    };
    let mut text = format!("{token} {body}").trim().to_owned();
    if flags.has("multiple") {
        text = format!("{text} [{} ...]", if flags.has("multiple_token") { &text } else { &body });
    }
    if flags.has("optional") { format!("[{text}]") } else { text }
}
