//! Embeds the page and the pack in the binary. Types are stripped here, so building needs no Node.

mod bundle;

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let script = bundle::bundle(Path::new("frontend/main.ts"))?;
    let mut page = format!("(\"main.js\", {script:?}),\n");
    for (name, path) in files("frontend")? {
        if name.ends_with(".css") {
            writeln!(page, "({name:?}, {:?}),", fs::read_to_string(&path)?)?;
        }
    }
    let mut build = DefaultHasher::new();
    page.hash(&mut build);
    println!("cargo::rustc-env=DUDDY_PAGE_BUILD={:016x}", build.finish());
    fs::write(out.join("page.rs"), format!("&[{page}]"))?;

    let mut pack = String::new();
    for (name, path) in files("install/pack")? {
        writeln!(pack, "({name:?}, include_bytes!({:?})),", std::path::absolute(path)?)?;
    }
    fs::write(out.join("pack.rs"), format!("&[{pack}]"))?;
    Ok(())
}

/// Every source file under `root`, sorted by its forward-slashed relative name.
fn files(root: &str) -> Result<Vec<(String, PathBuf)>> {
    println!("cargo::rerun-if-changed={root}");
    let mut found = Vec::new();
    let mut folders = vec![(String::new(), PathBuf::from(root))];
    while let Some((prefix, folder)) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || name == "__pycache__" || name == "node_modules" {
                continue;
            }
            if entry.file_type()?.is_dir() {
                folders.push((format!("{prefix}{name}/"), entry.path()));
            } else {
                found.push((format!("{prefix}{name}"), entry.path()));
            }
        }
    }
    found.sort();
    Ok(found)
}
