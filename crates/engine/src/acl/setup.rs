//! Puts the configuration's users and renamed commands into effect at start-up.

use std::io;
use std::path::Path;

use mooli_config::{Config, LoadError, Origin};

use super::{Grammar, Users, default_user, file};
use crate::{Engine, Error, Result};

/// What ACL and CONFIG need from the operating system.
pub struct Services {
    pub read_file: fn(&Path) -> io::Result<Vec<u8>>,
    pub replace_file: fn(&Path, &[u8]) -> io::Result<()>,
    pub rewrite_config: fn(&Config) -> io::Result<()>,
    /// Gives bytes that are fit for a password.
    pub fill_random: fn(&mut [u8]) -> io::Result<()>,
}

impl Engine {
    /// Applies `rename-command`, `user` and `aclfile`. Rules name commands, so all of those must
    /// have been registered.
    pub fn set_up_access(&mut self, services: Services) -> Result<(), LoadError> {
        let config = self.settings.get();
        for rename in &config.rename_command {
            self.commands.rename(&rename.from, &rename.to).map_err(|e| rename.origin.error(e))?;
        }
        for line in &config.users {
            if config.aclfile.is_some() {
                return Err(line
                    .origin
                    .error("users come from 'user' or from 'aclfile', not both"));
            }
            let rules: Vec<_> = line.rules.iter().map(|rule| rule.0.as_slice()).collect();
            let user = file::define(&line.name, &rules, Grammar::of(self)).map_err(|cause| {
                let name = line.name.escape_ascii();
                line.origin.error(format_args!("Error in user declaration '{name}': {cause}"))
            })?;
            self.edit_users(|users| users.insert(line.name.as_slice().into(), user));
        }
        if let Some(path) = &config.aclfile {
            let loaded = self.read_acl_file(path, &services)?;
            self.edit_users(|users| *users = loaded);
        }
        if config.requirepass.is_some() && self.acl.default_has_no_password() {
            tracing::warn!("'requirepass' has no effect: the default user is declared with nopass");
        }
        self.attach(services);
        Ok(())
    }

    pub(super) fn read_acl_file(
        &self,
        path: &Path,
        services: &Services,
    ) -> Result<Users, LoadError> {
        let text = (services.read_file)(path)
            .map_err(|error| Origin::whole(path.display()).error(error))?;
        file::parse(path, &text, Grammar::of(self), default_user(&self.settings.get()))
    }

    pub(crate) fn services(&self) -> Result<&Services> {
        self.extension().ok_or_else(|| Error::other("ERR This engine was given no system services"))
    }
}
