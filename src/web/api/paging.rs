//! Every list is paged by id, so that no item is missed or repeated while the list grows.

use serde::Deserialize;
use utoipa::IntoParams;

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NewestFirst {
    /// The last page's `next`.
    pub before: Option<i64>,
    /// 50 by default, and at most 100.
    #[param(value_type = Option<u64>, maximum = 4_294_967_295u32)]
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ByStudent {
    /// The last page's `next`.
    pub after: Option<i64>,
    /// Of students: 50 by default, and at most 100.
    #[param(value_type = Option<u64>, maximum = 4_294_967_295u32)]
    limit: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Limit(u32);

impl NewestFirst {
    pub fn limit(&self) -> Limit {
        Limit::new(self.limit)
    }
}

impl ByStudent {
    pub fn limit(&self) -> Limit {
        Limit::new(self.limit)
    }
}

impl Limit {
    fn new(asked: Option<u32>) -> Self {
        Self(asked.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT))
    }

    /// One more than a page, which shows whether there is another.
    pub fn to_fetch(self) -> u32 {
        self.0 + 1
    }

    /// The page, and where the next one starts.
    pub fn cut<T>(
        self,
        items: impl IntoIterator<Item = T>,
        id: impl Fn(&T) -> i64,
    ) -> (Vec<T>, Option<i64>) {
        let mut items = items.into_iter();
        let page: Vec<T> = items.by_ref().take(self.0 as usize).collect();
        let next = items.next().and(page.last()).map(id);
        (page, next)
    }
}
