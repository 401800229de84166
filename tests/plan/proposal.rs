use duddy::engine::kinds;
use duddy::plan::error::ErrorKind;
use duddy::plan::proposal::{MOST_STEPS, Proposal};
use duddy::plan::step::Step;
use proptest::prelude::*;
use serde_json::{Value, json};

/// What the agent is told of a proposal before any canvas is read.
fn verdict(written: Value) -> String {
    let proposal = Proposal::parse(written).and_then(|it| it.check_limits().map(|()| it));
    match proposal {
        Err(error) => error.message,
        Ok(proposal) => {
            let intents = proposal
                .steps
                .iter()
                .enumerate()
                .map(|(index, step)| kinds::check_arguments(index, step));
            let problems = intents.filter_map(Result::err).map(|problem| problem.sentence());
            problems.reduce(|all, next| all + " " + &next).unwrap_or("ok".into())
        }
    }
}

#[test]
fn a_malformed_plan_is_told_the_step_and_the_field() {
    let plan = |step: Value| json!({"title": "t", "steps": [{"kind": "note"}, step]});
    let cases = [
        (json!([]), "not an object"),
        (json!({"steps": [{"kind": "note"}]}), "missing field `title`"),
        (json!({"title": "t", "steps": []}), "`steps` is empty"),
        (json!({"title": "t", "steps": "[{"}), "`steps` is text, but not JSON"),
        (json!({"title": "t", "steps": [], "pace": "fast"}), "`pace`: unknown variant `fast`"),
        (json!({"title": "t", "steps": [], "on_fail": "keep"}), "unknown field `on_fail`"),
        (plan(json!("create_node")), "Step 2: it is not an object"),
        (plan(json!({"args": {}})), "Step 2: missing field `kind`"),
        (plan(json!({"kind": "create_node", "type": "Note"})), "Step 2: unknown field `type`"),
        (plan(json!({"kind": "connect", "args": [1]})), "Step 2: `args`: expected an object"),
        (plan(json!({"kind": "add_node"})), "Step 2: `kind` is `add_node`"),
        (plan(json!({"kind": "rollback"})), "Step 2: missing field `plan_id`"),
        (plan(json!({"kind": "execute", "args": {"batch_count": 101}})), "Step 2: `batch_count`"),
        (plan(json!({"kind": "note", "why": "x".repeat(2001)})), "Step 2: `why` may hold 2000"),
    ];
    for (written, expected) in cases {
        let told = verdict(written);
        assert!(told.contains(expected), "{told:?} lacks {expected:?}");
    }
}

#[test]
fn what_clients_send_as_text_is_read_as_what_it_spells() {
    let clean = json!({"title": "t", "steps": [{"kind": "execute", "args": {"batch_count": 2}}]});
    let steps = json!([{"kind": "execute", "args": r#"{"batch_count": 2}"#}]);
    let texty =
        json!({"title": "t", "steps": format!("\u{feff}{steps}\r\n"), "page": "", "pace": null});
    assert_eq!(json!(Proposal::parse(texty).unwrap()), json!(Proposal::parse(clean).unwrap()));
    let digits = json!([{"kind": "execute", "args": {"batch_count": "2"}}]);
    assert_eq!(verdict(json!({"title": "t", "steps": digits})), "ok");
}

#[test]
fn the_step_limit_is_exact() {
    let of = |count| {
        Proposal::parse(json!({"title": "t", "steps": vec![json!({"kind": "note"}); count]}))
    };
    assert!(of(MOST_STEPS).is_ok());
    let error = of(MOST_STEPS + 1).unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge);
    assert!(error.message.contains("5000"), "{error}");
}

#[test]
fn a_secret_that_a_step_writes_is_not_kept() {
    let steps = [
        Step::new("set_widget", json!({"widget": "api_key", "value": "hush"})),
        Step::new("set_widget_text", json!({"widget": "value", "text": "flows"})),
        Step::new("set_widget", json!({"widget": "text", "value": "hf_hush0123456789abcdefgh"})),
        Step::new("set_widget_text", json!({"widget": "token", "text": "hush"})),
        Step::new("create_node", json!({"widgets": {"password": "hush", "text": "plain"}})),
        Step::new("create_node", json!({"widgets": r#"{"password": "hush"}"#})),
    ];
    let kept = json!(steps.map(|step| step.redacted(&["flows".into()].into()))).to_string();
    assert!(!kept.contains("hush") && !kept.contains("flows") && kept.contains("plain"), "{kept}");
}

fn any_json() -> impl Strategy<Value = Value> {
    let fields = "type|ref|pos|widgets|node_id|from_ref|to_ref|to_slot|widget|value|text|after|title\
                  |refs|node_ids|size|mode|copy_of|parent|plan_id|batch_count|\\PC{0,3}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "[0-9:+\\[\\]{}\",.-]{0,6}|\\PC{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 5, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((fields, inner), 0..5).prop_map(|it| it.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_arguments_are_read_or_refused_by_step(
        kind in prop::sample::select(kinds::names().collect::<Vec<_>>()),
        args in any_json(),
    ) {
        let told = verdict(json!({"title": "t", "steps": [{"kind": kind, "args": args}]}));
        prop_assert!(told == "ok" || told.starts_with("Step 1"), "{}", told);
    }
}
