//! `install_requirements`, with the real pip in a venv whose only source is a folder of the test's.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use duddy::packs::Packs;
use duddy::plan::change::{Effect, What};
use serde_json::{Value, json};

use crate::fixture::{Comfy, assert_has, write};

const MAKE_WHEELS: &str = r#"
import io, tarfile, zipfile
for name, version, needs in [
    ("paint", "1.0", ["brush>=2"]), ("brush", "1.0", []), ("brush", "2.0", []),
    ("torch", "1.0", []), ("torch", "2.0", []), ("greedy", "1.0", ["torch>=2"]),
]:
    with zipfile.ZipFile(f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        wheel.writestr(f"{name}.py", f"VERSION = '{version}'")
        wheel.writestr(f"{info}/METADATA", "\n".join(fields + [f"Requires-Dist: {it}" for it in needs]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{info}/RECORD", "")
with tarfile.open("built-1.0.tar.gz", "w:gz") as source:
    source.addfile(tarfile.TarInfo("built-1.0/setup.py"), io.BytesIO())
"#;

fn python(comfy: &Comfy, arguments: &[&str]) -> String {
    let mut command = Command::new(&comfy.facts.python);
    let output = command.args(arguments).current_dir(comfy.base.join("wheels")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn plan(requirements: &str) -> [Value; 2] {
    let install = json!({"action": "install_requirements", "pack": "Pack"});
    [write("Pack/requirements.txt", requirements), install]
}

#[test]
fn it_installs_the_wheels_that_it_showed_and_never_replaces_pytorch() {
    let mut comfy = Comfy::with(&[("../wheels/.keep", "")]);
    python(&comfy, &["-c", MAKE_WHEELS]);
    python(&comfy, &["-m", "venv", "../venv"]);
    let wheels = comfy.base.join("wheels").display().to_string();
    // With none of the developer's own settings for pip.
    let (venv, settings) = (comfy.base.join("venv"), "PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1");
    let start =
        format!("env -i {settings} PIP_FIND_LINKS='{wheels}' '{}/bin/python'", venv.display());
    comfy.put("../python", format!("#!/bin/sh\nexec {start} \"$@\"\n"));
    comfy.facts.python = comfy.base.join("python");
    std::fs::set_permissions(&comfy.facts.python, Permissions::from_mode(0o755)).unwrap();
    comfy.packs = Packs::new(&comfy.facts, false);
    python(&comfy, &["-m", "pip", "install", "torch==1.0", "brush==1.0"]);

    let steps = comfy
        .prepare(&plan(
            "\u{feff}# Tools\r\npaint  # any\r\ntorch\r\nnone; python_version < '3'\r\n",
        ))
        .unwrap();
    let change = steps[1].changes().remove(0);
    let shown = json!([
        {"name": "brush", "version": "2.0", "replaces": "1.0", "source": wheels},
        {"name": "paint", "version": "1.0", "replaces": null, "source": wheels},
    ]);
    assert_eq!(json!(change)["packages"], shown);
    assert_eq!(Vec::from_iter(What::Host(change).effects()), [Effect::Download, Effect::Code]);
    assert_eq!(comfy.apply(&steps).0[1]["installed"], shown);
    let versions = "import paint, brush, torch; print(paint.VERSION, brush.VERSION, torch.VERSION)";
    assert_eq!(python(&comfy, &["-c", versions]), "1.0 2.0 1.0\n");

    for (line, cause) in [("greedy", "would replace PyTorch"), ("built", "only wheels")] {
        assert_has(comfy.prepare(&plan(line)).unwrap_err().to_string(), cause);
    }
}

#[test]
fn a_line_that_says_where_to_look_is_refused_before_pip_sees_it() {
    let comfy = Comfy::new();
    for line in ["-r other.txt", "-e .", "./local", "a @ file:a.whl", "a --no-binary a", "a${B}"] {
        assert_has(
            comfy.prepare(&plan(line)).unwrap_err().to_string(),
            "no URLs, paths or options",
        );
    }
}
