//! Prints a program as C with Clang's matrix types.

use std::collections::BTreeSet;

use super::program::{Expression, Kind, Operand, Operator, Place, Program, Statement, Type};

/// The definition of `FUNCTION(seed)`, after the types and the callees that it needs.
pub fn print(program: &Program) -> String {
    let mut printer = Printer { program, types: BTreeSet::new(), callees: Vec::new() };
    let parameters: String = program
        .operands
        .iter()
        .enumerate()
        .map(|(index, operand)| printer.parameter(index, operand))
        .collect();
    let body = printer.block(&program.body, 1);
    let typedefs: String = printer
        .types
        .iter()
        .map(|&ty| {
            format!("typedef MATRIX({}, {}, {}) {};\n", ty.element, ty.rows, ty.columns, type_name(ty))
        })
        .collect();
    let (seed, callees) = (program.seed, printer.callees.concat());
    format!("{typedefs}{callees}void FUNCTION({seed})(const int *restrict n{parameters}) {{\n{body}}}\n")
}

fn type_name(ty: Type) -> String {
    format!("{}_{}x{}", ty.element, ty.rows, ty.columns)
}

struct Printer<'a> {
    program: &'a Program,
    types: BTreeSet<Type>,
    callees: Vec<String>,
}

impl Printer<'_> {
    fn declare_type(&mut self, ty: Type) -> String {
        self.types.insert(ty);
        type_name(ty)
    }

    fn type_of(&mut self, value: &Expression) -> String {
        if value.is_scalar() { value.ty.element.to_string() } else { self.declare_type(value.ty) }
    }

    fn parameter(&mut self, index: usize, operand: &Operand) -> String {
        let pointee = match operand.stride {
            Some(_) => operand.ty.element.to_string(),
            None => self.declare_type(operand.ty),
        };
        let volatile = if operand.is_volatile { "volatile " } else { "" };
        let restrict = if operand.is_restrict { "restrict " } else { "" };
        format!(", {volatile}{pointee} *{restrict}p{index}")
    }

    fn block(&mut self, statements: &[Statement], level: usize) -> String {
        let indent = "  ".repeat(level);
        statements.iter().map(|statement| format!("{indent}{}\n", self.statement(statement, level))).collect()
    }

    fn braced(&mut self, statements: &[Statement], level: usize) -> String {
        format!("{{\n{}{}}}", self.block(statements, level + 1), "  ".repeat(level))
    }

    fn statement(&mut self, statement: &Statement, level: usize) -> String {
        match statement {
            Statement::Declare(variable, value) => {
                format!("{} v{variable} = {};", self.type_of(value), self.expression(value))
            }
            Statement::Assign(place, value) => {
                let (name, value) = (self.name(*place), self.expression(value));
                match self.program.stride_of(*place) {
                    Some(stride) => format!("STORE({value}, {name}, {stride});"),
                    None => format!("{name} = {value};"),
                }
            }
            Statement::AssignElement(place, row, column, value) => {
                format!("{}[{row}][{column}] = {};", self.name(*place), self.expression(value))
            }
            Statement::Loop { depth, trips, body } => {
                format!("REPEAT(i{depth}, {trips}) {}", self.braced(body, level))
            }
            Statement::Branch { condition, then, otherwise } => {
                format!(
                    "if ({condition}) {} else {}",
                    self.braced(then, level),
                    self.braced(otherwise, level)
                )
            }
        }
    }

    /// An lvalue, or the pointer of a strided operand.
    fn name(&self, place: Place) -> String {
        match (place, self.program.stride_of(place)) {
            (Place::Variable(index), _) => format!("v{index}"),
            (Place::Operand(index), Some(_)) => format!("p{index}"),
            (Place::Operand(index), None) => format!("(*p{index})"),
        }
    }

    fn expression(&mut self, expression: &Expression) -> String {
        if let Kind::Call { body, may_inline } = &expression.kind {
            return self.call(body, *may_inline);
        }
        let inputs = self.inputs(expression);
        self.operation(expression, &inputs)
    }

    fn inputs(&mut self, expression: &Expression) -> Vec<String> {
        expression.children().into_iter().map(|child| self.expression(child)).collect()
    }

    fn operation(&mut self, expression: &Expression, inputs: &[String]) -> String {
        let Type { element, rows, columns } = expression.ty;
        match &expression.kind {
            Kind::Read(place) => match self.program.stride_of(*place) {
                Some(stride) => format!("LOAD({}, {rows}, {columns}, {stride})", self.name(*place)),
                None => self.name(*place),
            },
            Kind::Product(..) => format!("({} * {})", inputs[0], inputs[1]),
            Kind::Transpose(_) => format!("TRANSPOSE({})", inputs[0]),
            Kind::Elementwise(operator, ..) => {
                let symbol = match operator {
                    Operator::Add => '+',
                    Operator::Subtract => '-',
                    Operator::Multiply => '*',
                    Operator::Divide => '/',
                };
                format!("({} {symbol} {})", inputs[0], inputs[1])
            }
            Kind::Cast(_) => format!("(({}){})", self.type_of(expression), inputs[0]),
            Kind::Reshape(source) => {
                format!("RESHAPE({}, {}, {})", self.type_of(expression), self.type_of(source), inputs[0])
            }
            Kind::Constant(value) => format!("({element}){value}"),
            Kind::Converted(integer) => format!("({element})(float){integer}"),
            Kind::Subscript(_, row, column) => format!("{}[{row}][{column}]", inputs[0]),
            Kind::Call { .. } => unreachable!("the body of a call is an operation"),
        }
    }

    fn call(&mut self, body: &Expression, may_inline: bool) -> String {
        let arguments = self.inputs(body).join(", ");
        let names: Vec<_> = (0..body.children().len()).map(|index| format!("a{index}")).collect();
        let parameters: Vec<_> = body
            .children()
            .iter()
            .zip(&names)
            .map(|(child, name)| format!("{} {name}", self.type_of(child)))
            .collect();
        let name = format!("callee_{}_{}", self.program.seed, self.callees.len());
        let attribute = if may_inline { "" } else { "__attribute__((noinline)) " };
        let (result, value) = (self.type_of(body), self.operation(body, &names));
        let parameters = parameters.join(", ");
        self.callees.push(format!("{attribute}static {result} {name}({parameters}) {{ return {value}; }}\n"));
        format!("{name}({arguments})")
    }
}
