//! `load_input`.

use super::{Checked, Refused, Simulation};
use crate::canvas::catalog::spec::{Domain, Listing};
use crate::canvas::draft::Key;
use crate::canvas::edit::NodeName;
use crate::canvas::graph::Widget;
use crate::canvas::input::{Found, Medium};
use crate::canvas::problem::ProblemKind::{InvalidValue, UnknownWidget};

/// Packs that add their upload button by a script do not say so in the catalog.
const USUAL_NAMES: [&str; 4] = ["image", "video", "audio", "file"];

impl Simulation<'_> {
    pub(super) fn load_input(
        &mut self,
        node: &NodeName,
        widget: Option<&str>,
        found: Option<&Found>,
    ) -> Checked {
        let key = self.node(node)?;
        let widget = match widget {
            Some(name) => self.widget(key, name)?,
            None => self.only_loader(key)?,
        };
        let what = format!("`{}` of {}", widget.name, self.label(key));
        if widget.widget_type != "combo" {
            let message = format!("{what} is no list of input files.");
            return Err(self.refuse(
                InvalidValue,
                message,
                "Use a node that has an upload button.",
            ));
        }
        let found = found.ok_or(Refused)?;
        let inner = self.draft.behind(key, &widget.name);
        let wanted = Medium::named_in(&inner.input)
            .or_else(|| Medium::named_in(&self.draft[inner.node].node_type));
        if let Some(wanted) = wanted.filter(|wanted| !found.serves_as(*wanted)) {
            let (wanted, given) = (wanted.noun(), found.medium.noun());
            let message = format!("{what} takes {wanted}, and the file is {given}.");
            return Err(self.refuse(
                InvalidValue,
                message,
                &*format!("Use a node that loads {given}."),
            ));
        }
        self.coming_inputs.push(found.name.as_str().into());
        self.set_widget(key, &widget.name, &found.name.as_str().into())
    }

    fn only_loader(&mut self, key: Key) -> Checked<Widget> {
        let loaders = self.loaders(key);
        let (count, hint) = match &loaders[..] {
            [only] => return Ok((*only).clone()),
            [] => {
                let others = self.draft.alive().map(|(key, _)| key);
                let others = others.filter(|other| !self.loaders(*other).is_empty()).take(5);
                match Vec::from_iter(others.map(|other| self.label(other).to_string())).join(", ") {
                    none if none.is_empty() => ("no", "Create a node that does first.".to_owned()),
                    others => ("no", format!("These have one: {others}.")),
                }
            }
            several => {
                let names = Vec::from_iter(several.iter().map(|it| format!("`{}`", it.name)));
                ("more than one", format!("Give `widget`: one of {}.", names.join(", ")))
            }
        };
        let message = format!("{} has {count} widget that loads a file.", self.label(key));
        Err(self.refuse(UnknownWidget, message, &*hint))
    }

    fn loaders(&self, key: Key) -> Vec<&Widget> {
        let loads = |widget: &&Widget| {
            let inner = self.draft.behind(key, &widget.name);
            let spec = self.draft[inner.node].field(&inner.input).and_then(|it| it.spec.widget());
            match spec.map(|spec| &spec.domain) {
                Some(Domain::Choice { listing: Listing::Uploads, .. }) => true,
                _ => widget.widget_type == "combo" && USUAL_NAMES.contains(&inner.input.as_str()),
            }
        };
        self.draft[key].widgets.iter().filter(loads).collect()
    }
}
