//! Judges a value against what the catalog says of its widget.

use serde_json::Value;

use super::{Checked, Search, Simulation};
use crate::canvas::catalog::spec::{Domain, Listing, Origin};
use crate::canvas::draft::{CONTROL, Draft, Inlet};
use crate::canvas::graph::Widget;
use crate::canvas::nearest::nearest;
use crate::canvas::problem::ProblemKind::{InvalidValue, MissingModel};
use crate::canvas::remark::{Remark, Thing};
use crate::canvas::secret::REDACTED;
use crate::canvas::value::{self, Fault, brief};

const CONTROL_MODES: [&str; 5] = ["fixed", "increment", "decrement", "randomize", "increment-wrap"];

pub struct Verdict {
    /// What the page is told to write.
    pub sent: Value,
    /// What the widget will hold then.
    pub kept: Value,
    pub vetted: bool,
}

/// A value for a widget, as messages speak of them.
struct Attempt<'v> {
    value: &'v Value,
    shown: String,
    widget: String,
    thing: Thing,
}

impl Attempt<'_> {
    fn unsuited(&self) -> Remark {
        Remark::Unsuited { thing: self.thing.clone(), value: self.shown.clone() }
    }

    fn missing(&self) -> Remark {
        Remark::MissingFile { thing: self.thing.clone(), file: self.shown.clone() }
    }
}

impl Verdict {
    fn as_given(value: &Value, vetted: bool) -> Self {
        Self { sent: value.clone(), kept: value.clone(), vetted }
    }
}

impl Simulation<'_> {
    pub(super) fn judge(
        &mut self,
        at: &Inlet,
        widget: &Widget,
        value: &Value,
        is_secret: bool,
    ) -> Checked<Verdict> {
        let attempt = |this: &Self| Attempt {
            value,
            shown: if is_secret { REDACTED.into() } else { brief(value) },
            widget: format!("`{}` of {}", at.input, this.label(at.node)),
            thing: this.widget_thing(at),
        };
        if value::has_marker(value) {
            let message = format!(
                "The value for {} is or ends in a marker for withheld text.",
                attempt(self).widget
            );
            let hint = "Send the real value, or leave the widget alone. get_widget_text reads a long text.";
            return Err(self.refuse(InvalidValue, message, hint));
        }
        let is_import = self.context.as_loading;
        let inner = self.draft.behind(at.node, &at.input);
        let spec = self.draft[inner.node].field(&inner.input).and_then(|field| field.spec.widget());
        let control = (spec.is_none() && at.input.starts_with(CONTROL)).then(|| Domain::Choice {
            options: std::sync::Arc::new(CONTROL_MODES.into_iter().map(Value::from).collect()),
            listing: Listing::Complete,
        });
        let Some(domain) = spec.map(|spec| &spec.domain).or(control.as_ref()) else {
            if value::is_inexact(value) {
                self.object_to(&Fault::TooLarge, &attempt(self))?;
            }
            return Ok(Verdict::as_given(value, is_import));
        };
        match value::conform(domain, value) {
            Ok(_) if matches!(domain, Domain::Custom(_)) => Ok(Verdict::as_given(value, is_import)),
            // ComfyUI's loading leaves a number in a text widget or a switch as it is.
            Ok(_) if is_import && matches!(domain, Domain::Text { .. }) => {
                Ok(Verdict::as_given(value, true))
            }
            Ok(_) if is_import && matches!(domain, Domain::Boolean) && value.is_number() => {
                Ok(Verdict::as_given(value, true))
            }
            Ok(sent) => {
                let snapped = value::snapped(domain, &sent).filter(|_| !is_import);
                // Only some frontends round a float, and none snaps a promoted number.
                let is_sure = matches!(domain, Domain::Int(_)) && inner == *at;
                if let Some(snapped) = &snapped {
                    let Attempt { shown, widget, thing, .. } = attempt(self);
                    let verb = if is_sure { "will" } else { "may" };
                    let message = format!(
                        "{shown} is off the step of {widget}; the page {verb} make it {snapped}."
                    );
                    let remark =
                        Remark::OffStep { thing, value: shown, nearest: snapped.to_string() };
                    self.warn(InvalidValue, message, ((), remark));
                }
                let kept = snapped.filter(|_| is_sure).unwrap_or_else(|| sent.clone());
                Ok(Verdict { sent, kept, vetted: true })
            }
            Err(Fault::NotListed) if self.coming_inputs.contains(value) => {
                Ok(Verdict::as_given(value, true))
            }
            Err(Fault::NotListed) => self.unlisted_option(&inner, domain, widget, &attempt(self)),
            Err(fault) => {
                self.object_to(&fault, &attempt(self))?;
                Ok(Verdict::as_given(value, true))
            }
        }
    }

    fn object_to(&mut self, fault: &Fault, attempt: &Attempt) -> Checked {
        let Attempt { shown, widget, .. } = attempt;
        let (message, hint) = match fault {
            Fault::WrongType(wanted) => {
                (format!("{widget} takes {wanted}, not {shown}."), format!("Send {wanted}."))
            }
            Fault::OutOfRange(range) => {
                (format!("{shown} is out of range for {widget}."), format!("Use a number {range}."))
            }
            Fault::TooLarge | Fault::NotListed => (
                format!("The page cannot hold {shown} in {widget}: it rounds numbers above 2^53."),
                "Use a number of at most 9007199254740992.".to_owned(),
            ),
        };
        self.object(InvalidValue, message, (&*hint, attempt.unsuited()))
    }

    fn unlisted_option(
        &mut self,
        at: &Inlet,
        domain: &Domain,
        widget: &Widget,
        attempt: &Attempt,
    ) -> Checked<Verdict> {
        let node = &self.draft[at.node];
        let wanted = value::text(attempt.value).unwrap_or_default();
        if self.coming_models.contains(&wanted) {
            return Ok(Verdict::as_given(attempt.value, true));
        }
        let is_model = value::is_model_file;
        let (listing, lists_models) = match domain {
            Domain::Choice { options, listing } => {
                let first = options.first().and_then(Value::as_str);
                let lists_models =
                    is_model(&wanted) || first.map_or(at.input.contains("_name"), is_model);
                let holds_unlisted = widget.reading.value().is_some_and(|it| !options.contains(it));
                let is_filled_by_script = node.spec.is_some_and(|spec| match spec.origin {
                    Origin::Pack(_) => options.len() <= 1 || holds_unlisted,
                    _ => spec.is_scripted() && options.is_empty(),
                });
                let by_script =
                    is_filled_by_script && !lists_models && *listing == Listing::Complete;
                (if by_script { Listing::InPage } else { *listing }, lists_models)
            }
            _ => (Listing::Complete, false),
        };
        if node.field(&at.input).is_some() && listing != Listing::InPage {
            self.doubted_types.insert(node.node_type.to_string());
        }
        let Attempt { shown, widget, value, thing } = attempt;
        let hint = Search(|_: &Draft| match domain {
            Domain::Choice { options, .. } if options.is_empty() => {
                "Its list is empty: the person must add the file first.".to_owned()
            }
            Domain::Choice { options, .. } => {
                nearest(&wanted, options.iter().filter_map(value::text))
            }
            Domain::Dynamic(variants) => nearest(&wanted, variants.iter().map(|it| &it.key)),
            _ => String::new(),
        });
        match listing {
            Listing::InPage => {
                let message =
                    format!("Only the page can tell whether {shown} is an option of {widget}.");
                let remark = Remark::Doubtful { thing: thing.clone(), value: shown.clone() };
                self.warn(InvalidValue, message, ((), remark));
                return Ok(Verdict::as_given(value, self.context.as_loading));
            }
            // ComfyUI lists no file of a subfolder, nor one marked as an output, and takes both.
            Listing::Uploads if wanted.contains(['/', '\\', '[']) => {
                let message =
                    format!("{shown} is not listed for {widget}; a run fails if it is missing.");
                self.warn(InvalidValue, message, (hint, attempt.missing()));
            }
            Listing::Uploads => {
                self.object(
                    InvalidValue,
                    format!("The input folder has no {shown} for {widget}."),
                    (hint, attempt.missing()),
                )?;
            }
            Listing::Complete if lists_models => {
                self.object(
                    MissingModel,
                    format!("The model {shown} for {widget} is not installed."),
                    (hint, attempt.missing()),
                )?;
            }
            Listing::Complete => {
                self.object(
                    InvalidValue,
                    format!("{shown} is not an option of {widget}."),
                    (hint, attempt.unsuited()),
                )?;
            }
        }
        Ok(Verdict::as_given(value, true))
    }
}
