pub const COMMANDS: &[crate::Command] = &[];
