use duddy::canvas::problem::ProblemKind;
use duddy::plan::error::ErrorKind;
use duddy::plan::machine::{Event, Gate, Machine};
use duddy::plan::outcome::{Failure, UndoReport};
use duddy::plan::review::PlanState::{self, *};
use duddy::plan::token::{Digest, Token};
use jiff::Timestamp;
use proptest::prelude::*;

const STEPS: usize = 3;
const DEADLINE: i64 = 100;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn gated(scope: &str) -> Machine {
    Machine::new(STEPS, Some(Gate::new(Digest::of(&scope), at(DEADLINE))))
}

fn approve(token: &Token, second: i64) -> Event {
    Event::Approve { token: token.clone(), by: "AI-TEST".into(), now: at(second) }
}

fn stored(machine: &Machine) -> String {
    format!("{} {:?}", machine.state(), machine.course())
}

/// `None` stands for a restart of the server.
fn event() -> impl Strategy<Value = Option<Event>> {
    let token = || prop_oneof![Just("a"), Just("b")].prop_map(Token::presented);
    let failure = Failure::new(ProblemKind::StepFailed, "it threw");
    let event = prop_oneof![
        8 => token().prop_map(|token| Event::Offer { token }),
        8 => (token(), 0..DEADLINE + 20).prop_map(|(token, second)| approve(&token, second)),
        4 => Just(Event::AutoApprove),
        12 => (0..=STEPS + 1).prop_map(|count| Event::Send { count }),
        20 => (0..=STEPS).prop_map(|index| Event::Applied { index }),
        3 => Just(Event::Return),
        3 => Just(Event::AskAgain { gate: Gate::new(Digest::of(&"the rest"), at(DEADLINE)) }),
        1 => Just(Event::Reject { reason: None }),
        1 => (0..DEADLINE * 2).prop_map(|second| Event::Expire { now: at(second) }),
        1 => Just(Event::Fail { failure, rollback: None }),
        1 => Just(Event::Abort { reason: None }),
        2 => (0..=STEPS).prop_map(|cursor| Event::Recount { cursor }),
        2 => any::<bool>().prop_map(|remains| Event::RollBack { report: UndoReport::default(), remains }),
    ];
    prop::option::weighted(0.97, event)
}

fn is_in_contract(from: PlanState, to: PlanState) -> bool {
    from == to
        || matches!(
            (from, to),
            (Proposed, Approved | Rejected | Expired)
                | (Approved, Applying)
                | (Applying, Done | Proposed)
                | (Proposed | Approved | Applying, Failed | Aborted)
                | (Done | Failed | Aborted, RolledBack)
        )
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Here,
    Out,
    Applied,
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn no_step_is_sent_without_approval_or_twice(
        is_gated: bool,
        events in prop::collection::vec(event(), 0..60),
    ) {
        let mut machine = if is_gated { gated("plan") } else { Machine::new(STEPS, None) };
        let mut is_gated = is_gated;
        let (mut offered, mut approved, mut fates) = (None, false, [Fate::Here; STEPS]);
        for event in events {
            let (before, state) = (stored(&machine), machine.state());
            let Some(event) = event else {
                machine = Machine::resume(state, machine.course().clone());
                offered = None;
                continue;
            };
            let cursor = machine.course().cursor;
            if machine.handle(&event).is_err() {
                prop_assert_eq!(stored(&machine), before, "a refused {:?} changed it", event);
                continue;
            }
            prop_assert!(is_in_contract(state, machine.state()), "{state} → {}", machine.state());
            match event {
                Event::Offer { token } => offered = Some(token),
                Event::Approve { token, now, .. } => {
                    prop_assert!(!approved && offered == Some(token) && now < at(DEADLINE));
                    approved = true;
                }
                Event::AutoApprove => {
                    prop_assert!(!is_gated && !approved);
                    approved = true;
                }
                Event::Send { count } => {
                    prop_assert!(approved && !state.has_ended());
                    prop_assert!(fates[..cursor].iter().all(|fate| *fate == Fate::Applied));
                    for fate in &mut fates[cursor..cursor + count] {
                        prop_assert_eq!(std::mem::replace(fate, Fate::Out), Fate::Here);
                    }
                }
                Event::Applied { index } => {
                    prop_assert_eq!(std::mem::replace(&mut fates[index], Fate::Applied), Fate::Out);
                }
                Event::AskAgain { .. } => {
                    prop_assert!(!fates.contains(&Fate::Out));
                    (is_gated, offered, approved) = (true, None, false);
                }
                Event::Return => fates[cursor..].fill(Fate::Here),
                _ => {}
            }
            if machine.state() == Done {
                prop_assert_eq!(fates, [Fate::Applied; STEPS]);
            }
        }
    }
}

#[test]
fn a_token_works_once_before_the_deadline_and_only_until_the_next_is_offered() {
    let (old, new) = (Token::random(), Token::random());
    let mut machine = gated("plan");
    let mut kind = |event| machine.handle(&event).err().map(|error| error.kind);
    let refused = Some(ErrorKind::Forbidden);

    assert_eq!(kind(approve(&old, 0)), refused, "before any offer");
    assert_eq!(kind(Event::Offer { token: old.clone() }), None);
    assert_eq!(kind(Event::Offer { token: new.clone() }), None);
    assert_eq!(kind(approve(&old, 0)), refused, "replaced");
    assert_eq!(kind(approve(&new, DEADLINE)), refused, "expired");
    assert_eq!(kind(Event::Send { count: 1 }), Some(ErrorKind::NotApproved));
    assert_eq!(kind(approve(&new, DEADLINE - 1)), None);
    assert_eq!(kind(approve(&new, DEADLINE - 1)), refused, "spent");
    assert_eq!(kind(Event::Send { count: STEPS }), None);
    assert_eq!(kind(Event::Applied { index: 1 }), Some(ErrorKind::StaleResult));
    (0..STEPS).for_each(|index| assert_eq!(kind(Event::Applied { index }), None));
    assert_eq!(kind(Event::Return), Some(ErrorKind::IllegalTransition));
    assert_eq!(machine.state(), Done);
}

#[test]
fn a_proposal_expires_at_its_deadline_and_not_before() {
    let mut machine = gated("plan");
    assert!(machine.handle(&Event::Expire { now: at(DEADLINE - 1) }).is_err());
    machine.handle(&Event::Expire { now: at(DEADLINE) }).unwrap();
    assert_eq!(machine.state(), Expired);
}

#[test]
fn a_token_is_neither_stored_nor_printed() {
    let (token, mut machine) = (Token::random(), gated("plan"));
    let offer = Event::Offer { token: token.clone() };
    machine.handle(&offer).unwrap();
    let shown = format!("{offer:?} {}", stored(&machine));
    assert_eq!(token.reveal().len(), 64);
    assert!(!shown.contains(token.reveal()), "{shown}");
}

#[test]
fn refusing_the_rest_stops_a_plan_so_that_its_applied_steps_can_be_undone() {
    for refusal in [Event::Reject { reason: None }, Event::Expire { now: at(DEADLINE) }] {
        let mut machine = Machine::new(STEPS, None);
        let gate = Gate::new(Digest::of(&"the rest"), at(DEADLINE));
        let applied = [Event::AutoApprove, Event::Send { count: 1 }, Event::Applied { index: 0 }];
        for event in applied.into_iter().chain([Event::AskAgain { gate }, refusal]) {
            machine.handle(&event).unwrap();
        }
        assert_eq!((machine.state(), machine.course().cursor), (Aborted, 1));
    }
}
