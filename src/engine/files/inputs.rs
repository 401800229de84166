//! The file of a `load_input` step: finding it, naming its copy, and making that.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{fs, io};

use crate::canvas::input::{Found, InputCopy};
use crate::canvas::problem::{Problem, ProblemKind};
use crate::comfyui::files::Lack;
use crate::comfyui::off_thread;
use crate::engine::Engine;
use crate::media::staging::is_whole_path;
use crate::media::{self, Format};
use crate::plan::change::{Change, Effect, Effects, HostChange, What};
use crate::plan::error::{ErrorKind, Result};
use crate::plan::filing::{Act, Filing, Placed};
use crate::plan::id::PlanId;

const LONGEST_STEM: usize = 150;

/// What a plan's `load_input` steps come to.
#[derive(Default)]
pub struct Loads {
    pub copies: BTreeMap<usize, InputCopy>,
    pub changes: Vec<Change>,
    pub problems: Vec<Problem>,
    /// Also of the steps with problems, so that those tell a caller without the key nothing.
    pub effects: Effects,
}

impl Engine {
    pub(in crate::engine) async fn find_input(
        &self,
        step: usize,
        file: &str,
        loads: &mut Loads,
    ) -> Option<Found> {
        loads.effects.extend(is_whole_path(file).then_some(Effect::Upload));
        match self.try_input(file, loads).await {
            Ok((found, filing)) => {
                if let Some((name, digest)) = filing.copy.clone().zip(filing.digest.clone()) {
                    loads
                        .copies
                        .insert(step, InputCopy { source: filing.file.clone(), digest, name });
                }
                loads.changes.push(Change::new(step, What::Host(HostChange::Filing { filing })));
                Some(found)
            }
            Err(Lack { message, hint }) => {
                loads
                    .problems
                    .push(Problem::new(step, ProblemKind::InvalidValue, message).hint(hint));
                None
            }
        }
    }

    async fn try_input(
        &self,
        file: &str,
        loads: &Loads,
    ) -> std::result::Result<(Found, Filing), Lack> {
        let source = self.source(file).await?;
        let (mut filing, format) = self.describe(Act::Load, &source).await?;
        let Some(format) = format else {
            let message =
                format!("`{}` is no picture, sound or video, by its content.", source.file);
            return Err(Lack::new(message, "A workflow goes to duddy_import_workflow as `file`."));
        };
        if let Some(name) = source.file.strip_prefix("input/") {
            return Ok((Found { name: name.into(), medium: format.medium }, filing));
        }
        let planned = loads.copies.values().map(|it| (it.name.to_lowercase(), it.digest.clone()));
        let (planned, folder) = (planned.collect(), self.comfy.facts().folders.input.clone());
        let digest = filing.digest.clone().unwrap_or_default();
        let name =
            off_thread(move || free_name(&source.file, format, &digest, &folder, &planned)).await;
        filing.copy = Some(name.clone());
        Ok((Found { name, medium: format.medium }, filing))
    }

    /// Does nothing twice.
    pub(in crate::engine) async fn copy_input(
        &self,
        (id, step): (&PlanId, usize),
        InputCopy { source, digest, name }: &InputCopy,
    ) -> Result<()> {
        let path = self.comfy.facts().folders.input.join(name);
        let (file, digest) = (format!("input/{name}"), Some(digest.clone()));
        let placed =
            Placed { file, path: path.clone(), digest: digest.clone(), replaces: false, tab: None };
        let stale = |file: &str| {
            ErrorKind::Stale
                .because(format!("`{file}` changed after the proposal. Propose it again."))
        };
        if path.symlink_metadata().is_ok() {
            if super::placed::digest_at(&path).await != digest {
                return Err(stale(&placed.file));
            }
            // Another plan's copy then goes with the last plan that uses it.
            let is_shared = !self.other_holders(id, &path).is_empty();
            return if is_shared { self.keep_placed(id, step, placed).await } else { Ok(()) };
        }
        let from = self.source(source).await.map_err(|_| stale(source))?.path;
        self.keep_placed(id, step, placed).await?;
        let error = match off_thread(move || copy(&from, &path, digest.as_deref())).await {
            Ok(true) => return Ok(()),
            Ok(false) => stale(source),
            Err(error) => ErrorKind::Unavailable
                .because(format!("`{source}` cannot be copied to the input folder: {error}.")),
        };
        self.forget_placed(id, step);
        Err(error)
    }
}

/// False if the content is not the one that was shown. Nothing is ever replaced.
fn copy(from: &Path, to: &Path, digest: Option<&str>) -> io::Result<bool> {
    let folder = to.parent().ok_or(io::ErrorKind::NotFound)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut source = fs::File::open(from)?;
    io::copy(&mut source, &mut draft)?;
    #[cfg(unix)]
    draft.as_file().set_permissions(source.metadata()?.permissions())?;
    if Some(media::digest(draft.path())?.as_str()) != digest {
        return Ok(false);
    }
    draft.persist_noclobber(to).map(|_| true).map_err(|error| error.error)
}

/// As ComfyUI names an upload: numbered if the name is taken, unless by the same content. The ending
/// follows the content, since ComfyUI serves a file by its ending.
fn free_name(
    file: &str,
    format: Format,
    digest: &str,
    folder: &Path,
    planned: &HashMap<String, String>,
) -> String {
    let own = file.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = own.rsplit_once('.').map_or(own, |(stem, _)| stem);
    let stem = stem.replace(|it: char| it.is_control() || r#"<>:"|?*[]"#.contains(it), "_");
    let stem = stem[..stem.floor_char_boundary(LONGEST_STEM)].trim_matches(['.', ' ']);
    let stem = if stem.is_empty() { "input" } else { stem };
    let is_free = |name: &String| match (planned.get(&name.to_lowercase()), folder.join(name)) {
        (Some(planned), _) => planned == digest,
        (None, path) => {
            path.symlink_metadata().is_err() || media::digest(&path).is_ok_and(|it| it == digest)
        }
    };
    let numbered = (1..).map(|number| format!("{stem} ({number})"));
    let mut names = [stem.to_owned()]
        .into_iter()
        .chain(numbered)
        .map(|it| format!("{it}.{}", format.extension));
    names.find(is_free).expect("numbers do not run out")
}
