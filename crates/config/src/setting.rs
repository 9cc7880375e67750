//! One row of the table of settings, whatever the type of its value.

use crate::syntax::Syntax;
use crate::words::{parts, spelled};
use crate::{Config, Secret};

type Parse = Box<dyn Fn(&mut Config, &[u8]) -> Result<(), String> + Send + Sync>;
type Show = Box<dyn Fn(&Config) -> Vec<u8> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Acts,
    /// Tunes an internal that mooli lacks.
    Stored,
    /// Asks for the named feature, which mooli lacks.
    Refused(&'static str),
}

pub(crate) struct Setting {
    pub name: String,
    pub aliases: Vec<&'static str>,
    pub kind: Kind,
    pub topic: &'static str,
    pub summary: &'static str,
    /// What may be written, in Markdown.
    pub accepts: String,
    /// Stands in the manual for a default that depends on the machine.
    pub default_in_words: Option<&'static str>,
    pub is_list: bool,
    pub is_immutable: bool,
    pub is_protected: bool,
    pub is_sensitive: bool,
    pub is_hidden: bool,
    pub is_cumulative: bool,
    parse: Parse,
    show: Show,
    after_parse: fn(&mut Config),
}

impl Setting {
    fn new<T, S: Syntax<T>>(name: &str, kind: Kind, syntax: &S, parse: Parse, show: Show) -> Self {
        Self {
            name: name.replace('_', "-"),
            aliases: Vec::new(),
            kind,
            topic: "",
            summary: "",
            accepts: syntax.describe(),
            default_in_words: None,
            is_list: S::IS_LIST,
            is_immutable: false,
            is_protected: false,
            is_sensitive: false,
            is_hidden: false,
            is_cumulative: false,
            parse,
            show,
            after_parse: |_| {},
        }
    }

    /// A setting that acts, through the field of [`Config`] that `read` and `write` reach.
    pub fn acting<T: 'static>(
        field: &str,
        summary: &'static str,
        syntax: impl Syntax<T>,
        read: fn(&Config) -> &T,
        write: fn(&mut Config) -> &mut T,
    ) -> Self {
        let syntax = &*Box::leak(Box::new(syntax));
        let parse: Parse = Box::new(move |config, text| syntax.parse(text, write(config)));
        let show: Show = Box::new(move |config| syntax.show(read(config)));
        Self { summary, ..Self::new(field, Kind::Acts, syntax, parse, show) }
    }

    /// A setting that is checked, kept and reported, and does nothing else.
    pub fn stored<T: Default>(
        name: &'static str,
        default: &'static str,
        syntax: impl Syntax<T>,
    ) -> Self {
        let syntax = &*Box::leak(Box::new(syntax));
        let parse: Parse = Box::new(move |config, text| {
            let text = canonical(syntax, text)?;
            if text == default.as_bytes() {
                config.stored.remove(name);
            } else {
                config.stored.insert(name, Secret(text));
            }
            Ok(())
        });
        let show: Show = Box::new(move |config| {
            config.stored.get(name).map_or_else(|| default.into(), |text| text.0.clone())
        });
        Self::new(name, Kind::Stored, syntax, parse, show)
    }

    /// A setting that may only be `off`, because any other value asks for `feature`. The first
    /// spelling in `off` is the one reported.
    pub fn refused<T: Default>(
        name: &'static str,
        off: &'static [&'static str],
        syntax: impl Syntax<T>,
        feature: &'static str,
    ) -> Self {
        let syntax = &*Box::leak(Box::new(syntax));
        let parse: Parse = Box::new(move |_, text| {
            let text = canonical(syntax, text)?;
            if off.iter().any(|off| off.as_bytes().eq_ignore_ascii_case(&text)) {
                return Ok(());
            }
            Err(format!("'{name}' asks for {feature}, which mooli does not have"))
        });
        let show: Show = Box::new(move |_| off[0].into());
        Self::new(name, Kind::Refused(feature), syntax, parse, show)
    }

    pub fn alias(mut self, name: &'static str) -> Self {
        self.aliases.push(name);
        self
    }

    /// Only start-up may set it.
    pub fn immutable(self) -> Self {
        Self { is_immutable: true, ..self }
    }

    /// `CONFIG SET` may change it only under `enable-protected-configs`.
    pub fn protected(self) -> Self {
        Self { is_protected: true, ..self }
    }

    /// Its value stays out of errors and logs.
    pub fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }

    /// `CONFIG GET` reports it by name, but not by pattern.
    pub fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    /// In a file its lines add up, until an empty one clears them.
    pub fn cumulative(self) -> Self {
        Self { is_cumulative: true, ..self }
    }

    pub fn default_in_words(self, words: &'static str) -> Self {
        Self { default_in_words: Some(words), ..self }
    }

    /// Runs `action` whenever the setting has been given a value.
    pub fn then(self, action: fn(&mut Config)) -> Self {
        Self { after_parse: action, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()].into_iter().chain(self.aliases.iter().copied())
    }

    pub fn assign(&self, config: &mut Config, text: &[u8]) -> Result<(), String> {
        (self.parse)(config, text)?;
        (self.after_parse)(config);
        Ok(())
    }

    pub fn value(&self, config: &Config) -> Vec<u8> {
        (self.show)(config)
    }

    /// The line of a file that sets it to `value`.
    pub fn line(&self, value: &[u8]) -> String {
        let words = match parts(value) {
            parts if self.is_list && !parts.is_empty() && parts.join(&b' ') == value => parts,
            _ => vec![value],
        };
        format!("{} {}", self.name, words.into_iter().map(spelled).collect::<Vec<_>>().join(" "))
    }
}

fn canonical<T: Default>(syntax: &impl Syntax<T>, text: &[u8]) -> Result<Vec<u8>, String> {
    let mut value = T::default();
    syntax.parse(text, &mut value)?;
    Ok(syntax.show(&value))
}
