//! The sizes of one case, by name.

use std::fmt;

/// The values of a problem's sizes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape(Vec<(&'static str, u32)>);

impl Shape {
    pub fn new(sizes: impl IntoIterator<Item = (&'static str, u32)>) -> Self {
        Self(sizes.into_iter().collect())
    }

    pub fn get(&self, name: &str) -> Option<u32> {
        self.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// A size that the problem lacks is 1, as a dimension that an array lacks is.
    pub fn size(&self, name: &str) -> u32 {
        self.get(name).unwrap_or(1)
    }

    pub fn sizes<const N: usize>(&self, names: [&str; N]) -> [usize; N] {
        names.map(|name| self.size(name) as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.0.iter().copied()
    }

    /// The least one for each size, unless that overflows.
    pub fn common_multiple(&self, other: &Self) -> Option<Self> {
        let multiple = |(name, size): (&'static str, u32)| {
            let (mut divisor, mut rest) = (size, other.size(name));
            while rest > 0 {
                (divisor, rest) = (rest, divisor % rest);
            }
            Some((name, size.checked_div(divisor)?.checked_mul(other.size(name))?))
        };
        self.iter().map(multiple).collect::<Option<_>>().map(Self)
    }

    /// The same sizes, with `other`'s values where it has them.
    pub fn with(&self, other: &Self) -> Self {
        Self::new(self.iter().map(|(name, value)| (name, other.get(name).unwrap_or(value))))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&sizes.join(" "))
    }
}
