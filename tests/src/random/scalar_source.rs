//! Prints a program as calls of the loops in `runtime/scalar.c`, with the table that the driver reads.

use super::bounds;
use super::program::{Expression, Kind, Operator, Place, Program, Statement, Type};

/// The scalar version of the function and its `Case`.
pub fn print(program: &Program, is_relaxed: bool) -> String {
    let seed = program.seed;
    let body = block(program, &program.body);
    let arguments: String = program.arguments.iter().map(|value| format!("{value}, ")).collect();
    let buffers: String = (program.buffers.iter().zip(bounds::tolerances(program)))
        .map(|(buffer, tolerance)| {
            let tolerance = if is_relaxed { tolerance } else { 0.0 };
            format!("{{TYPE({}), {}, {tolerance:e}}}, ", buffer.element, buffer.length)
        })
        .collect();
    let operands: String =
        program.operands.iter().map(|o| format!("{{{}, {}}}, ", o.buffer, o.offset)).collect();
    let takes_special_values = !is_relaxed && !program.truncates_floats();
    format!(
        "static void scalar_{seed}(const int *n, void **p) {{\n{body}}}\n\
         CASE({seed}, .arguments = (const int[]){{{arguments}0}}, .takes_special_values = {},\n  \
         .buffer_count = {}, .buffers = {{{buffers}}},\n  .operands = {{{operands}}})\n",
        u8::from(takes_special_values),
        program.buffers.len(),
    )
}

fn block(program: &Program, statements: &[Statement]) -> String {
    let print = |statement: &Statement| match statement {
        Statement::Declare(variable, value) => {
            format!("Matrix *v{variable} = copy({});\n", expression(program, value))
        }
        Statement::Assign(place, value) => {
            format!("assign({}, {});\n", view(program, *place), expression(program, value))
        }
        Statement::AssignElement(place, row, column, value) => {
            let (matrix, value) = (view(program, *place), expression(program, value));
            format!("assign(subscript({matrix}, {row}, {column}), {value});\n")
        }
        Statement::Loop { depth, trips, body } => {
            format!("REPEAT(i{depth}, {trips}) {{\n{}}}\n", block(program, body))
        }
        Statement::Branch { condition, then, otherwise } => {
            format!(
                "if ({condition}) {{\n{}}} else {{\n{}}}\n",
                block(program, then),
                block(program, otherwise)
            )
        }
    };
    statements.iter().map(print).collect()
}

fn view(program: &Program, place: Place) -> String {
    let Type { element, rows, columns } = program.type_of(place);
    let stride = program.stride_of(place).map_or("DENSE".into(), |stride| stride.to_string());
    match place {
        Place::Variable(index) => format!("v{index}"),
        Place::Operand(index) => format!("view(p[{index}], TYPE({element}), {rows}, {columns}, {stride})"),
    }
}

fn expression(program: &Program, value: &Expression) -> String {
    let print = |child: &Expression| expression(program, child);
    let Type { element, rows, columns } = value.ty;
    match &value.kind {
        Kind::Read(place) => view(program, *place),
        Kind::Product(left, right) => format!("product({}, {})", print(left), print(right)),
        Kind::Transpose(inner) => format!("transpose({})", print(inner)),
        Kind::Elementwise(operator, left, right) => contracted(program, *operator, left, right)
            .unwrap_or_else(|| elementwise(program, *operator, left, right)),
        Kind::Cast(inner) => format!("cast({}, TYPE({element}))", print(inner)),
        Kind::Reshape(inner) => format!("reshape({}, {rows}, {columns})", print(inner)),
        Kind::Call { body, .. } => match &body.kind {
            // A callee cannot contract its sum with a multiplication in its caller.
            Kind::Elementwise(operator, left, right) => elementwise(program, *operator, left, right),
            _ => print(body),
        },
        Kind::Constant(number) => format!("number(TYPE({element}), {number})"),
        Kind::Converted(integer) => format!("number(TYPE({element}), {integer})"),
        Kind::Subscript(inner, row, column) => format!("subscript({}, {row}, {column})", print(inner)),
    }
}

fn elementwise(program: &Program, operator: Operator, left: &Expression, right: &Expression) -> String {
    let (left, right) = (expression(program, left), expression(program, right));
    match operator {
        Operator::Add => format!("add({left}, {right})"),
        Operator::Subtract => format!("add({left}, negate({right}))"),
        Operator::Multiply => format!("multiply({left}, {right})"),
        Operator::Divide => format!("divide({left}, {right})"),
    }
}

/// The llvm.fmuladd that Clang makes of a sum, which takes the left multiplication if there are two.
fn contracted(
    program: &Program,
    operator: Operator,
    left: &Expression,
    right: &Expression,
) -> Option<String> {
    let print = |child: &Expression| expression(program, child);
    let sign = match operator {
        Operator::Add => "",
        Operator::Subtract => "negate",
        Operator::Multiply | Operator::Divide => return None,
    };
    if let Some((x, y)) = left.contractible_factors() {
        return Some(format!("multiply_add({}, {}, {sign}({}))", print(x), print(y), print(right)));
    }
    let (x, y) = right.contractible_factors()?;
    Some(format!("multiply_add({sign}({}), {}, {})", print(x), print(y), print(left)))
}
