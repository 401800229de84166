//! The errors of the scripts in the pages, which are logged apart from what ComfyUI prints.

use super::secrets::Secrets;
use super::{Comfy, Event, Level, LogLine, lock, shortened};

const LONGEST_PAGE_ERROR: usize = 500;

impl Comfy {
    /// The errors of the pages' scripts, as [`Self::logs`] gives ComfyUI's.
    pub fn page_logs(&self, least: Level, contains: Option<&str>) -> Vec<LogLine> {
        let heard = lock(&self.0.heard);
        lock(&self.0.page_logs).read(least, contains, &heard.secrets)
    }

    /// Logs an error of a page's script, and gives it as it was logged.
    pub fn log_page_error(&self, script: Option<&str>, line: u32, message: &str) -> String {
        let place = script.map(|script| format!("{}:{line}: ", self.file_of(script)));
        let text = format!("{}{message}", place.unwrap_or_default());
        let text = shortened(&self.mask(&text.replace(char::is_control, " ")), LONGEST_PAGE_ERROR);
        let at = jiff::Timestamp::now().as_duration().as_secs_f64();
        let news =
            lock(&self.0.page_logs).write(at, &format!("[ERROR] {text}\n"), &Secrets::default());
        news.into_iter().map(Event::LogLine).for_each(&self.0.on_event);
        text
    }

    /// A script's path as `node_pack` takes it, given the one that the page loaded it by.
    fn file_of(&self, script: &str) -> String {
        let facts = &self.0.facts;
        let in_pack = || {
            let (name, rest) = script.split_once("/extensions/")?.1.split_once('/')?;
            let folder = facts.script_folders.get(name)?;
            let folder = facts.custom_nodes.iter().find_map(|it| folder.strip_prefix(it).ok())?;
            Some(folder.join(rest).to_string_lossy().replace('\\', "/"))
        };
        in_pack().unwrap_or_else(|| script.to_owned())
    }
}
