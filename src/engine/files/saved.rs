//! A ComfyUI user's saved workflows, and the tabs that a page has them in.

use std::path::PathBuf;

use crate::canvas::graph::Canvas;
use crate::canvas::nearest::nearest;
use crate::comfyui::files::{Lack, list, relative_name};
use crate::comfyui::off_thread;
use crate::engine::Engine;
use crate::engine::page::frames::{Reply, Request};
use crate::engine::page::pages::PageKey;
use crate::engine::page::sight::READ_PATIENCE;
use crate::plan::error::Result;
use crate::plan::filing::Tab;

pub const FOLDER: &str = "workflows/";
const LONGEST_NAME: usize = 200;

pub struct Shelf {
    home: PathBuf,
    pub tabs: Vec<Tab>,
}

/// `portrait` is `workflows/portrait.json`.
pub fn file_named(name: &str) -> std::result::Result<String, Lack> {
    let refuse = |fault: &str| {
        Lack::new(
            format!("The name `{name}` {fault}."),
            "Use one like `portrait` or `people/anna`.",
        )
    };
    let tidy = relative_name(name).map_err(refuse)?;
    let tidy = tidy.strip_prefix(FOLDER).unwrap_or(&tidy);
    let stem = tidy.strip_suffix(".json").unwrap_or(tidy);
    if stem.is_empty() || stem.split('/').any(|part| part.is_empty() || part.starts_with('.')) {
        return Err(refuse("has a part that is empty or hidden"));
    }
    // ComfyUI decodes a `%` in a file's name once more.
    if stem.len() > LONGEST_NAME || stem.contains(['<', '>', ':', '"', '|', '?', '*', '%']) {
        return Err(refuse("is too long, or has one of < > : \" | ? * %"));
    }
    Ok(format!("{FOLDER}{stem}.json"))
}

impl Shelf {
    pub fn path_of(&self, file: &str) -> PathBuf {
        self.home.join(file)
    }

    pub fn tab(&self, file: &str) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.file == file)
    }

    /// The file of a saved workflow that is there, and its path.
    pub async fn find(&self, name: &str) -> std::result::Result<(String, PathBuf), Lack> {
        let tidy = relative_name(name).map_err(|fault| format!("`{name}` {fault}."));
        let (home, name) = (self.home.clone(), name.to_owned());
        off_thread(move || {
            let all = list(&home.join(FOLDER));
            let stems = || all.iter().filter_map(|it| it.name.strip_suffix(".json"));
            let lack = |message| Lack::new(message, nearest(&name, stems()));
            let tidy = tidy.map_err(lack)?;
            let wanted = tidy.trim_start_matches(FOLDER).trim_end_matches(".json");
            let stem = stems().find(|it| *it == wanted);
            let stem = stem.or_else(|| stems().find(|it| it.eq_ignore_ascii_case(wanted)));
            // Empty files are not listed.
            let is_empty = || home.join(format!("{FOLDER}{wanted}.json")).is_file();
            let stem = stem.ok_or_else(|| match is_empty() {
                true => Lack::new(format!("The file of `{name}` is empty."), "Save it again."),
                false => lack(format!("There is no saved workflow `{name}`.")),
            })?;
            let file = format!("{FOLDER}{stem}.json");
            Ok((file.clone(), home.join(file)))
        })
        .await
    }
}

impl Engine {
    /// Of the page's user. Without a page, of the only user that most ComfyUIs have.
    pub async fn shelf(&self, page: Option<&PageKey>) -> Shelf {
        let (user, tabs) = match page {
            Some(page) => match self.ask(page, Request::Tabs).await {
                Ok(Reply::Tabs { user, tabs }) => (user, tabs),
                _ => Default::default(),
            },
            None => Default::default(),
        };
        let user =
            relative_name(&user).ok().filter(|it| !it.contains('/') && !it.starts_with("__"));
        let home = self.comfy.facts().data_dir.with_file_name(user.as_deref().unwrap_or("default"));
        Shelf { home, tabs }
    }

    /// A saved workflow's canvas, while the page's stays as it is. With `as_open`, a tab's unsaved
    /// work counts.
    pub async fn peek(&self, page: &PageKey, file: &str, as_open: bool) -> Result<Canvas> {
        match self.ask(page, Request::Peek { file, as_open }).await? {
            Reply::Peeked { canvas } => Ok(canvas),
            other => Err(other.into_error()),
        }
    }

    pub(in crate::engine) async fn ask(
        &self,
        page: &PageKey,
        request: Request<'_>,
    ) -> Result<Reply> {
        let call = self.shared.edit(|state| state.pages.call(page, request));
        Ok(call.reply(READ_PATIENCE).await?)
    }
}
