//! `to` and `sweep` of `execute`. They change nothing on the canvas.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Checked, Refused, Simulation};
use crate::canvas::aim::{Axis, Feed, Probe, Steering};
use crate::canvas::draft::{Inlet, Key, Outlet, Role};
use crate::canvas::edit::{AimEdit, AxisEdit};
use crate::canvas::graph::{NodeId, Source, Target};
use crate::canvas::price::PaidNode;
use crate::canvas::problem::ProblemKind::{InvalidStep, InvalidValue};
use crate::canvas::secret::redact;
use crate::canvas::value;

/// By an output's type, best first: the nodes that show it, each with the input that the one before feeds.
const VIEWERS: [(&str, &[(&str, &str)]); 6] = [
    ("IMAGE", &[("PreviewImage", "images")]),
    (
        "VIDEO",
        &[("GetVideoComponents", "video"), ("ImageFromBatch", "image"), ("PreviewImage", "images")],
    ),
    ("LATENT", &[("VAEDecode", "samples"), ("PreviewImage", "images")]),
    ("MASK", &[("MaskPreview", "mask")]),
    ("AUDIO", &[("PreviewAudio", "audio")]),
    ("", &[("PreviewAny", "source")]),
];

impl Simulation<'_> {
    /// Gives the paid nodes that such a run would reach.
    pub fn aim(&mut self, index: usize, to: &Value, sweep: &Value) -> Vec<PaidNode> {
        self.step = index;
        let (mut steering, mut reached) = (Steering::default(), Vec::new());
        let edit = AimEdit::parse(index, to, sweep).map_err(|problem| self.problems.push(problem));
        let Ok(AimEdit { to, sweep }) = edit else { return Vec::new() };
        for name in &to {
            _ = self.node(name).and_then(|key| self.run_to(key, &mut steering, &mut reached));
        }
        let mut swept = HashSet::new();
        steering.aim.sweep.extend(sweep.iter().filter_map(|axis| self.axis(axis, &mut swept).ok()));
        steering.expects = self.steps.remove(&index).unwrap_or_default().expects;

        let mut paid = self.paid_nodes();
        if let Some(needed) = self.draft.upstream(reached).filter(|_| !to.is_empty()) {
            paid.retain(|it| self.draft.key(&it.node.id).is_some_and(|key| needed.contains(&key)));
        }
        // A price goes by values, and the canvas has only one of each.
        let may_set = |node: &NodeId, at: &Inlet| {
            self.draft[at.node].role != Role::Plain || self.id(at.node) == *node
        };
        for PaidNode { node, price } in &mut paid {
            price.take_if(|_| swept.iter().any(|at| may_set(&node.id, at)));
        }
        self.steerings.extend((!steering.aim.is_empty()).then_some((index, steering)));
        paid
    }

    fn run_to(&mut self, key: Key, steering: &mut Steering, reached: &mut Vec<Key>) -> Checked {
        let label = self.label(key);
        if !self.draft.runs(key) {
            let message = format!("{label} is muted or bypassed, so no run reaches it.");
            return Err(self.refuse(
                InvalidStep,
                message,
                "Make it active first, or name another.",
            ));
        }
        if steering.aim.to.contains(&label) {
            return Ok(());
        }
        let is_output = |key: &Key| {
            self.draft[*key].spec.is_some_and(|it| it.is_output) && self.draft.runs(*key)
        };
        let outputs = Vec::from_iter(self.draft.family(key).into_iter().filter(is_output));
        if outputs.is_empty() {
            let Some(probes) = self.probes(key, reached) else {
                let message = format!("{label} gives nothing that a run could show.");
                return Err(self.refuse(InvalidStep, message, "Name a node before or after it."));
            };
            steering.outputs.extend(probes.last().map(|probe| probe.id.clone()));
            steering.probes.extend(probes);
        }
        steering.outputs.extend(outputs.iter().map(|key| self.id(*key)));
        steering.aim.to.push(label);
        reached.extend(outputs);
        Ok(())
    }

    fn probes(&self, key: Key, reached: &mut Vec<Key>) -> Option<Vec<Probe>> {
        let outlets = (0..self.draft[key].outputs.len()).map(|output| Outlet { node: key, output });
        let outlets = Vec::from_iter(outlets.filter_map(|from| self.draft.maker(from)));
        let vae = self.draft.vae_for(key);
        let (from, viewers) = VIEWERS.into_iter().find_map(|(shown, viewers)| {
            let fits =
                |from: &&Outlet| shown.is_empty() || self.draft.output(**from).slot_type == shown;
            let is_installed = viewers.iter().all(|(name, _)| self.catalog.get(name).is_some());
            let can_show = is_installed && (shown != "LATENT" || vae.is_some());
            Some((*outlets.iter().find(fits).filter(|_| can_show)?, viewers))
        })?;
        reached.push(from.node);
        let mut feed = Feed::Output(Source { node: self.id(from.node), output: from.output });
        let probes = viewers.iter().map(|(class_type, input)| {
            let id = format!("{}_{class_type}", self.id(key).as_str().replace(':', "_"));
            let mut inputs = vec![(
                (*input).to_owned(),
                std::mem::replace(&mut feed, Feed::Value(json!([id, 0]))),
            )];
            match (*class_type, &vae) {
                ("VAEDecode", Some(at)) => {
                    reached.extend(self.draft.source(at).map(|from| from.node));
                    inputs.push((
                        "vae".into(),
                        Feed::AsInput(Target { node: self.id(at.node), input: at.input.clone() }),
                    ));
                }
                ("ImageFromBatch", _) => {
                    inputs.extend(
                        [("batch_index", 0), ("length", 1)]
                            .map(|(name, it)| (name.into(), Feed::Value(it.into()))),
                    );
                }
                _ => {}
            }
            Probe { id: NodeId::new(id), class_type: (*class_type).to_owned(), inputs }
        });
        Some(probes.collect())
    }

    fn axis(
        &mut self,
        AxisEdit { node, widget, values }: &AxisEdit,
        swept: &mut HashSet<Inlet>,
    ) -> Checked<Axis> {
        let key = self.node(node)?;
        let widget = self.widget(key, widget)?;
        let at = Inlet { node: key, input: widget.name.clone() };
        self.check_unlinked(&at)?;
        let name = format!("`{}` of {}", at.input, self.label(key));
        let has_key = values.iter().any(|value| {
            let mut masked = value.clone();
            redact(&mut masked, &|_| false);
            masked != *value
        });
        let fault = match () {
            () if has_key || self.draft.is_secret(key, &widget) => {
                "is or would hold a secret, which a label would show"
            }
            () if !self.draft.runs(key) => "is muted or bypassed, so every run would be the same",
            () if !swept.insert(at.clone()) => "is swept twice",
            () => "",
        };
        if !fault.is_empty() {
            return Err(self.refuse(
                InvalidValue,
                format!("{name} {fault}."),
                "Leave it out of the sweep.",
            ));
        }
        let judged = values.iter().map(|value| {
            let whole = value::laid_over(widget.reading.value(), value);
            let verdict = self.judge(&at, &widget, &whole, false)?;
            Ok(if whole == *value { verdict.kept } else { value.clone() })
        });
        let values = Vec::from_iter(judged).into_iter().collect::<Result<_, Refused>>()?;
        Ok(Axis { node: self.label(key), widget: widget.name, values })
    }
}
