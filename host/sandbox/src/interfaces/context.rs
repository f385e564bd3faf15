use super::{Guest, wit};

impl wit::context::Host for Guest {
    fn job(&mut self) -> String {
        self.context.job.to_string()
    }

    fn run(&mut self) -> String {
        self.context.run.to_string()
    }

    fn slot(&mut self) -> String {
        self.context.slot.to_string()
    }

    fn slot_unix_ms(&mut self) -> u64 {
        self.context.slot.micros().unsigned_abs() / 1000
    }

    fn attempt(&mut self) -> u32 {
        self.context.attempt
    }

    fn fence(&mut self) -> u64 {
        self.context.fence
    }

    fn shard(&mut self) -> u32 {
        self.context.shard
    }

    fn shards(&mut self) -> u32 {
        self.context.shards
    }

    fn host(&mut self) -> String {
        self.context.host.to_string()
    }

    fn input(&mut self) -> Option<String> {
        self.context.input.clone()
    }

    fn stopping(&mut self) -> bool {
        self.services.stopping()
    }

    fn revision(&mut self) -> String {
        self.context.revision.to_string()
    }

    fn parameter(&mut self) -> Option<String> {
        self.context.parameter.clone()
    }

    fn key(&mut self) -> Option<String> {
        self.context.key.clone()
    }

    fn group(&mut self) -> Option<String> {
        self.context.group.clone()
    }
}
