//! Builds the stiffness matrix of an eight-node steel brick, and pulls on a bar of such bricks.
//!
//! The kernels are compiled by `build.rs`, so this program needs no LLVM.

use std::array;

use matforge_runtime::CallError;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// In GPa.
const YOUNGS_MODULUS: f64 = 210.0;
const POISSONS_RATIO: f64 = 0.3;
/// In metres.
const EDGES: [f64; 3] = [0.5, 0.2, 0.1];
const BRICKS: usize = 5;
const STRAIN: f64 = 1e-3;

/// The two axes of each strain: three normal ones, then three shears.
const STRAIN_AXES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [1, 2], [2, 0]];

type Matrix<const ROWS: usize, const COLUMNS: usize> = [[f64; COLUMNS]; ROWS];

/// A node's place in the brick, from -1 to 1 along each axis.
fn corner(node: usize) -> [f64; 3] {
    array::from_fn(|axis| if node >> axis & 1 == 1 { 1.0 } else { -1.0 })
}

/// Stress from strain, in an isotropic material.
fn elasticity() -> Matrix<6, 6> {
    let shear = YOUNGS_MODULUS / (2.0 + 2.0 * POISSONS_RATIO);
    let lame = 2.0 * shear * POISSONS_RATIO / (1.0 - 2.0 * POISSONS_RATIO);
    array::from_fn(|row| {
        array::from_fn(|column| match (row < 3 && column < 3, row == column) {
            (true, true) => lame + 2.0 * shear,
            (true, false) => lame,
            (false, true) => shear,
            (false, false) => 0.0,
        })
    })
}

/// Strain at a point from the 24 nodal displacements.
fn strain_displacement(point: [f64; 3]) -> Matrix<6, 24> {
    let slope = |node: usize, along: usize| -> f64 {
        let factor = |(axis, side): (usize, f64)| {
            if axis == along { side / EDGES[axis] } else { (1.0 + side * point[axis]) / 2.0 }
        };
        corner(node).into_iter().enumerate().map(factor).product()
    };
    STRAIN_AXES.map(|[first, second]| {
        array::from_fn(|freedom| match freedom % 3 {
            axis if axis == first => slope(freedom / 3, second),
            axis if axis == second => slope(freedom / 3, first),
            _ => 0.0,
        })
    })
}

/// By Gauss quadrature on two points an axis.
fn stiffness() -> Result<Matrix<24, 24>, CallError> {
    // The types are checked here, once. Each call below goes straight to the code.
    let add_point = kernels::kernel::add_point().typed::<(
        &Matrix<6, 24>,
        &Matrix<6, 6>,
        f64,
        &Matrix<24, 24>,
        &mut Matrix<24, 24>,
    )>()?;
    let (material, weight) = (elasticity(), EDGES.iter().product::<f64>() / 8.0);
    let mut sum = [[0.0; 24]; 24];
    for node in 0..8 {
        let (point, so_far) = (corner(node).map(|side| side / 3f64.sqrt()), sum);
        add_point.call(&strain_displacement(point), &material, weight, &so_far, &mut sum)?;
    }
    Ok(sum)
}

/// The bar stretches along its first axis, and is free to narrow along the others.
fn displacement(brick: usize, freedom: usize) -> f64 {
    let axis = freedom % 3;
    let position = corner(freedom / 3)[axis] * EDGES[axis] / 2.0;
    if axis == 0 {
        STRAIN * (position + brick as f64 * EDGES[0])
    } else {
        -POISSONS_RATIO * STRAIN * position
    }
}

fn main() -> Result<(), CallError> {
    let displacements: Vec<f64> =
        (0..BRICKS * 24).map(|index| displacement(index / 24, index % 24)).collect();
    let mut forces = vec![0.0; displacements.len()];
    // The number of bricks is inferred from the length of the vectors.
    kernels::forces(&stiffness()?, &displacements, &mut forces)?;

    let last_brick = &forces[(BRICKS - 1) * 24..];
    let pull: f64 = (0..8).filter(|&node| corner(node)[0] > 0.0).map(|node| last_brick[3 * node]).sum();
    println!("Pull on the end face: {:.3} kN", pull * 1e6);
    println!("By Hooke's law:       {:.3} kN", YOUNGS_MODULUS * STRAIN * EDGES[1] * EDGES[2] * 1e6);
    Ok(())
}
