//! Reads an instruction as an operation on matrices.

use matforge_ir::{Element, Error, Order};
use matforge_llvm::{Opcode, Type, Value};

/// Rows and columns.
pub type Shape = [usize; 2];

/// A load or a store of a whole matrix.
#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: Value,
    pub alignment: usize,
    pub is_volatile: bool,
    /// For the strided intrinsics, the shape and the distance between columns.
    pub strided: Option<(Shape, Value)>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    /// The rows, the inner size and the columns.
    Multiply([usize; 3]),
    /// The shape of the operand.
    Transpose(Shape),
    Load(Access),
    /// Of operand 0.
    Store(Access),
    Elementwise,
    Phi,
    Extract,
    Insert,
}

/// The element type and the lanes of a vector that could be a matrix.
pub fn matrix_type(value: Value) -> Option<(Element, usize)> {
    Some((value.ty().element()?, value.ty().lanes()?))
}

/// The scalar in every lane of a vector. Undefined lanes are free to be it too.
pub fn splat_scalar(value: Value) -> Option<Value> {
    if value.is_undefined() { Some(value.ty().scalar().zero()) } else { value.splat() }
}

pub fn is_matrix_intrinsic(instruction: Value) -> bool {
    instruction.intrinsic().is_some_and(|name| name.starts_with("matrix."))
}

/// The error for a matrix whose elements Clang and LLVM put in different places.
pub fn unplaceable(matrix: Type) -> Error {
    Error::Unsupported(format!(
        "a matrix of {}: LLVM packs vectors of that type more tightly than arrays, so its elements have \
         no one place. Use a type whose size in bits is a power of two, and at least 8",
        matrix.scalar()
    ))
}

impl Operation {
    /// What an instruction other than a matrix intrinsic does, if matforge can do that to a matrix.
    pub fn of_plain(instruction: Value) -> Option<Self> {
        let access = |data: Value, pointer: usize| {
            // Vectors of truth values are packed into bits.
            matrix_type(data).filter(|&(element, _)| element != Element::Bool && !instruction.is_atomic())?;
            let (alignment, is_volatile) = (instruction.alignment(), instruction.is_volatile());
            Some(Access { pointer: instruction.operand(pointer), alignment, is_volatile, strided: None })
        };
        match instruction.opcode()? {
            Opcode::LLVMLoad => access(instruction, 0).map(Self::Load),
            Opcode::LLVMStore => access(instruction.operand(0), 1).map(Self::Store),
            Opcode::LLVMExtractElement => matrix_type(instruction.operand(0)).map(|_| Self::Extract),
            Opcode::LLVMInsertElement => {
                let only_starts_splats = instruction.users().all(|user| user.splat().is_some());
                matrix_type(instruction).filter(|_| !only_starts_splats).map(|_| Self::Insert)
            }
            Opcode::LLVMPHI => {
                // An edge from a funclet's dispatch has nowhere to put a copy.
                matrix_type(instruction)
                    .filter(|_| !instruction.block().function().has_funclets())
                    .map(|_| Self::Phi)
            }
            _ => {
                let (_, lanes) = matrix_type(instruction)?;
                let suits = |operand: Value| match operand.ty().lanes() {
                    Some(_) => matrix_type(operand).is_some_and(|(_, own)| own == lanes),
                    None => match instruction.opcode() {
                        Some(Opcode::LLVMSelect) => true,
                        Some(Opcode::LLVMCall) => operand.is_constant() || operand.ty().is_metadata(),
                        _ => false,
                    },
                };
                (instruction.is_lanewise() && instruction.operands().all(suits)).then_some(Self::Elementwise)
            }
        }
    }

    /// What a call of one of the four matrix intrinsics does.
    pub fn of_intrinsic(call: Value, layout: Order) -> Result<Self, Error> {
        let name = call.intrinsic().unwrap_or_default();
        let is_store = name == "matrix.column.major.store";
        let is_strided = is_store || name == "matrix.column.major.load";
        let ty = if is_store { call.operand(0).ty() } else { call.ty() };
        if ty.element().is_none_or(|element| is_strided && element == Element::Bool) {
            return Err(unplaceable(ty));
        }
        if is_strided && layout == Order::RowMajor {
            return Err(Error::Invalid(format!("llvm.{name} needs the column-major matrix layout")));
        }
        let number = |index: usize| call.operand(index).as_constant().unwrap_or_default() as usize;
        let access = |first: usize| Access {
            pointer: call.operand(first),
            alignment: call.argument_alignment(first, ty.scalar()),
            is_volatile: number(first + 2) != 0,
            strided: Some(([number(first + 3), number(first + 4)], call.operand(first + 1))),
        };
        Ok(match name {
            "matrix.multiply" => Self::Multiply([2, 3, 4].map(number)),
            "matrix.transpose" => Self::Transpose([1, 2].map(number)),
            _ if is_store => Self::Store(access(1)),
            _ => Self::Load(access(0)),
        })
    }

    /// The shape of the result or of the stored value, where the operation itself says it.
    pub fn own_shape(self) -> Option<Shape> {
        match self {
            Self::Multiply([rows, _, columns]) | Self::Transpose([columns, rows]) => Some([rows, columns]),
            Self::Load(access) | Self::Store(access) => access.strided.map(|(shape, _)| shape),
            Self::Elementwise | Self::Phi | Self::Extract | Self::Insert => None,
        }
    }

    /// The matrix operands of an instruction of this shape, each with the shape that it is taken in.
    pub fn operands(self, instruction: Value, shape: Shape) -> Vec<(Value, Shape)> {
        match self {
            Self::Multiply([rows, inner, columns]) => {
                vec![(instruction.operand(0), [rows, inner]), (instruction.operand(1), [inner, columns])]
            }
            Self::Transpose(shape) => vec![(instruction.operand(0), shape)],
            _ => instruction
                .operands()
                .filter(|operand| operand.ty().lanes().is_some())
                .map(|operand| (operand, shape))
                .collect(),
        }
    }
}
