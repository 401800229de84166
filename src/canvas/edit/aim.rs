//! The arguments `to` and `sweep` of `execute`.

use serde_json::{Value, json};

use super::NodeName;
use super::args::{Args, IDS_OR_REFS, NAME, Shape, unwrapped};
use crate::canvas::aim::MOST_COMBINATIONS;
use crate::canvas::problem::Problem;

const MOST_AXES: usize = 16;

const AXES: Shape<Vec<Value>> =
    Shape("a list of {ref or node_id, widget, values}", |it| match unwrapped(it).into_owned() {
        Value::Array(axes) => Some(axes),
        axis => axis.is_object().then(|| vec![axis]),
    });
const VALUES: Shape<Vec<Value>> = Shape("a list of at least one value", |it| {
    unwrapped(it).as_array().filter(|values| !values.is_empty()).cloned()
});

pub struct AimEdit {
    pub to: Vec<NodeName>,
    pub sweep: Vec<AxisEdit>,
}

pub struct AxisEdit {
    pub node: NodeName,
    pub widget: String,
    pub values: Vec<Value>,
}

impl AimEdit {
    pub fn parse(step: usize, to: &Value, sweep: &Value) -> Result<Self, Problem> {
        let args =
            Args::new(step, "execute", &json!({"to": to, "sweep": sweep}), &["to", "sweep"])?;
        let axis = |axis: &Value| {
            let args = Args::new(step, "sweep", axis, &["ref", "node_id", "widget", "values"])?;
            let (widget, values) =
                (args.required("widget", NAME)?, args.required("values", VALUES)?);
            Ok(AxisEdit { node: args.node("")?, widget, values })
        };
        let axes = args.optional("sweep", AXES)?.unwrap_or_default();
        if axes.len() > MOST_AXES {
            return Err(args.problem(&format!("sweeps {MOST_AXES} widgets at most")));
        }
        let sweep = axes.iter().map(axis).collect::<Result<Vec<_>, Problem>>()?;
        let counts = || sweep.iter().map(|axis| axis.values.len());
        let count = counts().fold(1, usize::saturating_mul);
        if count > MOST_COMBINATIONS {
            let factors = Vec::from_iter(counts().map(|it| it.to_string())).join(" × ");
            let problem =
                args.problem(&format!("would sweep {count} combinations, of {factors} values"));
            return Err(problem.hint(format!("Use {MOST_COMBINATIONS} at most, or several steps.")));
        }
        Ok(Self { to: args.optional("to", IDS_OR_REFS)?.unwrap_or_default(), sweep })
    }
}
