//! The table of settings, in its three kinds.

mod acting;
mod refused;
mod stored;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::setting::Setting;
pub use acting::Config;

pub(crate) static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| {
    acting::settings().into_iter().chain(stored::settings()).chain(refused::settings()).collect()
});

/// The setting with this name or alias, in any letter case.
pub(crate) fn find(name: &[u8]) -> Option<&'static Setting> {
    static BY_NAME: LazyLock<HashMap<&[u8], &Setting>> = LazyLock::new(|| {
        SETTINGS.iter().flat_map(|s| s.names().map(move |name| (name.as_bytes(), s))).collect()
    });
    BY_NAME.get(name.to_ascii_lowercase().as_slice()).copied()
}

/// Gives each setting of a group the heading that it has in the manual.
fn topic(name: &'static str, settings: impl IntoIterator<Item = Setting>) -> Vec<Setting> {
    let mut settings = Vec::from_iter(settings);
    for setting in &mut settings {
        setting.topic = name;
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_settings_share_a_name() {
        for setting in SETTINGS.iter() {
            for name in setting.names() {
                assert!(std::ptr::eq(find(name.as_bytes()).unwrap(), setting), "{name}");
            }
        }
    }
}
