//! What a problem tells the agent to do next.

use super::Simulation;
use crate::canvas::draft::Draft;
use crate::canvas::remark::Remark;

/// Finding the nearest name reads a whole list, and nobody reads more hints than this.
pub(super) const MOST_HINTS: usize = 100;

/// The next move for the agent: a sentence, or a [`Search`] that finds one.
pub(super) trait Hint<'a> {
    fn write(self, simulation: &mut Simulation<'a>) -> Option<String>;

    fn remark(&self) -> Option<&Remark> {
        None
    }
}

pub(super) struct Search<F>(pub F);

/// For what a person may read too.
impl<'a, H: Hint<'a>> Hint<'a> for (H, Remark) {
    fn write(self, simulation: &mut Simulation<'a>) -> Option<String> {
        self.0.write(simulation)
    }

    fn remark(&self) -> Option<&Remark> {
        Some(&self.1)
    }
}

impl Hint<'_> for &str {
    fn write(self, _: &mut Simulation) -> Option<String> {
        Some(self.to_owned())
    }
}

impl Hint<'_> for () {
    fn write(self, _: &mut Simulation) -> Option<String> {
        None
    }
}

impl<'a, F: FnOnce(&Draft<'a>) -> String> Hint<'a> for Search<F> {
    fn write(self, simulation: &mut Simulation<'a>) -> Option<String> {
        simulation.hints_left = simulation.hints_left.checked_sub(1)?;
        Some(self.0(&simulation.draft))
    }
}
