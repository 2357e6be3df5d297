//! Folding keeps every bit, and the check of machine code finds each hazard.

mod hazards;
mod signs;

use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::targets::TargetMachine;

const TRIPLE: &str = "amdgcn-amd-amdhsa";

fn machine(cpu: &str) -> TargetMachine {
    matforge_llvm::machine(TRIPLE, cpu, "").unwrap()
}

/// A kernel `k` of one wave. The pointers `%a`, `%b`, `%c` and `%d` lead to 32 bytes for each lane.
fn kernel<'a>(context: &'a Context, cpu: &str, body: &str) -> Module<'a> {
    let [parameters, pointers] =
        ["ptr addrspace(1) %all.X,", "%X = getelementptr [32 x i8], ptr addrspace(1) %all.X, i32 %lane\n"]
            .map(|text| ["a", "b", "c", "d"].map(|name| text.replace('X', name)).concat());
    let ir = format!(
        r#"target triple = "{TRIPLE}"
define amdgpu_kernel void @k({}) "target-cpu"="{cpu}" {{
entry:
%lane = call i32 @llvm.amdgcn.workitem.id.x()
{pointers}{body}
ret void
}}"#,
        parameters.trim_end_matches(',')
    );
    let module =
        matforge_llvm::parse(context, ir.as_bytes(), "test").unwrap_or_else(|error| panic!("{error}\n{ir}"));
    module.set_data_layout(&machine(cpu).get_target_data().get_data_layout());
    module
}
