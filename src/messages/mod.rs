//! Everything that a student reads, looked up in the catalogues under `locales/`.
//!
//! Messages are plain text in which backticks mark code.

use std::sync::LazyLock;

use fluent_bundle::FluentResource;
use fluent_bundle::concurrent::FluentBundle;
pub use fluent_bundle::{FluentArgs, FluentValue};
use serde::{Deserialize, Serialize};

/// `say!(language, "message-id", name = value, …)` renders one message.
macro_rules! say {
    ($language:expr, $id:expr $(, $name:ident = $value:expr)* $(,)?) => {{
        let arguments = [$((stringify!($name), $crate::messages::FluentValue::from($value))),*];
        $language.render($id, arguments)
    }};
}
pub(crate) use say;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
}

type Catalogue = FluentBundle<FluentResource>;

static ENGLISH: LazyLock<Catalogue> =
    LazyLock::new(|| catalogue("en", include_str!("../../locales/en.ftl")));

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
