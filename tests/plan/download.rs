//! `download_model`, against hosts of the tests' own and once against Hugging Face.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use duddy::engine::view::PlanView;
use duddy::fetch::{Error, Hosts, is_public};
use duddy::plan::proposal::Proposal;
use duddy::plan::review::PlanState;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::host::{Host, Reply, Request};
use crate::variables;
use crate::world::World;

const URL: &str = "https://huggingface.co/ann/ink/blob/main/ink.safetensors?download=true";
const PART: usize = 100_000;

static MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let data = (0..350_000_u32).map(|at| (at % 251) as u8);
    let header =
        json!({"w": {"dtype": "U8", "shape": [data.len()], "data_offsets": [0, data.len()]}});
    let header = header.to_string().into_bytes();
    (header.len() as u64).to_le_bytes().into_iter().chain(header).chain(data).collect()
});

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Hugging Face tells of the file on a redirect to its storage, which here is `body`.
async fn hub(body: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Host {
    Host::start(move |request| match &*request.path {
        "/ann/ink/resolve/main/ink.safetensors" => Reply::redirect("/storage")
            .header("x-linked-size", MODEL.len())
            .header("x-linked-etag", format!("\"{}\"", sha256(&MODEL))),
        "/storage" => body(request),
        _ => Reply::status(404),
    })
    .await
}

async fn world_in(folder: tempfile::TempDir, settings: &[(&str, &str)]) -> World {
    let comfy = Host::start(|it| {
        Reply::json(&if it.path == "/object_info" { json!({}) } else { json!([]) })
    })
    .await;
    let under = |name| folder.path().join("models").join(name);
    let folders = json!({"loras": [under("loras")], "diffusion_models": [under("unet"), under("diffusion_models")]});
    let settings = [settings, &[("DUDDY_REQUIRE_APPROVAL", "0")]].concat();
    World::with_facts(folder, &settings, &json!({"url": comfy.url, "model_folders": folders}))
}

/// Both services are at `host`, so nothing leaves this machine.
async fn world(host: &Host, more: &[(&str, &str)]) -> World {
    let mirror = format!("{}/civitai", host.url.replace("127.0.0.1", "localhost"));
    let settings = [("HF_ENDPOINT", &*host.url), ("CIVITAI_ENDPOINT", &mirror)];
    world_in(tempfile::tempdir().unwrap(), &[more, &settings].concat()).await
}

fn download(more: Value) -> Value {
    let mut args = json!({"url": URL, "folder": "loras"});
    args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!([{"kind": "download_model", "args": args}])
}

impl World {
    fn model(&self, path: &str) -> PathBuf {
        self.folder.path().join("models").join(path)
    }

    fn loras(&self) -> Vec<String> {
        let files = self.model("loras").read_dir().into_iter().flatten();
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// What the proposal is refused with, or else what the plan fails with.
    pub async fn fault(&self, steps: Value) -> String {
        let proposal = Proposal::parse(json!({"title": "Fetch", "steps": steps})).unwrap();
        match self.engine.propose(proposal, &self.engine.settings.policy).await {
            Ok(plan) => {
                let ended = self.engine.follow(&plan.brief.plan_id, Duration::from_secs(45)).await;
                ended.unwrap().brief.error.expect("the plan fails")
            }
            Err(error) => error.message,
        }
    }

    pub async fn undo(&self, plan: &PlanView) -> Value {
        let step = json!([{"kind": "rollback", "args": {"plan_id": plan.brief.plan_id}}]);
        json!(self.run(step).await.results[0].detail)["rollback"].take()
    }

    /// Returns once a part is on disk and the plan has been stopped.
    async fn stop_midway(&self) -> PlanView {
        let plan = self.submit(download(json!({}))).await;
        let size =
            |name: &String| self.model("loras").join(name).metadata().map_or(0, |it| it.len());
        while self.loras().iter().map(size).sum::<u64>() < PART as u64 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.engine.abort(&plan, None).await.unwrap();
        self.engine.follow(&plan, Duration::from_secs(45)).await.unwrap()
    }
}

#[tokio::test]
async fn nothing_is_fetched_before_approval_and_undo_removes_only_an_unchanged_file() {
    let host = hub(|request| Reply::ranged(request, &MODEL)).await;
    let world = world(&host, &[]).await;
    let steps = download(json!({"folder": "unet", "name": "墨\\ink 1.SFT"}));
    let parsed: Vec<_> = serde_json::from_value(steps.clone()).unwrap();
    let checked =
        json!(world.engine.precheck(&parsed, &world.engine.settings.policy).await.unwrap());
    assert_eq!((&checked["problems"], &checked["effects"]), (&json!([]), &json!(["download"])));
    assert_eq!((host.seen("HEAD").len(), host.seen("GET").len()), (1, 0));
    assert!(!world.model("").exists());

    let file = world.model("diffusion_models/墨/ink 1.SFT");
    let plan = world.run(steps.clone()).await;
    assert_eq!(std::fs::read(&file).unwrap(), *MODEL);
    assert_eq!(json!(plan.results[0].detail)["sha256"], sha256(&MODEL));
    assert!(world.fault(steps.clone()).await.contains("replaces no model"));
    assert_eq!(world.undo(&plan).await, json!({"restored": 1, "kept": []}));
    assert!(!world.model("").exists());

    let plan = world.run(steps).await;
    std::fs::write(&file, "merged").unwrap();
    assert_eq!(world.undo(&plan).await["kept"][0]["why"], "It was changed after the plan.");
    assert!(file.exists() && world.engine.plan(&plan.brief.plan_id).unwrap().brief.can_undo);
}

#[tokio::test]
async fn a_waiting_download_is_tried_again_without_its_host_and_without_a_conflict() {
    let host = hub(|request| Reply::ranged(request, &MODEL)).await;
    let world = world(&host, &[]).await;
    let mut page = world.connect_as("ab12", true);
    let plan = world.submit(download(json!({}))).await;
    let choice = json!({"declined": [], "amended": [], "accepted": []});
    let answer = loop {
        let frame = page.next().await;
        if frame["type"] == "duddy.plan.proposed" {
            let token = &frame["data"]["token"];
            page.say(json!({"type": "choose", "plan_id": plan, "token": token, "choice": choice}));
        } else if frame["type"] == "chosen" || frame["type"] == "error" {
            break frame;
        }
    };
    assert_eq!((&answer["type"], &answer["chosen"]), (&json!("chosen"), &Value::Null));
    assert_eq!(host.seen("HEAD").len(), 1);
}

#[tokio::test]
async fn a_download_goes_on_after_a_drop_and_starts_over_where_range_is_ignored() {
    let drops = hub(|request| Reply::ranged(request, &MODEL).dropped_after(PART)).await;
    let ignores = hub(|request| match request.headers.contains_key("range") {
        true => Reply::bytes(&MODEL),
        false => Reply::bytes(&MODEL).dropped_after(PART),
    });
    for (host, starts) in [(drops, &[1, 2, 3][..]), (ignores.await, &[1])] {
        let world = world(&host, &[]).await;
        assert_eq!(world.run(download(json!({}))).await.brief.state, PlanState::Done);
        assert_eq!(std::fs::read(world.model("loras/ink.safetensors")).unwrap(), *MODEL);
        assert_eq!(world.loras(), ["ink.safetensors"]);
        let asked = host.seen("GET").into_iter().filter(|it| it.path == "/storage");
        let ranges = Vec::from_iter(asked.filter_map(|mut it| it.headers.remove("range")));
        assert_eq!(
            ranges,
            Vec::from_iter(starts.iter().map(|part| format!("bytes={}-", part * PART)))
        );
    }
}

#[tokio::test]
async fn a_stopped_download_goes_on_under_the_next_server_or_is_undone() {
    let host = hub(|request| match request.headers.contains_key("range") {
        true => Reply::ranged(request, &MODEL),
        false => Reply::bytes(&MODEL).silent_after(PART),
    })
    .await;
    let world = world(&host, &[]).await;
    let stopped = world.stop_midway().await;
    assert_eq!(stopped.brief.state, PlanState::Aborted);
    assert!(matches!(&world.loras()[..], [part] if part.ends_with(".duddy-part")));
    world.undo(&stopped).await;
    assert_eq!(world.loras(), [""; 0]);

    world.stop_midway().await;
    let world =
        world_in(world.folder, &[("HF_ENDPOINT", &host.url), ("DUDDY_HISTORY", "off")]).await;
    world.run(download(json!({}))).await;
    assert_eq!(std::fs::read(world.model("loras/ink.safetensors")).unwrap(), *MODEL);
    assert_eq!(host.seen("GET").pop().unwrap().headers["range"], format!("bytes={PART}-"));
}

#[tokio::test]
async fn each_fault_has_its_own_message_and_leaves_no_file_under_the_final_name() {
    const PAGE: &[u8] = b"\n<!DOCTYPE html><title>Sign in</title>";
    let elsewhere = Host::start(|_| Reply::bytes(&MODEL)).await;
    let (by_number, by_name) =
        (elsewhere.url.clone(), elsewhere.url.replace("127.0.0.1", "localhost"));
    let flipped =
        |at: usize| Vec::from_iter(MODEL.iter().enumerate().map(|(i, it)| it ^ u8::from(i == at)));
    type Answer = Box<dyn Fn(&Request) -> Reply + Send + Sync>;
    let cases: Vec<(&str, Answer)> = vec![
        (
            "keeps dropping",
            Box::new(|it| {
                Reply::ranged(it, &MODEL).dropped_after(if it.headers.contains_key("range") {
                    0
                } else {
                    PART
                })
            }),
        ),
        ("keeps dropping", Box::new(|_| Reply::bytes(&MODEL).dropped_after(PART))),
        ("has the SHA-256", Box::new(move |_| Reply::bytes(&flipped(PART)))),
        ("no safetensors file", Box::new(move |_| Reply::bytes(&flipped(8)))),
        ("no longer the one", Box::new(|_| Reply::bytes(&MODEL[..PART]))),
        (
            "a web page",
            Box::new(|_| Reply::bytes(&MODEL).header("content-type", "text/html; charset=utf-8")),
        ),
        ("a web page", Box::new(|_| Reply::bytes(PAGE))),
        ("a web page", Box::new(|_| Reply::redirect("/login?next=/ink"))),
        ("accept its terms at https://huggingface.co/ann/ink,", Box::new(|_| Reply::status(403))),
        ("to a private address", Box::new(move |_| Reply::redirect(&by_number))),
        ("to a private address", Box::new(move |_| Reply::redirect(&by_name))),
        ("to no web address", Box::new(|_| Reply::redirect("mailto:ann"))),
        ("in a circle", Box::new(|_| Reply::redirect("/storage"))),
    ];
    let tries = cases.into_iter().map(|(message, answer)| async move {
        let world = world(&hub(answer).await, &[]).await;
        let fault = world.fault(download(json!({}))).await;
        assert!(fault.contains(message), "{fault}");
        let parts = Vec::from_iter(world.loras().iter().map(|name| name.ends_with(".duddy-part")));
        assert_eq!(parts, vec![true; usize::from(message == "keeps dropping")], "{fault}");
    });
    futures_util::future::join_all(tries).await;
    assert_eq!(elsewhere.seen("GET").len(), 0);
}

#[tokio::test]
async fn a_file_whose_hash_is_unknown_is_held_to_its_header() {
    let host = Host::start(|request| match &*request.path {
        "/short.safetensors" => Reply::bytes(&MODEL[..PART]),
        "/good.gguf" => Reply::bytes(b"GGUF\x03\0\0\0 and so on"),
        _ => Reply::bytes(b"PK\x03\x04 a pickle in a zip"),
    })
    .await;
    let world = world_in(tempfile::tempdir().unwrap(), &[("DUDDY_MODEL_HOSTS", &host.url)]).await;
    let from = |name| download(json!({"url": format!("{}/{name}", host.url)}));
    assert!(world.fault(from("short.safetensors")).await.contains("not what its header says"));
    assert!(world.fault(from("zip.gguf")).await.contains("no GGUF file"));
    world.run(from("good.gguf")).await;
    assert_eq!(world.loras(), ["good.gguf"]);
}

#[tokio::test]
async fn a_file_that_comes_during_the_download_is_not_replaced() {
    let (folder, is_first) = (tempfile::tempdir().unwrap(), AtomicBool::new(true));
    let theirs = folder.path().join("models/loras/ink.safetensors");
    let path = theirs.clone();
    let host = hub(move |_| {
        is_first.swap(false, Ordering::Relaxed).then(|| std::fs::write(&path, "theirs").unwrap());
        Reply::bytes(&MODEL)
    })
    .await;
    let world = world_in(folder, &[("HF_ENDPOINT", &host.url)]).await;
    let plan = world.run(download(json!({}))).await;
    assert!(plan.brief.error.as_ref().unwrap().contains("replaces no model"));
    assert_eq!(world.undo(&plan).await["kept"], json!([]));
    assert_eq!((std::fs::read(theirs).unwrap(), world.loras().len()), (b"theirs".to_vec(), 1));
}

#[tokio::test]
async fn a_token_goes_to_its_own_host_alone_and_into_no_view() {
    let storage = Host::start(|_| Reply::bytes(&MODEL)).await;
    let to = storage.url.clone();
    let host = Host::start(move |request| match &*request.path {
        "/civitai/api/v1/model-versions/7" => Reply::json(&json!({"files": [
            {"name": "ink.ckpt", "sizeKB": 1, "type": "Model", "metadata": {"format": "PickleTensor"}, "primary": true},
            {"name": "ink_v7.safetensors", "sizeKB": MODEL.len() / 1024, "type": "Model", "primary": null,
             "metadata": {"format": "SafeTensor", "fp": null}, "hashes": {"SHA256": sha256(&MODEL).to_uppercase()}},
        ]})),
        _ => Reply::redirect(&to),
    })
    .await;
    let settings = [
        ("HF_TOKEN", "for-hub"),
        ("CIVITAI_API_TOKEN", "for-civ"),
        ("DUDDY_MODEL_HOSTS", &storage.url),
    ];
    let world = world(&host, &settings).await;
    let on_civitai = |path| download(json!({"url": format!("https://civitai.com/{path}")}));
    assert!(
        world.fault(on_civitai("models/3/ink?modelVersionId=7")).await.contains("hold no code")
    );
    let plans = [
        world.run(download(json!({}))).await,
        world.run(on_civitai("api/download/models/7?type=Model&format=SafeTensor")).await,
    ];
    assert_eq!(std::fs::read(world.model("loras/ink_v7.safetensors")).unwrap(), *MODEL);
    assert_eq!(world.loras().len(), 2);

    for request in [host.seen("HEAD"), host.seen("GET")].concat() {
        let token = if request.path.starts_with("/civitai") { "for-civ" } else { "for-hub" };
        assert_eq!(request.headers["authorization"], format!("Bearer {token}"));
    }
    let stored = [storage.seen("HEAD"), storage.seen("GET")].concat();
    assert!(stored.len() == 3 && stored.iter().all(|it| !it.headers.contains_key("authorization")));
    assert!(!format!("{} {:?}", json!(plans), world.engine.settings).contains("for-"));
}

#[tokio::test]
async fn what_cannot_be_fetched_is_refused_with_the_cause() {
    let host = Host::start(|request| match &*request.path {
        path if path.contains("huge") => {
            Reply::redirect("/storage").header("x-linked-size", 1_u64 << 60)
        }
        path if path.contains("gated") => Reply::status(401).header("x-error-code", "GatedRepo"),
        path if path.contains("ink") => Reply::redirect("/storage")
            .header("x-linked-size", 9)
            .header("x-linked-etag", "a".repeat(64)),
        _ => Reply::status(404),
    })
    .await;
    let world = world(&host, &[]).await;
    let file = |name| json!({"url": format!("{}/ann/x/resolve/main/{name}", host.url)});
    let cases = [
        (file("huge.gguf"), "too little room"),
        (file("gated.gguf"), "HF_TOKEN"),
        (file("gone.gguf"), "no such file"),
        (file("ink.ckpt"), "hold no code"),
        (json!({"url": file("ink.pt")["url"], "name": "ink.safetensors"}), "hold no code"),
        (json!({"name": "ink.py"}), "hold no code"),
        (json!({"name": "ink.gguf"}), "must end as"),
        (json!({"name": "../ink.safetensors"}), "plain file name"),
        (json!({"name": "C:\\ink.safetensors"}), "plain file name"),
        (json!({"folder": "lora"}), "Did you mean `loras`"),
        (json!({"folder": "custom_nodes"}), "no model folder"),
        (json!({"sha256": "b".repeat(64)}), "not the one given"),
        (json!({"sha256": "abc"}), "64 hexadecimal"),
    ];
    for (args, message) in cases {
        let fault = world.fault(download(args)).await;
        assert!(fault.contains(message) && fault.contains("No plan was made"), "{fault}");
    }
    assert_eq!(host.seen("GET").len(), 0);
    let full = Error::on_disk("models/a".as_ref(), std::io::ErrorKind::StorageFull.into());
    assert!(full.to_string().starts_with("The disk is full at models."));
}

#[test]
fn addresses_are_taken_as_people_copy_them_and_only_on_allowed_hosts() {
    let hosts =
        Hosts::read(variables(&[("DUDDY_MODEL_HOSTS", " Models.Example , http://nas:8080/")]))
            .unwrap();
    let read =
        |url| hosts.address(url).map(|it| it.to_string()).unwrap_or_else(|error| error.to_string());
    let file = "https://huggingface.co/ann/ink/resolve/main/a/b%20c.gguf";
    for (url, expected) in [
        (" https://HF.co/ann/ink/blob/main/a/b c.gguf#top\r\n", file),
        ("http://www.huggingface.co/ann/ink/resolve/main/a/b%20c.gguf?download=true", file),
        (
            "https://civitai.red/models/3?modelVersionId=7",
            "https://civitai.red/api/download/models/7",
        ),
        ("https://models.example/a.gguf", "https://models.example/a.gguf"),
        ("http://nas:8080/a.gguf", "http://nas:8080/a.gguf"),
        ("http://models.example/a.gguf", "DUDDY_MODEL_HOSTS"),
        ("https://huggingface.co.example/a/b/resolve/main/c.gguf", "DUDDY_MODEL_HOSTS"),
        ("https://huggingface.co@other.example/a.gguf", "no token or password"),
        ("https://civitai.com/api/download/models/7?token=abc", "no token or password"),
        ("https://huggingface.co/ann/ink/tree/main", "must name one file"),
        ("https://civitai.com/models/3", "must name one version"),
        ("ink.gguf", "web address"),
    ] {
        assert!(read(url).contains(expected), "{url}: {}", read(url));
    }
    assert!(Hosts::read(variables(&[("DUDDY_MODEL_HOSTS", "*")])).is_err());
}

#[test]
fn only_addresses_beyond_the_persons_own_networks_are_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.7.7 172.31.0.1 192.168.1.1 255.255.255.255 \
        :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:101::";
    let public = "100.63.0.1 172.32.0.1 198.18.0.5 203.0.113.9 2001:db8::1 ::ffff:203.0.113.9 64:ff9b::cb00:7109";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn a_real_model_comes_from_hugging_face_with_its_hash() {
    const SHA256: &str = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612";
    let world = world_in(tempfile::tempdir().unwrap(), &[]).await;
    let url = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors";
    let steps = download(json!({"url": url, "sha256": SHA256}));
    let parsed: Vec<_> = serde_json::from_value(steps.clone()).unwrap();
    let checked = world.engine.precheck(&parsed, &world.engine.settings.policy).await.unwrap();
    if let Some(problem) =
        checked.problems.iter().find(|it| it.message.contains("cannot be reached"))
    {
        return eprintln!("skipped: {}", problem.message);
    }
    let plan = world.submit(steps).await;
    let plan = world.engine.follow(&plan, Duration::from_secs(600)).await.unwrap();
    assert_eq!((plan.brief.state, plan.brief.error), (PlanState::Done, None));
    assert_eq!(sha256(&std::fs::read(world.model("loras/model.safetensors")).unwrap()), SHA256);
}
