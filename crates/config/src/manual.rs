//! Writes the page of the manual that lists the settings.

use crate::Config;
use crate::setting::{Kind, Setting};
use crate::table::SETTINGS;

/// The text of `docs/configuration.md`.
pub fn manual() -> String {
    let defaults = Config::default();
    let mut page = String::from(include_str!("manual_intro.md"));

    for group in topics(Kind::Acts) {
        page += &format!("\n## {}\n\n", group[0].topic);
        page += "| Setting | Values | Default | Meaning |\n|---|---|---|---|\n";
        for setting in group {
            let (names, accepts) = (names(setting), &setting.accepts);
            let (default, meaning) = (default(setting, &defaults), meaning(setting));
            page += &format!("| {names} | {accepts} | {default} | {meaning} |\n");
        }
    }

    page += "\n## Stored only\n\nThese are accepted and reported, and have no effect.\n";
    for group in topics(Kind::Stored) {
        let names: Vec<_> = group.iter().map(names).collect();
        page += &format!("\n**{}.**\n{}.\n", group[0].topic, names.join(", "));
    }

    page += "\n## Refused\n\nThese ask for something that mooli does not have. Turning one on stops \
             start-up, or fails `CONFIG SET`.\n\n| Setting | Off | Asks for |\n|---|---|---|\n";
    for setting in SETTINGS.iter() {
        if let Kind::Refused(feature) = setting.kind {
            page +=
                &format!("| {} | {} | {feature} |\n", names(setting), default(setting, &defaults));
        }
    }
    page
}

fn topics(kind: Kind) -> impl Iterator<Item = &'static [Setting]> {
    SETTINGS.chunk_by(|a, b| a.topic == b.topic).filter(move |group| group[0].kind == kind)
}

fn names(setting: &Setting) -> String {
    setting.names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ")
}

fn default(setting: &Setting, defaults: &Config) -> String {
    match (setting.default_in_words, setting.value(defaults)) {
        (Some(words), _) => words.into(),
        (None, value) if value.is_empty() => "empty".into(),
        (None, value) => format!("`{}`", String::from_utf8_lossy(&value)),
    }
}

fn meaning(setting: &Setting) -> String {
    let lock = match setting {
        Setting { is_immutable: true, .. } => " *Start-up only.*",
        Setting { is_protected: true, .. } => " *Protected.*",
        _ => "",
    };
    format!("{}{lock}", setting.summary.trim())
}
