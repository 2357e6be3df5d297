//! An operation's attributes and types, read on demand.

use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;

use super::affine::Map;
use super::{Operation, Shaped, function_type, scan};
use crate::stop::{Result, unreadable};

impl<'t> Operation<'t> {
    /// The text of an attribute. A flag has none.
    pub fn attribute(&self, name: &str) -> Option<&'t str> {
        self.attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| self.tables.resolve(value))
    }

    fn required(&self, name: &str) -> Result<&'t str> {
        self.attribute(name).ok_or_else(|| unreadable(name))
    }

    /// A string or a symbol, or nothing.
    pub fn string(&self, name: &str) -> String {
        scan::unquoted(self.attribute(name).unwrap_or("").trim_start_matches('@'))
    }

    pub fn integer<T: FromStr>(&self, name: &str) -> Result<T> {
        integer(self.required(name)?)
    }

    /// An array in either of its two spellings. One that is absent is empty.
    pub fn integers<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        self.list(name).map(integer).collect()
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &'t str> + use<'t> {
        let text = self.attribute(name).unwrap_or("");
        let inside = match text.strip_prefix("array") {
            Some(rest) => rest.split_once(':').map(|(_, items)| items),
            None => text.strip_prefix('['),
        };
        scan::items(inside.unwrap_or(""))
    }

    /// The `add` of `#vector.kind<add>`.
    pub fn keyword(&self, name: &str) -> Option<&'t str> {
        self.attribute(name)?.split(['<', '>']).nth(1)
    }

    pub fn map(&self, name: &str) -> Result<Map> {
        Map::read(self.required(name)?)
    }

    pub fn maps(&self, name: &str) -> Result<Vec<Map>> {
        self.list(name).map(|text| Map::read(self.tables.resolve(text))).collect()
    }

    /// The length of each list in a list of lists.
    pub fn group_lengths(&self, name: &str) -> Vec<usize> {
        self.list(name).map(|group| scan::items(&group[1..]).count()).collect()
    }

    /// A constant of the type `ty`: the bits of each element, or of one that stands for all.
    pub fn elements(&self, name: &str, ty: &Shaped) -> Result<Arc<[u64]>> {
        let text = self.required(name)?;
        if let Some(bits) = self.tables.decoded.borrow().get(&text.as_ptr().addr()) {
            return Ok(bits.clone());
        }
        let bits = super::elements::read(text, ty, self.tables)?;
        self.tables.decoded.borrow_mut().insert(text.as_ptr().addr(), bits.clone());
        Ok(bits)
    }

    /// The type of the first result.
    pub fn result_type(&self) -> Result<Shaped> {
        Shaped::read(self.result_types.first().ok_or_else(|| unreadable("its result"))?, self.tables)
    }

    /// The types of a function's arguments and results.
    pub fn signature(&self) -> Result<[Vec<Shaped>; 2]> {
        let text = self.required("function_type")?;
        let (arguments, results, _) = function_type(text).ok_or_else(|| unreadable(text))?;
        let read = |types: Vec<&'t str>| types.iter().map(|ty| Shaped::read(ty, self.tables)).try_collect();
        Ok([read(arguments)?, read(results)?])
    }
}

fn integer<T: FromStr>(text: &str) -> Result<T> {
    text.split(' ').next().and_then(|digits| digits.parse().ok()).ok_or_else(|| unreadable(text))
}
