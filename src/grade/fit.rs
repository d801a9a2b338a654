//! Whether a launch fits its device.

use super::blame::{Halt, size};
use super::subject::Subject;
use crate::launch::{Launch, Shape, tuple};
use crate::messages::say;
use crate::protocol::{DeviceFacts, KernelFacts};
use crate::report::{FindingKind, Verdict};

pub enum Misfit {
    WorkGroup(String),
    /// By what the kernel itself takes or declares.
    Kernel(String),
}

impl Subject<'_> {
    pub fn over_limit(&self, misfit: Misfit, line: Option<u32>) -> Halt {
        let (Misfit::WorkGroup(message) | Misfit::Kernel(message)) = misfit;
        Halt::failed(
            Verdict::ResourceLimit,
            self.error_at(FindingKind::ResourceLimit, message, line),
        )
    }

    pub fn check_fit(
        &self,
        facts: &KernelFacts,
        work_group: &[u32],
        device: &DeviceFacts,
    ) -> Result<(), Misfit> {
        let (language, group) = (self.language, tuple(work_group));
        let sides = || work_group.iter().map(|side| u64::from(*side));
        let (items, limit) = (sides().fold(1, u64::saturating_mul), device.max_work_group);
        if items > limit || sides().zip(&device.max_work_group_sides).any(|(side, max)| side > *max)
        {
            let sides = narrow_tuple(&device.max_work_group_sides);
            let message =
                say!(language, "limit-work-group", group = group, limit = limit, sides = sides);
            Err(Misfit::WorkGroup(message))
        } else if let Some(limit) = facts.max_work_group.filter(|limit| items > *limit) {
            Err(Misfit::Kernel(say!(
                language,
                "limit-kernel-work-group",
                group = group,
                limit = limit
            )))
        } else {
            self.check_local_memory(facts.local_memory, device)
        }
    }

    pub fn check_local_memory(&self, bytes: u64, device: &DeviceFacts) -> Result<(), Misfit> {
        if bytes <= device.local_memory {
            return Ok(());
        }
        let [used, limit] = [bytes, device.local_memory].map(size);
        Err(Misfit::Kernel(say!(self.language, "limit-local-memory", used = used, limit = limit)))
    }

    pub fn check_groups(
        &self,
        launch: &Launch,
        shape: &Shape,
        device: &DeviceFacts,
    ) -> Result<(), Misfit> {
        let groups = launch.groups();
        if groups.iter().zip(&device.max_groups).all(|(count, max)| u64::from(*count) <= *max) {
            return Ok(());
        }
        let (shape, groups, limit) =
            (shape.to_string(), tuple(&groups), narrow_tuple(&device.max_groups));
        Err(Misfit::Kernel(say!(
            self.language,
            "limit-groups",
            shape = shape,
            groups = groups,
            limit = limit
        )))
    }
}

fn narrow_tuple(limits: &[u64]) -> String {
    tuple(&limits.iter().map(|limit| *limit as u32).collect::<Vec<_>>())
}
