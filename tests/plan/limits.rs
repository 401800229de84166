use duddy::plan::error::ErrorKind;
use duddy::plan::limits::{LONGEST_LIST, LONGEST_WORD, check_json};
use duddy::plan::proposal::parse_steps;
use serde_json::{Value, json};

fn passes(json: &Value) -> bool {
    check_json(&json.to_string(), 100)
        .map_err(|it| assert_eq!(it.kind, ErrorKind::TooLarge))
        .is_ok()
}

#[test]
fn values_are_counted_however_they_are_quoted() {
    let (few, many) = (json!(vec![1000; 75]), json!(vec![1000; 110]));
    let disguises: [fn(&Value) -> Value; 5] = [
        |list| json!({"pos": list}),
        |list| json!({"pos": list.to_string()}),
        |list| json!({"steps": json!([{"args": json!({"pos": list}).to_string()}]).to_string()}),
        |list| json!({"workflow": format!("\u{feff} // A comment.\n{list}")}),
        |list| json!({"workflow": format!("[[0,],{list}]")}),
    ];
    for disguise in disguises {
        assert!(passes(&disguise(&few)), "{}", disguise(&few));
        assert!(!passes(&disguise(&many)), "{}", disguise(&many));
    }
    assert!(passes(&json!(vec![json!([]); 30])) && !passes(&json!(vec![json!({}); 35])));
    assert!(!passes(&json!([few.to_string(), few.to_string()])));
}

#[test]
fn a_files_text_and_prose_count_as_one() {
    let list = json!(vec![0; 1000]).to_string();
    assert!(passes(&json!({"content": list, "patch": list, "text": "a cat, ".repeat(1000)})));
}

#[test]
fn names_and_lists_are_bounded_and_what_is_written_is_not() {
    let refusal = |args: Value| {
        let refused = parse_steps(json!([{"kind": "note", "args": args}])).err();
        refused.map(|error| error.problems[0].message.clone()).unwrap_or_default()
    };
    let (long, ids) = ("字".repeat(LONGEST_WORD + 1), json!(vec![1; LONGEST_LIST + 1]));
    assert_eq!(refusal(json!({"query": long})), "`query` may hold 2000 characters at most");
    assert_eq!(refusal(json!({"paths": [long]})), "`paths` may hold 2000 characters at most");
    assert_eq!(refusal(json!({"pos": ids})), "`pos` may hold 10000 items at most");
    assert_eq!(refusal(json!({"pos": ids.to_string()})), "`pos` may hold 10000 items at most");
    assert!(refusal(json!({"widgets": {&long: 1}})).starts_with("a name in `widgets`"));
    let fitting = json!({
        "query": "字".repeat(LONGEST_WORD), "node_ids": json!(vec![1; LONGEST_LIST]).to_string(),
        "content": long, "value": long, "widgets": {"text": long},
    });
    assert_eq!(refusal(fitting), "");
}
