//! Joins the page's modules into one script, so that ComfyUI's start waits for one request.
//!
//! The modules follow each other in the order that a browser would run them. Each top-level name
//! gets its module's number, and an import becomes the name that it stands for.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use oxc::allocator::Allocator;
use oxc::ast::ast::{ImportDeclarationSpecifier, Program, Statement};
use oxc::codegen::Codegen;
use oxc::parser::Parser;
use oxc::semantic::{Scoping, SemanticBuilder, SymbolId};
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use crate::Result;

pub fn bundle(entry: &Path) -> Result<String> {
    let mut bundle = Bundle::default();
    bundle.add(entry)?;
    Ok(bundle.code)
}

#[derive(Default)]
struct Bundle {
    numbers: HashMap<PathBuf, usize>,
    code: String,
}

impl Bundle {
    /// Adds a module after all that it imports, and gives its number.
    fn add(&mut self, path: &Path) -> Result<usize> {
        let fault = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
        let (file, number) = (path.canonicalize().map_err(|it| fault(&it))?, self.numbers.len());
        if let Some(known) = self.numbers.get(&file) {
            return Ok(*known);
        }
        self.numbers.insert(file, number);

        let (source, allocator) = (fs::read_to_string(path)?, Allocator::default());
        let (mut program, mut scoping) =
            without_types(&source, path, &allocator).map_err(|it| fault(&it))?;
        let mut names: HashMap<SymbolId, String> = scoping
            .iter_bindings_in(scoping.root_scope_id())
            .map(|symbol| (symbol, format!("{}${number}", scoping.symbol_name(symbol))))
            .collect();
        let unsupported = || fault(&"use `import { name }`, and `export` before a declaration");
        for statement in program.body.drain(..).collect::<Vec<_>>() {
            match statement {
                Statement::ImportDeclaration(import) => {
                    let from = path.with_file_name(import.source.value.as_str());
                    let from = self.add(&from.with_extension("ts"))?;
                    for specifier in import.specifiers.iter().flatten() {
                        let ImportDeclarationSpecifier::ImportSpecifier(named) = specifier else {
                            return Err(unsupported().into());
                        };
                        let name = format!("{}${from}", named.imported.name());
                        names.insert(named.local.symbol_id(), name);
                    }
                }
                Statement::ExportDeclaration(export) => {
                    program.body.push(export.unbox().declaration.into());
                }
                // All that is left of exported types.
                Statement::ExportNamedDeclaration(export) if export.specifiers.is_empty() => {}
                other if other.is_module_declaration() => return Err(unsupported().into()),
                other => program.body.push(other),
            }
        }
        for (symbol, name) in &names {
            scoping.set_symbol_name(*symbol, name.as_str().into());
        }
        self.code += &Codegen::new().with_scoping(Some(scoping)).build(&program).code;
        Ok(number)
    }
}

fn without_types<'a>(
    source: &'a str,
    path: &Path,
    allocator: &'a Allocator,
) -> Result<(Program<'a>, Scoping)> {
    let parsed = Parser::new(allocator, source, SourceType::ts().with_module(true)).parse();
    let mut program = parsed.program;
    let scoping = SemanticBuilder::new().build(&program).semantic.into_scoping();
    let stripped = Transformer::new(allocator, path, &TransformOptions::default())
        .build_with_scoping(scoping, &mut program);
    match parsed.diagnostics.iter().chain(stripped.diagnostics.iter()).next() {
        Some(error) => Err(error.to_string().into()),
        None => Ok((program, stripped.scoping)),
    }
}
