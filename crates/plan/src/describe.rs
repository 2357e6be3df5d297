//! Puts a plan into words.

use itertools::Itertools;
use matforge_loops::{Buffer, Cut, Loop, Nest, Plan, Role};

/// One line for each loop, each stage and each detour. `input_names` are the names of the graph's inputs.
pub fn describe(plan: &Plan, input_names: &[String]) -> Vec<String> {
    let name = |buffer: usize| buffer_name(&plan.buffers, buffer, input_names);
    let stages = plan.steps.iter().map(|step| {
        let output = &plan.buffers[step.stage.output];
        let dot = step.stage.value.sums().find_map(|sum| sum.dot);
        let dots = dot.map_or(String::new(), |dot| {
            format!(", dot products of {}", dot.factors().iter().format(" by "))
        });
        let operands = step.stage.value.reads().map(|read| read.buffer).unique().map(name).join(", ");
        format!(
            "{}{}: {} {} from {operands}: {}{dots}",
            "  ".repeat(step.stage.nest.0.len()),
            name(step.stage.output),
            output.ty,
            home(output),
            step.schedule
        )
    });
    let outside = Nest::default();
    let befores = [&outside].into_iter().chain(plan.steps.iter().map(|step| &step.stage.nest));
    let stages = stages.zip(plan.steps.iter().zip(befores)).flat_map(|(line, (step, before))| {
        let opened = step.stage.nest.0.iter().enumerate().skip(step.stage.nest.shared_with(before));
        opened.map(|(level, own)| format!("{}{}", "  ".repeat(level), heading(own))).chain([line])
    });
    let detours = plan.detours.iter().map(|detour| {
        let output = name(detour.copy.stage.output);
        match &detour.only_if_overlapping {
            Some(inputs) => format!(
                "{output} goes through a copy if it overlaps {}",
                inputs.iter().copied().map(name).join(" or ")
            ),
            None => format!("{output} goes through a copy, as it may overlap an input"),
        }
    });
    stages.chain(detours).collect()
}

fn heading(own: &Loop) -> String {
    let extent =
        |cut: &Cut| Cut::depth_of(cut.extent).map_or(cut.extent.to_string(), |_| "a block".to_owned());
    let cuts = own.cuts.iter().map(|cut| format!("{} of {}", cut.size, extent(cut))).join(" by ");
    format!("for each {cuts}{}:", if own.is_parallel { ", independently" } else { "" })
}

fn home(buffer: &Buffer) -> String {
    let layout = &buffer.home.layout;
    match (&buffer.home.registers, layout.axes.first()) {
        (Some(vectors), _) => format!("in {} registers", vectors.len()),
        (None, Some((axis, _))) if buffer.role == Role::Temporary => {
            format!("in scratch along axis {axis}{}", if layout.is_dense() { "" } else { ", padded," })
        }
        (None, _) => "in memory".to_owned(),
    }
}

/// What a buffer is called in a plan's description.
pub fn buffer_name(buffers: &[Buffer], buffer: usize, input_names: &[String]) -> String {
    let role = std::mem::discriminant(&buffers[buffer].role);
    let number = buffers[..buffer].iter().filter(|other| std::mem::discriminant(&other.role) == role).count();
    match buffers[buffer].role {
        Role::Input(_) => input_names[number].clone(),
        Role::Output(_) => format!("result{number}"),
        Role::Constant(_) => format!("constant{number}"),
        Role::Temporary => format!("temp{number}"),
    }
}
