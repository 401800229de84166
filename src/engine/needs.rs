//! What it takes for written files to have their effect, and the advice that says so.

use std::collections::BTreeSet;
use std::path::Path;

use super::Engine;
use super::results::Sequel;
use crate::plan::change::is_for_the_page;
use crate::plan::id::PlanId;

const COMPILED: [&str; 4] = ["so", "pyd", "dll", "dylib"];
const PROSE: [&str; 2] = ["md", "rst"];
const MEDIA: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "webp", "svg", "mp4", "webm", "ttf", "otf", "woff", "woff2"];

/// In the order in which to meet them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Requirements(String),
    /// With the reason.
    Restart(String),
    Reload(String),
    Page,
}

impl Engine {
    /// Adds what these files need to what the plan has left open, and gives the advice for it all.
    pub(super) async fn advise_on(&self, id: &PlanId, paths: &[String]) -> Option<Sequel> {
        let mut needs = Vec::new();
        for need in BTreeSet::from_iter(paths.iter().filter_map(|path| self.need_of(path))) {
            let obstacle = match &need {
                Need::Reload(pack) => {
                    let obstacles = self.comfy.inspect_pack(pack, &[]).await.obstacles;
                    obstacles.first().map(|first| Need::Restart(format!("{pack} {first}")))
                }
                _ => None,
            };
            needs.push(obstacle.unwrap_or(need));
        }
        let nothing = || Sequel::Advice("Nothing has to be reloaded for these files.".into());
        self.revise_needs(id, |open| open.extend(needs)).or_else(|| Some(nothing()))
    }

    /// The advice that replaces the plan's earlier advice.
    pub(super) fn meet(&self, id: &PlanId, need: &Need) -> Sequel {
        self.revise_needs(id, |open| _ = open.remove(need)).unwrap_or(Sequel::Advice(String::new()))
    }

    fn revise_needs(
        &self,
        id: &PlanId,
        change: impl FnOnce(&mut BTreeSet<Need>),
    ) -> Option<Sequel> {
        let mut open = BTreeSet::new();
        self.shared.edit(|state| {
            state.amend(id, |plan| {
                change(&mut plan.control.needs);
                open.clone_from(&plan.control.needs);
            });
        });
        let mut steps = Vec::new();
        for need in &open {
            steps.push(match need {
                Need::Requirements(pack) => format!("node_pack `install_requirements` for {pack}"),
                Need::Restart(why) => format!("`restart`, since {why}"),
                Need::Reload(pack) => format!("node_pack `reload` of {pack}"),
                Need::Page => "`reload_page`".into(),
            });
            if matches!(need, Need::Restart(_)) {
                break;
            }
        }
        let advice = format!("For the change to take effect, propose {}.", steps.join(", then "));
        (!steps.is_empty()).then_some(Sequel::Advice(advice))
    }

    fn need_of(&self, path: &str) -> Option<Need> {
        let (pack, facts) = (path.split('/').next()?, self.comfy.facts());
        let name = path.rsplit('/').next()?.to_lowercase();
        let ends_in =
            |endings: &[&str]| endings.contains(&name.rsplit('.').next().unwrap_or_default());
        let in_pack = |folder: &Path, root: &Path| folder.starts_with(root.join(pack));
        let mut served = facts.script_folders.values().flat_map(|folder| {
            facts
                .custom_nodes
                .iter()
                .filter(move |root| in_pack(folder, root))
                .map(move |root| (folder, root))
        });
        let is_served = served.clone().any(|(folder, root)| root.join(path).starts_with(folder));
        Some(match name.as_str() {
            _ if path.contains("/.") || !name.contains('.') || ends_in(&PROSE) => return None,
            "requirements.txt" => Need::Requirements(pack.into()),
            "prestartup_script.py" => Need::Restart(format!("{path} runs only as ComfyUI starts")),
            _ if ends_in(&COMPILED) => Need::Restart(format!("{path} is compiled")),
            _ if is_served && !ends_in(&["py"]) => Need::Page,
            _ if is_for_the_page(path) && served.next().is_some() => Need::Page,
            _ if is_for_the_page(path) => {
                Need::Restart(format!("ComfyUI serves no page scripts of {pack} yet"))
            }
            _ if ends_in(&MEDIA) => return None,
            _ => Need::Reload(pack.into()),
        })
    }
}
