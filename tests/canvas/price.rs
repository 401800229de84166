use duddy::canvas::price::{Price, Tariff};
use serde_json::{Value, json};

fn price(rule: &str, values: &Value, linked: &[&str]) -> Option<Price> {
    let widgets = json!([{"name": "size", "type": "COMBO"}, {"name": "count", "type": "INT"}]);
    let depends_on = json!({"widgets": widgets, "inputs": ["mask"], "input_groups": ["images"]});
    let tariff: Tariff =
        serde_json::from_value(json!({"expr": rule, "depends_on": depends_on})).unwrap();
    tariff.price(|name| values.get(name), linked)
}

#[test]
fn a_rule_sees_values_and_links_as_the_frontend_gives_them() {
    let rule = r#"{"type": "usd", "usd": $lookup({"hd": 2}, widgets.size) * widgets.count
        + (inputs.mask.connected ? 10 : 0) + 100 * inputGroups.images}"#;
    let values = json!({"size": " HD", "count": "3"});
    let low = |linked| price(rule, &values, linked).map(|price| price.low);
    assert_eq!(low(&[]), Some(6.0));
    assert_eq!(low(&["mask", "images.a", "images.b", "images_too"]), Some(216.0));
    assert_eq!(price(rule, &json!({"size": "hd"}), &[]), None, "a node will compute the count");
}

#[test]
fn every_form_of_price_is_read_and_a_broken_rule_gives_none() {
    let read = |rule| {
        let price = price(rule, &json!({"size": null, "count": null}), &[])?;
        Some((price.low, price.high, price.approximate, price.terms))
    };
    assert_eq!(read(r#"{"usd": 1, "format": {"suffix": "/Run"}}"#), Some((1.0, 1.0, false, None)));
    assert_eq!(
        read(r#"{"min_usd": 1, "max_usd": 2, "format": {"approximate": true}}"#),
        Some((1.0, 2.0, true, None))
    );
    assert_eq!(
        read(r#"{"usd": [3, 1], "format": {"suffix": "/second", "note": "(base)"}}"#),
        Some((1.0, 3.0, false, Some("/second (base)".into())))
    );
    for rule in [r#"{"text": "By tokens"}"#, "{", "1 + 'a'", "($f := function() { $f() }; $f())"] {
        assert_eq!(read(rule), None, "{rule}");
    }
}
