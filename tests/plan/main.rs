//! The parts that decide: the state machine, the policy, settings, and what proposals may hold.

mod allowance;
mod choice;
mod download;
mod engine;
mod history;
mod host;
mod install;
mod layers;
mod limits;
mod machine;
mod policy;
mod proposal;
mod room;
mod settings;
mod tools;
mod undo;
mod whereabouts;
mod world;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn variables<'a>(set: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |name| set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
}
