//! Reading and changing settings by name, as `CONFIG GET` and `CONFIG SET` do.

use std::collections::HashSet;

use crate::Config;
use crate::table::{SETTINGS, find};

/// Why a setting was not changed, in Redis' words and without the `ERR` prefix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    #[error("Unknown option or number of arguments for CONFIG SET - '{0}'")]
    Unknown(String),
    #[error("CONFIG SET failed (possibly related to argument '{name}') - {cause}")]
    Rejected { name: String, cause: String },
}

impl SetError {
    fn rejected(name: &[u8], cause: impl Into<String>) -> Self {
        Self::Rejected { name: String::from_utf8_lossy(name).into(), cause: cause.into() }
    }

    fn unknown(name: &[u8]) -> Self {
        Self::Unknown(String::from_utf8_lossy(name).into())
    }
}

impl Config {
    /// The value of the setting with this name or alias.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        find(name.as_ref()).map(|setting| setting.value(self))
    }

    /// Names and values of the settings that match any of the glob patterns, each name once.
    pub fn matching<'a>(
        &self,
        patterns: impl IntoIterator<Item = &'a [u8]>,
    ) -> Vec<(&'a [u8], Vec<u8>)> {
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        for pattern in patterns {
            // Redis echoes an exact name in the letter case that it was asked in.
            if let Some(value) = self.get(pattern) {
                if seen.insert(pattern.to_ascii_lowercase()) {
                    found.push((pattern, value));
                }
                continue;
            }
            for setting in SETTINGS.iter().filter(|setting| !setting.is_hidden) {
                for name in setting.names().map(str::as_bytes) {
                    if mooli_glob::matches_ignoring_case(pattern, name) && seen.insert(name.into())
                    {
                        found.push((name, setting.value(self)));
                    }
                }
            }
        }
        found
    }

    /// Sets one setting, even one that is locked while a server runs.
    pub fn set(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<(), SetError> {
        let name = name.as_ref();
        find(name)
            .ok_or_else(|| SetError::unknown(name))?
            .assign(self, value.as_ref())
            .map_err(|cause| SetError::rejected(&name.to_ascii_lowercase(), cause))
    }

    /// The settings after `CONFIG SET` with these names and values, from a client that is or is
    /// not on loopback or a Unix socket.
    pub fn with_changes(&self, changes: &[[&[u8]; 2]], is_local: bool) -> Result<Self, SetError> {
        let mut seen = HashSet::new();
        for [name, _] in changes {
            let setting = find(name).ok_or_else(|| SetError::unknown(name))?;
            if setting.is_immutable {
                return Err(SetError::rejected(name, "can't set immutable config"));
            }
            if setting.is_protected && !self.enable_protected_configs.allows(is_local) {
                return Err(SetError::rejected(name, "can't set protected config"));
            }
            if !seen.insert(name.to_ascii_lowercase()) {
                return Err(SetError::rejected(name, "duplicate parameter"));
            }
        }
        let mut changed = self.clone();
        for [name, value] in changes {
            changed.set(name, value)?;
        }
        Ok(changed)
    }

    /// Whether a value given for `name` must stay out of logs. A misspelt name may stand before a
    /// password, so an unknown one counts.
    pub fn is_sensitive(name: &[u8]) -> bool {
        find(name).is_none_or(|setting| setting.is_sensitive)
    }
}
