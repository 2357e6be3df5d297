//! Lets one x86-64 file run at full speed on every CPU.
//!
//! Each exported function is one jump through a pointer. A constructor sets the pointers when the file is
//! loaded. Until then they lead to stubs that do so first, in case another constructor calls earlier. Threads
//! that race there store the same values. Unlike an ifunc, this asks nothing of the C library or the loader.

use itertools::Itertools;
use matforge_ir::{Error, Function, Result};
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::{Linkage, Module};
use matforge_plan::may_use_dot_products;

use crate::failures::{outcome_bits, outcome_symbol};

/// The name, the CPU and the extra features of each version. The last is only for functions on narrow types.
const VERSIONS: [[&str; 3]; 4] = [
    ["x86_64", "x86-64", ""],
    ["x86_64_v3", "x86-64-v3", ""],
    ["x86_64_v4", "x86-64-v4", ""],
    ["x86_64_v4_dots", "x86-64-v4", "+avx512vnni,+avx512bf16"],
];

/// Defines `matforge.level`, which returns an index into [`VERSIONS`].
const LEVEL: &str = include_str!("dispatch.ll");

/// Has `define` add each version, given its symbol and its CPU, and adds the functions that choose among them.
pub(crate) fn define_versions<'a>(
    context: &'a Context,
    module: &Module<'a>,
    functions: &[Function],
    define: impl Fn(&Function, &str, [&str; 2]) -> Result<()>,
) -> Result<()> {
    let version = |symbol: &str| module.get_function(symbol).expect("it was defined");
    let (mut entries, mut choices, mut symbols) = (String::new(), String::new(), vec![]);
    for function in functions {
        let mut versions = vec![];
        for [name, cpu, features] in &VERSIONS[..3 + usize::from(may_use_dot_products(&function.graph))] {
            let symbol = format!("{}.{name}", function.name);
            define(function, &symbol, [cpu, features])?;
            versions.push(symbol);
        }
        let types = version(&versions[0]).get_type().get_param_types();
        let parameters =
            types.iter().enumerate().map(|(n, ty)| format!("{} %p{n}", ty.print_to_string().to_string()));
        let (name, returned) = (outcome_symbol(function), format!("i{}", outcome_bits(function)));
        entries += &entry(&name, &returned, &parameters.format(", ").to_string(), &versions);
        choices += &choice(&name, &versions);
        symbols.extend(versions);
    }
    let text = format!(
        "{LEVEL}{entries}
        @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}]
            [{{ i32, ptr, ptr }} {{ i32 65535, ptr @matforge.choose, ptr null }}]
        define internal void @matforge.choose() nounwind {{
          %level = call i32 @matforge.level()
          {choices}
          ret void
        }}"
    );
    let dispatcher = matforge_llvm::parse(context, text.as_bytes(), "dispatch").map_err(Error::Internal)?;
    module.link_in_module(dispatcher).map_err(|message| Error::Internal(message.to_string()))?;
    symbols.iter().for_each(|symbol| version(symbol).set_linkage(Linkage::Internal));
    Ok(())
}

/// The exported function, its pointer, and the stub that the pointer starts at.
fn entry(name: &str, returned: &str, parameters: &str, versions: &[String]) -> String {
    let declarations =
        versions.iter().map(|symbol| format!("declare {returned} @{symbol}({parameters})")).join("\n");
    let jump = format!(
        "%chosen = load atomic ptr, ptr @{name}.chosen monotonic, align 8
        %status = musttail call {returned} %chosen({parameters})
        ret {returned} %status"
    );
    format!(
        "{declarations}
        @{name}.chosen = internal global ptr @{name}.early, align 8
        define {returned} @{name}({parameters}) nounwind {{
          {jump}
        }}
        define internal {returned} @{name}.early({parameters}) nounwind {{
          call void @matforge.choose()
          {jump}
        }}\n"
    )
}

/// The instructions that set one pointer.
fn choice(name: &str, versions: &[String]) -> String {
    let (mut text, mut best) = (String::new(), format!("@{}", versions[0]));
    for (level, version) in versions.iter().enumerate().skip(1) {
        text += &format!(
            "%{version}.runs = icmp uge i32 %level, {level}
            %{version}.best = select i1 %{version}.runs, ptr @{version}, ptr {best}\n"
        );
        best = format!("%{version}.best");
    }
    text + &format!("store atomic ptr {best}, ptr @{name}.chosen monotonic, align 8\n")
}
