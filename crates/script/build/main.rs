//! Compiles PUC Lua 5.1.5 from the `lua-src` crate, with the edits in [`patch`].
//!
//! The sandbox needs changes inside the virtual machine, which `lua_src::Build` cannot make, and a
//! patched copy in the repository would hide them among 14,000 lines. So we edit a copy in `OUT_DIR`.

mod patch;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LUA_SRC: &str = "551.1.1";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let patched = out.join("lua");
    fs::create_dir_all(&patched)?;
    for entry in fs::read_dir(locate_lua_src(&out)?.join("lua-5.1.5"))? {
        let entry = entry?;
        let source = fs::read_to_string(entry.path())?;
        let name = entry.file_name();
        fs::write(patched.join(&name), patch::apply(&name.to_string_lossy(), source)?)?;
    }

    let mut build = cc::Build::new();
    if env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some() {
        build.define("LUA_USE_APICHECK", None);
    }
    // Lua tests for signed overflow after the fact, as in `unpack` (CVE-2025-46817).
    build.flag("-fwrapv");
    // Fused multiply-add would change the result of `%` from one machine to the next.
    build.flag("-ffp-contract=off");
    // The last two keep GCC from merging the jumps between the handlers of instructions.
    for flag in ["-fno-semantic-interposition", "-fno-plt", "-fno-crossjumping", "-fno-gcse"] {
        build.flag_if_supported(flag);
    }
    build.warnings(false).include(patched).file("build/lua.c").try_compile("mooli_lua")?;
    Ok(())
}

/// Asks Cargo where it unpacked `lua-src`, which does not say so itself. The question is put about
/// a package of one dependency, because the workspace's metadata needs crates not yet downloaded.
fn locate_lua_src(out: &Path) -> Result<PathBuf> {
    let manifest = out.join("Cargo.toml");
    fs::write(
        &manifest,
        format!(
            "[workspace]\n[package]\nname = 'locate'\nedition = '2024'\n[lib]\npath = 'none.rs'\n\
             [dependencies]\nlua-src = '={LUA_SRC}'\n"
        ),
    )?;
    let _ = fs::remove_file(out.join("Cargo.lock"));
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--offline", "--format-version=1", "--manifest-path"])
        .arg(&manifest)
        .output()?;
    String::from_utf8(output.stdout)?
        .split("\"manifest_path\":\"")
        .skip(1)
        .filter_map(|rest| Path::new(rest.split('"').next()?).parent())
        .find(|directory| directory.join("lua-5.1.5").is_dir())
        .map(Path::to_path_buf)
        .ok_or_else(|| {
            format!("cannot find lua-src: {}", String::from_utf8_lossy(&output.stderr)).into()
        })
}
