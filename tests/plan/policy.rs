use duddy::engine::kinds;
use duddy::plan::change::Effect;
use duddy::plan::policy::{
    ACTION_ALLOW, APPROVAL, PRESET, Policy, STEP_ALLOW, TOOL_ALLOW, TOOL_DENY, TOOL_MODE, VARIABLES,
};
use duddy::tools::{self, Admitted};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::variables;

fn policy(set: &[(&str, &str)]) -> Policy {
    Policy::read(variables(set)).unwrap()
}

/// Whether the call gets to its handler directly, through `call_tool`, and as a step.
fn doors(policy: &Policy, tool: &str, action: &Value) -> [bool; 3] {
    let args = json!({"action": action});
    let admitted = |name, args: Value| {
        let admitted = tools::admit(policy, name, serde_json::from_value(args).unwrap());
        matches!(admitted, Ok(Admitted::Call(..)))
    };
    [
        admitted(tool, args.clone()),
        admitted("call_tool", json!({"name": tool, "args": args})),
        policy.check_step(tool, &args).is_ok(),
    ]
}

#[test]
fn only_the_very_pair_that_is_listed_passes_any_door() {
    let listed = "node_pack:read, get_selection:write";
    let policy = policy(&[(ACTION_ALLOW, listed), (TOOL_MODE, "compact")]);
    for passing in [json!("read"), Value::Null] {
        assert_eq!(doors(&policy, "node_pack", &passing), [true; 3], "{passing}");
    }
    let near_misses = ["rea", "", "read_all", "read:", "READ", "Read", " read", "read ", "read\n"];
    let not_strings = [json!(["read"]), json!({"read": 1}), json!(1), json!(true), json!(false)];
    let crossed = json!("write");
    for action in near_misses.map(Value::from).into_iter().chain(not_strings).chain([crossed]) {
        assert_eq!(doors(&policy, "node_pack", &action), [false; 3], "{action}");
        let refusal = policy.check_call("node_pack", Some(&action)).unwrap_err();
        assert!(refusal.message.contains(ACTION_ALLOW), "{refusal}");
    }
    assert_eq!(doors(&policy, "get_selection", &json!("read")), [false; 3]);
    for tool in ["node_pac", "node_pack_x", "NODE_PACK", " node_pack"] {
        assert!(policy.check_call(tool, Some(&json!("read"))).is_err(), "{tool}");
    }
}

#[test]
fn a_setting_that_cannot_be_read_is_an_error_that_names_it() {
    let rules =
        ["", " ", "node_pack", "node_pack:", ":read", "node_pack:*", "*", "node_pack:read,"];
    let more_rules = ["Node_pack:read", "node_pack: read", "a:b:c", "1a:b", "a:b c:d"];
    let others = [
        (APPROVAL, "yes please"),
        (APPROVAL, "code,files"),
        (APPROVAL, "code,auto"),
        (APPROVAL, ","),
        (PRESET, "read-only"),
        (TOOL_MODE, "small"),
        (TOOL_ALLOW, ""),
        (TOOL_DENY, "duddy_*"),
        (STEP_ALLOW, ""),
        (STEP_ALLOW, "create"),
    ];
    for bad in rules.into_iter().chain(more_rules).map(|rule| (ACTION_ALLOW, rule)).chain(others) {
        let error = Policy::read(variables(&[bad]))
            .and_then(|it| it.check_kinds(kinds::names()))
            .unwrap_err();
        assert!(error.message.starts_with(bad.0), "{bad:?}: {error}");
    }
}

#[test]
fn deny_wins_and_a_step_obeys_the_tool_that_it_wraps() {
    let policy = policy(&[(TOOL_ALLOW, "duddy_ping, node_pack"), (TOOL_DENY, "Node_Pack")]);
    let listed: Vec<_> = tools::listed(&policy).iter().map(|tool| tool.name).collect();
    assert_eq!(listed, ["duddy_ping"]);
    for kind in ["node_pack", "rollback", "set_widget_text", "get_selection"] {
        assert!(policy.check_step(kind, &json!({})).is_err(), "{kind}");
    }
    assert!(policy.check_step("connect", &json!({})).is_ok());
}

#[test]
fn modes_and_presets_judge_by_effect() {
    use Effect::*;
    let all = Effect::ALL;
    let those =
        |test: &dyn Fn(Effect) -> bool| all.into_iter().filter(|it| test(*it)).collect::<Vec<_>>();
    let waiting = |set: &[_]| those(&|effect| policy(set).approval().gates(&[effect].into()));
    let allowed =
        |name| those(&|effect| policy(&[(PRESET, name)]).check_effects(&[effect].into()).is_ok());

    assert_eq!(waiting(&[]), [File, Code, Git, Spend, Download, Upload]);
    assert_eq!(waiting(&[(APPROVAL, "auto")]), waiting(&[]));
    assert_eq!(waiting(&[(APPROVAL, "code")]), [Code]);
    assert_eq!(waiting(&[(APPROVAL, "Spend, code,")]), [Code, Spend]);
    assert_eq!(waiting(&[(APPROVAL, "FALSE")]), []);
    assert_eq!(waiting(&[(APPROVAL, "risky")]), all[1..]);
    assert_eq!(waiting(&[(APPROVAL, " True ")]), all);
    assert!(policy(&[(APPROVAL, "1")]).approval().gates(&[].into()));
    assert_eq!(allowed("readonly"), []);
    assert_eq!(allowed("safe"), [Edit, Delete]);
}

#[test]
fn a_client_can_tighten_and_never_loosen() {
    let server = policy(&[(APPROVAL, "risky"), (TOOL_DENY, "node_pack"), (PRESET, "safe")]);
    let with = |own: &[_]| server.clone().tightened(variables(own)).unwrap();

    let loose = with(&[(APPROVAL, "0"), (TOOL_ALLOW, "node_pack"), (PRESET, "full")]);
    assert_eq!(loose.approval().mode(), "risky");
    assert!(!loose.lists("node_pack"));
    assert!(loose.check_effects(&[Effect::Run].into()).is_err());

    let tight = with(&[(APPROVAL, "1"), (STEP_ALLOW, "note")]);
    assert_eq!(tight.approval().mode(), "manual");
    assert!(tight.check_step("connect", &json!({})).is_err());
    let never = policy(&[(APPROVAL, "0")]).tightened(variables(&[])).unwrap();
    assert!(never.approval().waiting().is_empty());
    let both = policy(&[(APPROVAL, "code")]).tightened(variables(&[(APPROVAL, "run")])).unwrap();
    assert_eq!(*both.approval().waiting(), [Effect::Run, Effect::Code].into());
}

#[test]
fn without_the_key_nothing_goes_beyond_comfyuis_own_routes() {
    use Effect::*;
    let keyless = policy(&[(APPROVAL, "0"), (TOOL_MODE, "compact")]).without_key();
    let allowed = Effect::ALL.into_iter().filter(|it| keyless.check_effects(&[*it].into()).is_ok());
    assert_eq!(Vec::from_iter(allowed), [Edit, Delete, Run, Spend, Save]);
    assert_eq!(doors(&keyless, "node_pack", &json!("read")), [false; 3]);
    assert_eq!(doors(&keyless, "get_selection", &Value::Null), [true; 3]);
    assert!(keyless.lists("node_pack"));
    let refusal = keyless.check_call("node_pack", None).unwrap_err();
    assert!(refusal.message.contains("`duddy key`"), "{refusal}");
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_text_is_a_policy_or_an_error_naming_its_variable(
        name in prop::sample::select(&VARIABLES[..]),
        value in "[a-zA-Z0-9_:,* \n]{0,12}|\\PC{0,12}",
    ) {
        match Policy::read(variables(&[(name, &value)])) {
            Err(error) => prop_assert!(error.message.starts_with(name)),
            Ok(policy) => {
                let passes = policy.check_call("node_pack", Some(&json!("write"))).is_ok();
                prop_assert!(name != ACTION_ALLOW || !passes);
            }
        }
    }
}
