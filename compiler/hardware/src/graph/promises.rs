//! What `ivdep` and `safelen` promise of an access.

use serde::{Deserialize, Serialize};

use super::ScopeId;

/// One promise, as it concerns one access.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promised {
    #[serde(rename = "loop")]
    pub scope: ScopeId,
    /// Which of the loop's promises.
    pub number: u32,
    /// The source's iterations in one of the loop's.
    pub unrolled: u32,
    pub safelen: Option<u32>,
    /// The first and the last of those that the access is from.
    pub first: u32,
    pub last: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promises(pub Vec<Promised>);

impl Promises {
    pub fn concern(&self, scope: ScopeId) -> bool {
        self.0.iter().any(|it| it.scope == scope)
    }

    fn in_common<'a>(&'a self, other: &'a Promises) -> impl Iterator<Item = (&'a Promised, &'a Promised)> {
        let same =
            |own: &'a Promised| other.0.iter().find(|it| (it.scope, it.number) == (own.scope, own.number));
        self.0.iter().filter_map(move |own| Some((own, same(own)?)))
    }

    /// What holds of an access that does the work of both.
    pub fn shared_with(&self, other: &Promises) -> Promises {
        let both = |(a, b): (&Promised, &Promised)| Promised {
            first: a.first.min(b.first),
            last: a.last.max(b.last),
            ..*a
        };
        Promises(self.in_common(other).map(both).collect())
    }

    /// The fewest iterations of the loop after which `later` may depend on this access, if it ever may.
    pub fn dependence_distance(&self, later: &Promises, scope: ScopeId) -> Option<u32> {
        let mut fewest = 1;
        for (a, b) in self.in_common(later).filter(|it| it.0.scope == scope) {
            // A rotated loop ends one iteration with the start of the source's next, which promises nothing of itself.
            if a.last < b.first + a.unrolled {
                fewest = fewest.max((a.safelen? + a.first).saturating_sub(b.last).div_ceil(a.unrolled));
            }
        }
        Some(fewest)
    }
}
