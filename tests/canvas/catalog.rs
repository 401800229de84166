//! Reading `object_info`, and searching it.

use duddy::canvas::catalog::{Catalog, Query};
use duddy::canvas::view::{NodeInfo, SearchResults};
use serde_json::json;

use crate::world::{CATALOG, full_catalog};

fn first<'c>(catalog: &'c Catalog, query: &Query, count: usize) -> Vec<&'c str> {
    catalog.search(query).take(count).map(|found| found.name.as_str()).collect()
}

#[test]
fn a_malformed_entry_costs_only_itself_until_it_is_mended() {
    let entries = json!({
        "Null": null,
        "Typeless": {"input": {"required": {"x": 5}}},
        "Endless": {"input": {"required": {"x": ["COMFY_AUTOGROW_V3", {"template": {"min": u64::MAX}}]}}},
        "Sloppy": {"display_name": 5, "input": {"required": {"x": ["INT", "?"]}}, "output": [["a"]]},
    });
    let mut catalog = Catalog::parse(entries.to_string().as_bytes()).unwrap();
    assert_eq!(
        Vec::from_iter(catalog.skipped().map(|(name, _)| name)),
        ["Null", "Typeless", "Endless"]
    );
    assert_eq!(catalog.get("Sloppy").unwrap().outputs[0].slot_type, "COMBO");

    catalog.update(br#"{"Typeless": {}}"#).unwrap();
    assert_eq!((catalog.len(), catalog.skipped().count()), (2, 2));
    assert!(Catalog::parse(b"<html>").is_err());
}

#[test]
fn slot_types_filter_and_paid_nodes_come_last() {
    let query =
        Query { input_type: Some("latent"), output_type: Some("IMAGE"), ..Query::default() };
    assert_eq!(first(&CATALOG, &query, 9), ["VAEDecode"]);
    let givers = first(&CATALOG, &Query { output_type: Some("IMAGE"), ..Query::default() }, 9);
    assert!(givers.contains(&"Resize") && givers.last() == Some(&"Paid"), "{givers:?}");
}

#[test]
fn node_info_lists_sockets_then_widgets_and_what_each_option_brings() {
    insta::assert_json_snapshot!(NodeInfo::new(CATALOG.get("Resize").unwrap(), None));
}

#[test]
fn plain_words_find_the_node_that_a_user_means() {
    let Some(catalog) = full_catalog() else { return };
    let meant = [
        ("load checkpoint", "CheckpointLoaderSimple"),
        ("lora", "LoraLoader"),
        ("upscale image", "ImageScale"),
        ("prompt", "CLIPTextEncode"),
        ("save image", "SaveImage"),
        ("empty latent", "EmptyLatentImage"),
        ("ksampler", "KSampler"),
        ("sampler", "KSampler"),
        ("controlnet", "ControlNetApplyAdvanced"),
        ("decode the latent", "VAEDecode"),
        ("upscale with model", "ImageUpscaleWithModel"),
        ("negative prompt", "CLIPTextEncode"),
        ("load a video", "LoadVideo"),
        ("note", "Note"),
    ];
    let found = meant.map(|(words, meant)| (words, meant, first(&catalog, &words.into(), 3)));
    let missed = Vec::from_iter(found.iter().filter(|(_, meant, found)| !found.contains(meant)));
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn every_real_type_is_read_and_told_in_10_kb() {
    let Some(catalog) = full_catalog() else { return };
    assert_eq!((catalog.len(), catalog.skipped().count()), (856, 0));
    for node_type in catalog.iter() {
        assert!(
            json!(NodeInfo::new(node_type, None)).to_string().len() < 10_000,
            "{}",
            node_type.name
        );
    }
    assert!(json!(SearchResults::new(&catalog, &"image".into(), 500)).to_string().len() < 10_000);
}
