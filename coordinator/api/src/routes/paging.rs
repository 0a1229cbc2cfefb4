//! The parameters that every list takes.

use furrow_coordinator::Paging;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::limits::MAX_PAGE_ITEMS;
use crate::problem::Problem;

const USUAL_PAGE_ITEMS: u32 = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The most items that the page may hold.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

impl PageQuery {
    pub fn checked(self) -> Result<Paging, Problem> {
        let limit = self.limit.unwrap_or(USUAL_PAGE_ITEMS);
        if !(1..=MAX_PAGE_ITEMS).contains(&limit) {
            let detail = format!("limit must be from 1 to {MAX_PAGE_ITEMS}");
            return Err(Problem::bad_request(detail));
        }
        let cursor = self.cursor;
        Ok(Paging { limit, cursor })
    }
}
