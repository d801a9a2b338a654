//! Everything that a student reads, looked up in the catalogues under `locales/`.
//!
//! Messages are plain text in which backticks mark code.
//!
//! Uses: nothing.

use std::sync::LazyLock;

use fluent_bundle::FluentResource;
use fluent_bundle::concurrent::FluentBundle;
pub use fluent_bundle::{FluentArgs, FluentValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// `say!(language, "message-id", name = value, …)` renders one message.
macro_rules! say {
    ($language:expr, $id:expr $(, $name:ident = $value:expr)* $(,)?) => {{
        let arguments = [$((stringify!($name), $crate::messages::FluentValue::from($value))),*];
        $language.render($id, arguments)
    }};
}
pub(crate) use say;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, JsonSchema,
)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "ru")]
    Russian,
}

type Catalogue = FluentBundle<FluentResource>;

static ENGLISH: LazyLock<Catalogue> =
    LazyLock::new(|| catalogue("en", include_str!("../../locales/en.ftl")));

static RUSSIAN: LazyLock<Catalogue> =
    LazyLock::new(|| catalogue("ru", include_str!("../../locales/ru.ftl")));

fn catalogue(tag: &str, text: &str) -> Catalogue {
    let mut bundle = Catalogue::new_concurrent(vec![tag.parse().expect("a valid language tag")]);
    // Fluent would wrap each argument in bidirectional marks.
    bundle.set_use_isolating(false);
    let resource = FluentResource::try_new(text.to_owned()).expect("a valid catalogue");
    bundle.add_resource(resource).expect("unique message ids");
    bundle
}

impl Language {
    pub(crate) fn render<const N: usize>(
        self,
        id: &str,
        arguments: [(&'static str, FluentValue<'_>); N],
    ) -> String {
        let catalogue: &Catalogue = match self {
            Self::English => &ENGLISH,
            Self::Russian => &RUSSIAN,
        };
        let pattern = catalogue.get_message(id).and_then(|message| message.value());
        debug_assert!(pattern.is_some(), "no message `{id}` in {self:?}");
        let Some(pattern) = pattern else {
            return id.to_owned();
        };
        let arguments = FluentArgs::from_iter(arguments);
        let mut errors = Vec::new();
        let text = catalogue.format_pattern(pattern, Some(&arguments), &mut errors);
        debug_assert!(errors.is_empty(), "message `{id}`: {errors:?}");
        text.into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};
    use std::fs;
    use std::path::Path;

    use regex::Regex;

    /// Each message's id, with the names of its arguments.
    type Messages = BTreeMap<String, BTreeSet<String>>;

    fn names(pattern: &str, text: &str) -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    }

    fn used_in(folder: &Path, used: &mut Messages) {
        let call =
            Regex::new(r#"say!\(\s*[\w.]+,\s*"([a-z-]+)"((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)"#)
                .unwrap();
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                used_in(&path, used);
            } else if !path.ends_with(file!()) {
                for found in call.captures_iter(&fs::read_to_string(path).unwrap()) {
                    used.insert(found[1].to_owned(), names(r",\s*(\w+) = ", &found[2]));
                }
            }
        }
    }

    #[test]
    fn every_catalogue_has_exactly_the_messages_and_arguments_in_use() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut used = Messages::new();
        used_in(&root.join("src"), &mut used);
        let message = Regex::new(r"(?m)^([a-z-]+) =(.*(?:\n .*)*)").unwrap();
        for catalogue in
            fs::read_dir(root.join("locales")).unwrap().map(|entry| entry.unwrap().path())
        {
            let text = fs::read_to_string(&catalogue).unwrap();
            super::catalogue("en", &text);
            let defined: Messages = message
                .captures_iter(&text)
                .map(|m| (m[1].to_owned(), names(r"\$(\w+)", &m[2])))
                .collect();
            for id in used.keys().chain(defined.keys()) {
                assert_eq!(used.get(id), defined.get(id), "`{id}` in {catalogue:?}");
            }
        }
    }
}
