//! Bytes that must not reach a log.

use std::fmt;

use crate::syntax::Syntax;

/// A password, or text that may hold one. Its `Debug` form hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(redacted)")
    }
}

/// A password, or the empty text for none.
pub(crate) struct Password;

impl Syntax<Option<Secret>> for Password {
    fn parse(&self, text: &[u8], value: &mut Option<Secret>) -> Result<(), String> {
        *value = (!text.is_empty()).then(|| Secret(text.to_vec()));
        Ok(())
    }

    fn show(&self, value: &Option<Secret>) -> Vec<u8> {
        value.as_ref().map(|secret| secret.0.clone()).unwrap_or_default()
    }

    fn describe(&self) -> String {
        "text".into()
    }
}
