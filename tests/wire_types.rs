//! Writes `target/types/wire.d.ts`, the page's view of the Rust wire types, for the type checker.
//! In `frontend/`, which the build script watches, each test run would cause a rebuild.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use duddy::engine::page::frames::{FromPage, ToPage};
use ts_rs::{Config, TS, TypeVisitor};

struct Declarations {
    config: Config,
    by_name: BTreeMap<String, (&'static str, String)>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_none() {
            return;
        }
        let (name, rust_type) = (T::ident(&self.config), std::any::type_name::<T>());
        if let Some((known, _)) = self.by_name.get(&name) {
            let both_json = name == "JsonValue";
            assert!(*known == rust_type || both_json, "{known} and {rust_type} share a name");
            return;
        }
        let text = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        self.by_name.insert(name, (rust_type, text));
        T::visit_dependencies(self);
    }
}

#[test]
fn each_wire_type_has_its_own_name_in_typescript() {
    let config = Config::new().with_large_int("number");
    let mut declarations = Declarations { config, by_name: BTreeMap::new() };
    declarations.visit::<FromPage>();
    declarations.visit::<ToPage>();
    let text: Vec<_> = declarations.by_name.into_values().map(|(_, text)| text).collect();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/types");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("wire.d.ts"), text.join("\n")).unwrap();
}
