use duddy::engine::kinds;
use duddy::plan::policy::{Policy, TOOL_MODE};
use duddy::{settings, tools};
use serde_json::{Value, json};

use crate::variables;

fn listed(set: &[(&str, &str)]) -> Vec<rmcp::model::Tool> {
    tools::listed(&Policy::read(variables(set)).unwrap()).into_iter().map(Into::into).collect()
}

/// Some clients take an object that names no properties for one that may have none.
fn bare_objects(schema: &Value) -> usize {
    assert!(schema.is_object(), "{schema} is no schema that every client reads");
    let is_bare = schema["type"] == "object"
        && schema["properties"].is_null()
        && schema["additionalProperties"] != true;
    let properties = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    usize::from(is_bare) + properties.chain(schema.get("items")).map(bare_objects).sum::<usize>()
}

#[test]
fn the_tool_list_is_small_and_flat_enough_for_every_client() {
    let (full, compact) = (listed(&[]), listed(&[(TOOL_MODE, "compact")]));
    assert_eq!((full.len(), compact.len()), (23, 3));
    for (tools, most) in [(&full, 16_000), (&compact, 2000)] {
        let size = json!({"tools": tools}).to_string().len();
        assert!(size <= most, "{size} bytes");
    }
    for tool in full.iter().chain(&compact) {
        let (tool, schema) = (json!(tool), json!(tool.input_schema).to_string());
        assert!(schema.len() < 4000 && tool["inputSchema"]["type"] == "object", "{tool}");
        for keyword in ["$ref", "oneOf", "anyOf", "allOf", "\"type\":["] {
            assert!(!schema.contains(keyword), "{keyword} in {tool}");
        }
        assert_eq!(bare_objects(&tool["inputSchema"]), 0, "{tool}");
        assert_eq!(tool["annotations"].as_object().unwrap().len(), 4, "{tool}");
        assert!(tool["description"].as_str().unwrap().len() > 20, "{tool}");
    }
}

#[test]
fn the_plan_tool_tells_every_kind_of_step() {
    let tool = tools::all().find(|tool| tool.name == "duddy_plan_workflow").unwrap();
    let description = tool.schema().description;
    for kind in kinds::names() {
        assert!(description.contains(&format!(" {kind} {{")), "{kind}");
    }
}

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The names in backticks in a table cell.
fn names(cell: &str) -> Vec<String> {
    cell.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

fn row<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    let line = page.lines().find(|line| line.starts_with(&format!("| `{name}`")));
    line.unwrap_or_else(|| panic!("no row for {name}")).split('|').collect()
}

#[test]
fn the_manual_lists_each_tool_with_its_arguments() {
    let page = page("tools");
    for tool in listed(&[]).iter().chain(&listed(&[(TOOL_MODE, "compact")])) {
        let schema = json!(tool.input_schema);
        let is_required = |name: &String| {
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)))
        };
        let arguments = schema["properties"].as_object().unwrap().keys();
        let mut expected: Vec<_> = arguments
            .map(|name| if is_required(name) { name.clone() } else { format!("{name}?") })
            .collect();
        let mut documented = names(row(&page, &tool.name)[2]);
        expected.sort();
        documented.sort();
        assert_eq!(documented, expected, "{}", tool.name);
    }
}

#[test]
fn the_manual_lists_each_setting_step_kind_and_route() {
    let (settings_page, plans, http) = (page("settings"), page("plans"), page("http"));
    settings::names().for_each(|name| assert!(row(&settings_page, name).len() > 3));
    kinds::names().for_each(|kind| assert!(row(&plans, kind).len() > 3));
    let routes = include_str!("../../src/server/mod.rs").split(".route(").skip(1);
    let routes: Vec<_> =
        routes.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next()).collect();
    assert!(routes.len() > 15);
    for route in routes {
        assert!(http.contains(&format!("{route}`")), "{route}");
    }
}
