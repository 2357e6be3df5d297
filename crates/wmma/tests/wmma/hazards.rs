//! Machine code with and without each hazard.

use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::targets::FileType;
use matforge_wmma::{Listing, checked_object, find_hazard, fold_handwritten, fold_modifiers};

use crate::{kernel, machine};

const FIRST: &str = "v_wmma_f16_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
const READER: &str = "v_wmma_f16_16x16x16_f16 v[24:31], v[8:15], v[0:7], v[24:31]";

fn hazard_in(module: &matforge_llvm::inkwell::module::Module, cpu: &str) -> Option<String> {
    let object = machine(cpu).write_to_memory_buffer(&module.clone(), FileType::Object).unwrap();
    let listings = Listing::of_object(object.as_slice(), cpu).unwrap();
    assert_eq!(listings.len(), 1);
    find_hazard(&listings[0], cpu).map(|hazard| hazard.to_string())
}

#[test]
fn each_hazard_is_found_on_every_path() {
    let too_soon = Some("too soon");
    let far = "s_getpc_b64 s[0:1]; 3: s_add_u32 s0, s0, 4f-3b; s_addc_u32 s1, s1, 0; s_setpc_b64 s[0:1]";
    let cases = [
        ("gfx1100", "FIRST; READER", too_soon),
        ("gfx1100", "FIRST; FIRST", None),
        ("gfx1100", "FIRST; v_nop; READER", None),
        ("gfx1151", "FIRST; s_nop 7; ds_load_b32 v40, v41; READER", too_soon),
        ("gfx1100", "FIRST; s_cbranch_scc0 1f; v_nop; 1: READER", too_soon),
        ("gfx1100", "FIRST; s_branch 1f; READER; 1: v_nop; READER", None),
        ("gfx1100", "1: READER; FIRST; s_cbranch_scc0 1b", too_soon),
        ("gfx1100", "FIRST; FAR; v_nop; 4: READER", too_soon),
        ("gfx1100", "FIRST; FAR; READER; 4: v_nop", None),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[8:15], v[8:15], v[16:23], 0", Some("writes over A or B")),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], 0 neg_lo:[1,1,0]", None),
        (
            "gfx1100",
            "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7] neg_lo:[0,0,1]",
            Some("forbids"),
        ),
        (
            "gfx1100",
            "v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7] neg_hi:[1,0,0]",
            Some("forbids"),
        ),
        ("gfx1100", "v_exp_f32 v3, v40; v_nop; v_nop; v_nop; v_nop; v_nop; FIRST", too_soon),
        ("gfx1100", "v_exp_f32 v3, v40; v_nop; v_nop; v_nop; v_nop; v_nop; v_nop; FIRST", None),
        ("gfx1100", "v_rcp_f16 v9.l, v40.l; s_waitcnt_depctr 0xfffe; FIRST", too_soon),
        ("gfx1100", "v_rcp_f32 v9, v40; s_waitcnt_depctr 0xfff; FIRST", None),
        ("gfx1151", "v_exp_f32 v3, v40; FIRST", None),
        ("gfx1200", "SHORT; v_wmma_f16_16x16x16_f16 v[12:15], v[0:3], v[8:11], 0", too_soon),
        ("gfx1201", "SHORT; v_swmmac_f16_16x16x32_f16 v[12:15], v[4:7], v[16:23], v2", too_soon),
        ("gfx1201", "SHORT; SHORT", None),
    ];
    for (cpu, code, expected) in cases {
        let short = "v_wmma_f16_16x16x16_f16 v[0:3], v[4:7], v[8:11], v[0:3]";
        let names = [("FIRST", FIRST), ("READER", READER), ("SHORT", short), ("FAR", far), ("; ", "\\0A")];
        let text = names.iter().fold(code.to_owned(), |text, (name, line)| text.replace(name, line));
        let context = Context::create();
        let found =
            hazard_in(&kernel(&context, cpu, &format!(r#"call void asm sideeffect "{text}", ""()"#)), cpu);
        assert_eq!(found.is_some(), expected.is_some(), "{code}: {found:?}");
        assert!(found.unwrap_or_default().contains(expected.unwrap_or_default()), "{code}");
    }
}

/// Kernels whose WMMAs have a hazard once they are bare assembly.
const HAZARDOUS: [&str; 2] = [
    "%x = load <16 x half>, ptr addrspace(1) %a
     %y = load <16 x half>, ptr addrspace(1) %b
     %first = call <16 x half> @llvm.amdgcn.wmma.f16.16x16x16.f16(<16 x half> %x, <16 x half> %y, <16 x half> zeroinitializer, i1 0)
     %minus = fneg <16 x half> %first
     %second = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %minus, <16 x half> %y, <8 x float> zeroinitializer)
     store <8 x float> %second, ptr addrspace(1) %d",
    "%x = load <16 x half>, ptr addrspace(1) %a
     %z = load <8 x float>, ptr addrspace(1) %c
     %last = extractelement <8 x float> %z, i32 7
     %power = call float @llvm.amdgcn.exp2(float %last)
     %addend = insertelement <8 x float> %z, float %power, i32 7
     %minus = fneg <16 x half> %x
     %sum = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %minus, <16 x half> %x, <8 x float> %addend)
     store <8 x float> %sum, ptr addrspace(1) %d",
];

#[test]
fn folded_code_is_padded_where_it_must_be() {
    let (context, cpu) = (Context::create(), "gfx1100");
    for body in HAZARDOUS {
        let [ours, handwritten] = [(); 2].map(|()| kernel(&context, cpu, body));
        assert_eq!(hazard_in(&ours, cpu), None);
        fold_modifiers((&ours).into());
        assert!(hazard_in(&ours, cpu).is_some(), "{body}");
        checked_object(&ours, &machine(cpu)).unwrap();
        assert!(fold_handwritten((&handwritten).into()));
        assert_eq!([&ours, &handwritten].map(|module| hazard_in(module, cpu)), [None, None]);
    }
}

#[test]
fn a_hazard_that_padding_cannot_cure_is_an_error() {
    let (context, cpu) = (Context::create(), "gfx1100");
    let module = kernel(&context, cpu, &format!(r#"call void asm sideeffect "{FIRST}\0A{READER}", ""()"#));
    let error = checked_object(&module, &machine(cpu)).unwrap_err().to_string();
    assert!(error.contains("too soon"), "{error}");
}
