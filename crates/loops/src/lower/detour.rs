//! Sends a result through a spare buffer where it could overwrite an input too early.

use super::Lowering;
use super::view::{Storage, View};
use crate::Detour;
use crate::code::{IndexOp, Value};

impl Lowering<'_> {
    /// Whether a detour is taken, if that is in doubt.
    pub(super) fn is_taken(&mut self, detour: &Detour) -> Option<Value> {
        let output = detour.copy.stage.output;
        let real = self.pointer(output);
        detour.only_if_overlapping.as_ref().map(|inputs| {
            let mut any = self.builder.index(0);
            for &input in inputs {
                let (View { span, span_before, .. }, zero) = (self.whole(input), self.builder.index(0));
                let back = self.builder.arithmetic(IndexOp::Sub, zero, span_before);
                let lowest = self.builder.offset(self.pointer(input), back);
                let ranges = [real, self.whole(output).span, lowest, span];
                let overlaps = self.builder.overlap(ranges);
                any = self.builder.arithmetic(IndexOp::Or, any, overlaps);
            }
            any
        })
    }

    /// Redirects a result, and returns its real address.
    pub(super) fn start_detour(&mut self, detour: &Detour, is_taken: Option<Value>) -> Value {
        let output = detour.copy.stage.output;
        let (real, spare) = (self.pointer(output), self.pointer(detour.spare));
        let target = is_taken.map_or(spare, |is_taken| self.builder.choose(is_taken, spare, real));
        self.storage[output] = Some(Storage::Memory(target));
        self.layouts[output] = self.layouts[detour.spare];
        real
    }

    pub(super) fn finish_detour(&mut self, detour: &Detour, real: Value, is_taken: Option<Value>) {
        let output = detour.copy.stage.output;
        self.storage[output] = Some(Storage::Memory(real));
        self.layouts[output] = &self.buffers[output].home.layout;
        let branch = is_taken.map(|count| self.builder.begin_loop(count, 0, &mut []));
        self.stage(&detour.copy.stage, detour.copy.schedule, None, None);
        if let Some(counter) = branch {
            self.builder.end_loop(counter, &mut []);
        }
    }
}
