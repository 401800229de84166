//! The one way from an agent's text to a file.
//!
//! [`PackPath`] judges the spelling. [`Jail::resolve`] then follows links and judges where they
//! really lead. Files are opened only through [`Place::root_dir`], a `cap-std` handle that cannot
//! leave its `custom_nodes` folder even if a link is swapped in after the check.

use std::fmt;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::error::{PackError, Result, refuse};
use super::path::PackPath;
use super::source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// As `Write`, but not of a link, whose target would go in its place.
    Remove,
}

/// A path that the jail has let through, with no link left in it. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    root: PathBuf,
    path: PackPath,
}

#[derive(Debug)]
pub struct Jail {
    /// The `custom_nodes` folders as ComfyUI spells them, in its order.
    folders: Vec<PathBuf>,
    own_pack: PathBuf,
    /// ComfyUI's own folder, as it spells it and as it really is.
    source: [PathBuf; 2],
}

impl Jail {
    pub fn new(folders: Vec<PathBuf>, own_pack: PathBuf, source: PathBuf) -> Self {
        let real = dunce::canonicalize(&source).unwrap_or_else(|_| source.clone());
        Self { folders, own_pack, source: [source, real] }
    }

    /// As [`Self::resolve`] for reading, and also in ComfyUI's own source.
    pub fn readable(&self, text: &str) -> Result<Place> {
        if let Some(rest) = text.strip_prefix(source::PREFIX) {
            return self.in_source(rest);
        }
        self.resolve(text, Access::Read).or_else(|refusal| {
            let rest = self.source.iter().find_map(|folder| strip_folder(text, folder));
            let file = rest.filter(|rest| source::is_python(rest));
            file.and_then(|file| self.in_source(file).ok()).ok_or(refusal)
        })
    }

    pub fn is_source(&self, place: &Place) -> bool {
        place.root == self.source[1] && !self.covers(place)
    }

    fn in_source(&self, text: &str) -> Result<Place> {
        let place =
            Place { root: self.source[1].clone(), path: PackPath::parse(&format!("./{text}"))? };
        let (root, path) = (&place.root, &place.path);
        let unlinked = real_path(root).map(|root| Place { root, path: path.clone() }.absolute());
        let is_included = path.is_root() || source::includes(root, path.pack());
        let is_code = source::is_python(path.name()) || place.absolute().is_dir();
        if !is_included || !is_code || real_path(&place.absolute()) != unlinked {
            refuse!(
                "Of ComfyUI's own folder only its .py source can be read, such as comfyui:comfy/utils.py."
            );
        }
        Ok(place)
    }

    /// The `custom_nodes` folders that exist, each once.
    pub fn roots(&self) -> Vec<Place> {
        let mut roots = Vec::new();
        for root in self.folders.iter().filter_map(|folder| dunce::canonicalize(folder).ok()) {
            let root = Place { root, path: PackPath::default() };
            if !roots.contains(&root) {
                roots.push(root);
            }
        }
        roots
    }

    pub fn resolve(&self, text: &str, access: Access) -> Result<Place> {
        let spelled = self.locate(text)?;
        self.follow(&spelled, access)
    }

    /// As [`Self::resolve`], for a pack itself.
    pub fn pack(&self, text: &str, access: Access) -> Result<Place> {
        let pack = self.resolve(text, access)?;
        if pack.path.is_root() || pack.path.as_str() != pack.path.pack() {
            refuse!("{text:?} is not a pack. Give the name of a folder directly in custom_nodes.");
        }
        Ok(pack)
    }

    /// Judges anew a place that was resolved earlier, or read back from history.
    pub fn confirm(&self, place: &Place, access: Access) -> Result<()> {
        if !self.covers(place) {
            let root = place.root.display();
            return Err(PackError::Stale(format!(
                "ComfyUI no longer uses {root}, where {place} was."
            )));
        }
        if self.follow(place, access)? != *place {
            return Err(PackError::Stale(format!("{place} now leads to another file.")));
        }
        Ok(())
    }

    /// A place from history, in the folder that has its pack now if ComfyUI was moved since.
    pub fn relocate(&self, place: &Place) -> Place {
        let moved = self.locate(place.path.as_str()).ok().filter(|_| !self.covers(place));
        moved
            .filter(|new| is_there(&new.root.join(new.path.pack())))
            .unwrap_or_else(|| place.clone())
    }

    fn covers(&self, place: &Place) -> bool {
        self.roots().iter().any(|Place { root, .. }| *root == place.root)
    }

    /// Where `text` points before links are followed: in the first folder that has its pack.
    fn locate(&self, text: &str) -> Result<Place> {
        if text.starts_with(source::PREFIX) {
            refuse!(
                "{text} is in ComfyUI's own source, which can only be read, listed and searched."
            );
        }
        let roots = self.roots();
        for folder in self.folders.iter().chain(roots.iter().map(|root| &root.root)) {
            if let Some(rest) = strip_folder(text, folder) {
                let root = dunce::canonicalize(folder).map_err(PackError::cannot("open", text))?;
                return Ok(Place { root, path: PackPath::parse(&format!("./{rest}"))? });
            }
        }
        let path = PackPath::parse(text)?;
        let holder = roots.iter().find(|root| is_there(&root.root.join(path.pack())));
        match holder.or(roots.first()) {
            Some(root) => Ok(Place { root: root.root.clone(), path }),
            None => refuse!("This ComfyUI has no custom_nodes folder. Create it and try again."),
        }
    }

    fn follow(&self, spelled: &Place, access: Access) -> Result<Place> {
        let roots = self.roots();
        let inside = |path: &Path| {
            let real = real_path(path)?;
            roots.iter().find_map(|Place { root, .. }| {
                Some((root.clone(), real.strip_prefix(real_path(root)?).ok()?.to_str()?.to_owned()))
            })
        };
        let pack = spelled.path.pack();
        if inside(&spelled.root.join(pack)).is_none() {
            refuse!(
                "The pack {pack} is a link to somewhere outside custom_nodes, and Duddy does not \
                 follow it. Move the pack into custom_nodes, or add the folder that really holds \
                 it as `custom_nodes` in extra_model_paths.yaml."
            );
        }
        let Some((root, rest)) = inside(&spelled.absolute()) else {
            refuse!("{spelled} goes through a link that leads outside custom_nodes or nowhere.");
        };
        let place = Place { root, path: PackPath::parse(&rest)? };
        if access != Access::Read && place.path.is_root() {
            refuse!("That is custom_nodes itself. Name a pack, or a file in one.");
        }
        if access != Access::Read && self.is_own(&place) {
            refuse!("{spelled} is part of Duddy's own pack, which an agent may only read.");
        }
        if access == Access::Remove && spelled.absolute().is_symlink() {
            refuse!("{spelled} is a link. Duddy does not remove or rename links.");
        }
        Ok(place)
    }

    fn is_own(&self, place: &Place) -> bool {
        let name = self.own_pack.file_name().unwrap_or_default();
        name.eq_ignore_ascii_case(place.path.pack())
            || real_path(&self.own_pack)
                .zip(real_path(&place.absolute()))
                .is_some_and(|(own, path)| path.starts_with(own))
    }

    /// The shortest text that resolves to `place`: absolute if an earlier folder hides its pack.
    pub fn spell(&self, place: &Place) -> String {
        match self.locate(place.path.as_str()) {
            _ if self.is_source(place) => format!("{}{}", source::PREFIX, place.path.as_str()),
            Ok(first) if first.root != place.root => place.absolute().display().to_string(),
            _ => place.to_string(),
        }
    }
}

impl Place {
    pub fn path(&self) -> &PackPath {
        &self.path
    }

    pub fn root_dir(&self) -> Result<Dir> {
        Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())
            .map_err(PackError::cannot("open", self.root.display()))
    }

    /// For git and Python, which open files by themselves.
    pub fn absolute(&self) -> PathBuf {
        let mut path = self.root.clone();
        path.extend(self.path.as_str().split_terminator('/'));
        path
    }

    pub fn parent(&self) -> Option<Self> {
        Some(Self { root: self.root.clone(), path: self.path.parent()? })
    }

    /// A path below this one, judged by its spelling alone.
    pub fn join(&self, rest: &str) -> Result<Self> {
        Ok(Self { root: self.root.clone(), path: self.path.join(rest)? })
    }

    pub fn within(&self, folder: &Self) -> Option<&str> {
        self.path.within(&folder.path).filter(|_| self.root == folder.root)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `path` with the links, junctions and short names of its existing part resolved.
/// `None` if a link leads nowhere.
fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| is_there(ancestor))?;
    let mut real = existing.canonicalize().ok()?;
    real.extend(path.strip_prefix(existing).ok()?);
    Some(real)
}

/// What follows `folder` in `text`. Only text is compared: merely looking up a stranger's UNC
/// path would make Windows log in to that host.
fn strip_folder<'a>(text: &'a str, folder: &Path) -> Option<&'a str> {
    let folder = folder.to_str()?.trim_end_matches(['/', '\\']);
    let (head, rest) = text.split_at_checked(folder.len())?;
    let fold = |path: &str| path.replace('\\', "/").to_lowercase();
    let same = if cfg!(windows) { fold(head) == fold(folder) } else { head == folder };
    (same && (rest.is_empty() || rest.starts_with(['/', '\\']))).then_some(rest)
}
