//! Reads the machine code of an object file.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::slice;

use inkwell::llvm_sys::core::{LLVMCreateMemoryBufferWithMemoryRange, LLVMDisposeMemoryBuffer};
use inkwell::llvm_sys::disassembler::*;
use inkwell::llvm_sys::object::*;

use crate::{c_text, initialize_targets, take_text};

/// The text of each instruction, with its distance from the start of its function.
type Instructions = Vec<(u64, String)>;

/// Disassembles each function of an ELF file.
pub fn disassemble(object: &[u8], triple: &str, cpu: &str) -> Result<Vec<(String, Instructions)>, String> {
    initialize_targets();
    let functions = functions(object)?;
    let decoder = unsafe {
        LLVMCreateDisasmCPU(c_text(triple).as_ptr(), c_text(cpu).as_ptr(), null_mut(), 0, None, None)
    };
    if decoder.is_null() {
        return Err(format!("LLVM has no disassembler for {cpu}"));
    }
    let decode = |(name, mut code): (String, Vec<u8>)| {
        let (mut instructions, mut offset, mut text) = (Vec::new(), 0, [0; 256]);
        while offset < code.len() {
            let (start, left) = (code[offset..].as_mut_ptr(), (code.len() - offset) as u64);
            let length = unsafe {
                LLVMDisasmInstruction(decoder, start, left, offset as u64, text.as_mut_ptr(), text.len())
            };
            if length == 0 {
                return Err(format!("byte {offset} of `{name}` starts no instruction of {cpu}"));
            }
            instructions.push((
                offset as u64,
                unsafe { CStr::from_ptr(text.as_ptr()) }.to_string_lossy().trim().to_owned(),
            ));
            offset += length;
        }
        Ok((name, instructions))
    };
    let decoded = functions.into_iter().map(decode).collect();
    unsafe { LLVMDisasmDispose(decoder) };
    decoded
}

/// The name and the bytes of each symbol in a section of code.
fn functions(object: &[u8]) -> Result<Vec<(String, Vec<u8>)>, String> {
    let (mut error, mut functions) = (null_mut(), Vec::new());
    unsafe {
        let buffer =
            LLVMCreateMemoryBufferWithMemoryRange(object.as_ptr().cast(), object.len(), c"".as_ptr(), 0);
        let file = LLVMCreateBinary(buffer, null_mut(), &mut error);
        if file.is_null() {
            LLVMDisposeMemoryBuffer(buffer);
            return Err(take_text(error));
        }
        let (symbol, section) =
            (LLVMObjectFileCopySymbolIterator(file), LLVMObjectFileCopySectionIterator(file));
        while !symbol.is_null() && LLVMObjectFileIsSymbolIteratorAtEnd(file, symbol) == 0 {
            LLVMMoveToContainingSection(section, symbol);
            let length = LLVMGetSymbolSize(symbol) as usize;
            if length > 0
                && LLVMObjectFileIsSectionIteratorAtEnd(file, section) == 0
                && CStr::from_ptr(LLVMGetSectionName(section)).to_bytes().starts_with(b".text")
            {
                let code: &[u8] = slice::from_raw_parts(
                    LLVMGetSectionContents(section).cast(),
                    LLVMGetSectionSize(section) as usize,
                );
                let start = (LLVMGetSymbolAddress(symbol) - LLVMGetSectionAddress(section)) as usize;
                let name = CStr::from_ptr(LLVMGetSymbolName(symbol)).to_string_lossy().into_owned();
                functions.push((name, code[start..start + length].to_vec()));
            }
            LLVMMoveToNextSymbol(symbol);
        }
        LLVMDisposeSectionIterator(section);
        LLVMDisposeSymbolIterator(symbol);
        LLVMDisposeBinary(file);
        LLVMDisposeMemoryBuffer(buffer);
    }
    Ok(functions)
}
