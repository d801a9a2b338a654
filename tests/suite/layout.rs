//! The source's folders form layers: each uses only what its `mod.rs` lists, and none is in a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    is_folder: bool,
    text: String,
    /// As they are written, outside tests.
    paths: Vec<ModulePath>,
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let condition = attribute.meta.require_list().map(|list| list.tokens.to_string());
        attribute.path().is_ident("test")
            || (attribute.path().is_ident("cfg")
                && condition.is_ok_and(|text| text.contains("test")))
    })
}

impl Module {
    fn add_tree(&mut self, mut path: ModulePath, tree: &UseTree) {
        match tree {
            UseTree::Group(group) => {
                group.items.iter().for_each(|tree| self.add_tree(path.clone(), tree))
            }
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.add_tree(path, &step.tree);
            }
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.paths.push([path, vec![ident.to_string()]].concat())
            }
            UseTree::Glob(_) => self.paths.push(path),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(syn::ItemUse { attrs, .. })
            | Item::Mod(syn::ItemMod { attrs, .. })
            | Item::Fn(syn::ItemFn { attrs, .. })
                if is_for_tests(attrs) => {}
            Item::Use(item) => self.add_tree(Vec::new(), &item.tree),
            item => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// Reads the module in `file`, and those that it declares.
fn read(file: &Path, path: ModulePath, modules: &mut BTreeMap<ModulePath, Module>) {
    let text = fs::read_to_string(file).unwrap();
    let parsed = syn::parse_file(&text).unwrap();
    let mut module = Module { is_folder: file.ends_with("mod.rs"), text, paths: Vec::new() };
    module.visit_file(&parsed);
    for item in &parsed.items {
        if let Item::Mod(child) = item
            && child.content.is_none()
            && !is_for_tests(&child.attrs)
        {
            let name = child.ident.to_string();
            let files = [format!("{name}.rs"), format!("{name}/mod.rs")]
                .map(|name| file.with_file_name(name));
            read(
                files.iter().find(|file| file.exists()).unwrap(),
                [path.clone(), vec![name]].concat(),
                modules,
            );
        }
    }
    modules.insert(path, module);
}

/// The module that defines what `from` means by `written`, through any imports of a `mod.rs`.
fn resolve(
    modules: &BTreeMap<ModulePath, Module>,
    from: &[String],
    written: &[String],
) -> Option<ModulePath> {
    let mut at = from.to_vec();
    for (index, name) in written.iter().enumerate() {
        let child = [at.clone(), vec![name.clone()]].concat();
        match name.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            _ if modules.contains_key(&child) && (index > 0 || written.len() > 1) => at = child,
            _ if index == 0 => return None,
            _ => {
                let mut imports = modules[&at]
                    .paths
                    .iter()
                    .filter(|path| at != from && path.len() > 1 && path.last() == Some(name));
                return imports.find_map(|path| resolve(modules, &at, path)).or(Some(at));
            }
        }
    }
    Some(at)
}

/// All modules, and for each the siblings that it or anything in it uses.
fn layout() -> (BTreeMap<ModulePath, Module>, BTreeMap<ModulePath, BTreeSet<ModulePath>>) {
    let (mut modules, mut uses) = (BTreeMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs"), Vec::new(), &mut modules);
    for (from, module) in &modules {
        for to in module.paths.iter().filter_map(|path| resolve(&modules, from, path)) {
            if let Some(fork) = from.iter().zip(&to).position(|(x, y)| x != y) {
                uses.entry(from[..=fork].to_vec()).or_default().insert(to[..=fork].to_vec());
            }
        }
    }
    (modules, uses)
}

#[test]
fn each_folder_lists_what_it_uses() {
    let ((modules, uses), mut wrong) = (layout(), String::new());
    for (path, module) in modules.iter().filter(|(_, module)| module.is_folder) {
        let doc: String = module.text.lines().map_while(|line| line.strip_prefix("//!")).collect();
        let listed = doc
            .split_once(" Uses: ")
            .map(|(_, list)| BTreeSet::from_iter(list.split('`').skip(1).step_by(2)));
        let used: BTreeSet<&str> =
            uses.get(path).into_iter().flatten().map(|to| &*to[to.len() - 1]).collect();
        if listed.as_ref() != Some(&used) {
            wrong += &format!("\n{} uses {used:?}", path.join("/"));
        }
    }
    assert!(wrong.is_empty(), "a `mod.rs` ends its comment with `Uses:` and its siblings:{wrong}");
}

/// Files of one folder may need one another, except in `grade`, whose files are steps too.
#[test]
fn no_folder_is_in_a_cycle() {
    let (modules, uses) = layout();
    assert!(
        uses[&vec!["grade".to_owned(), "kernel".to_owned()]]
            .contains(&vec!["grade".to_owned(), "verify".to_owned()])
    );
    let is_in_cycle = |start: &&ModulePath| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![*start]);
        while let Some(at) = next.pop() {
            next.extend(uses.get(at).into_iter().flatten().filter(|to| seen.insert(*to)));
        }
        seen.contains(start)
    };
    let layers = uses
        .keys()
        .filter(|path| modules[*path].is_folder || path.len() == 1 || path[0] == "grade");
    assert_eq!(layers.filter(is_in_cycle).collect::<Vec<_>>(), Vec::<&ModulePath>::new());
}

#[test]
fn grading_words_nothing_itself() {
    for (path, module) in
        layout().0.iter().filter(|(path, _)| path.first().is_some_and(|top| top == "grade"))
    {
        assert!(
            !module.text.contains("say!"),
            "{path:?} should make a finding, for `report` to word"
        );
    }
}
