//! The nodes that cost money when the graph runs.

use serde_json::Value;

use super::trace::Supply;
use super::{Draft, Inlet, Key};
use crate::canvas::price::{PaidNode, Price};

impl Draft<'_> {
    pub fn paid_nodes(&self) -> Vec<PaidNode> {
        let paid = self.alive().filter(|(_, node)| node.spec.is_some_and(|spec| spec.paid));
        let running = paid.filter(|(key, _)| self.runs(*key));
        running.map(|(key, node)| PaidNode { node: node.label(), price: self.price(key) }).collect()
    }

    fn price(&self, node: Key) -> Option<Price> {
        let supply = |input: &str| self.supply(&Inlet { node, input: input.to_owned() });
        let value = |name: &str| match supply(name) {
            Some(Supply::Output(_)) => None,
            Some(Supply::Widget(outer)) => self[outer.node].widget(&outer.input)?.reading.value(),
            None => self[node].widget(name).map_or(Some(&Value::Null), |it| it.reading.value()),
        };
        let inputs = self[node].inputs.iter().map(|input| &*input.name);
        let linked: Vec<_> = inputs.filter(|name| supply(name).is_some()).collect();
        self[node].spec?.tariff.as_ref()?.price(value, &linked)
    }
}
