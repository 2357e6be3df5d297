// linalg's other operations, and generic ones with unusual maps and bodies.
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @fill_transpose_broadcast(%a: tensor<3x4x5xf32>, %b: tensor<3xf32>, %x: f32) -> tensor<4x5x3xf32> {
  %empty = tensor.empty() : tensor<4x5x3xf32>
  %0 = linalg.fill ins(%x : f32) outs(%empty : tensor<4x5x3xf32>) -> tensor<4x5x3xf32>
  %1 = linalg.transpose ins(%a : tensor<3x4x5xf32>) outs(%empty : tensor<4x5x3xf32>) permutation = [1, 2, 0]
  %2 = linalg.broadcast ins(%b : tensor<3xf32>) outs(%empty : tensor<4x5x3xf32>) dimensions = [0, 1]
  %3 = linalg.mul ins(%0, %1 : tensor<4x5x3xf32>, tensor<4x5x3xf32>) outs(%empty : tensor<4x5x3xf32>) -> tensor<4x5x3xf32>
  %4 = linalg.map { arith.subf } ins(%3, %2 : tensor<4x5x3xf32>, tensor<4x5x3xf32>) outs(%empty : tensor<4x5x3xf32>)
  return %4 : tensor<4x5x3xf32>
}

func.func @elementwise(%a: memref<3x5xf32>, %b: memref<5xf32>, %m: memref<3x5xi1>, %c: memref<3x5xf32>, %d: memref<3x5xi32>) {
  %t = memref.alloca() : memref<3x5xf32>
  linalg.elementwise kind=#linalg.elementwise_kind<sub> indexing_maps = [#id, affine_map<(i, j) -> (j)>, #id]
      ins(%a, %b : memref<3x5xf32>, memref<5xf32>) outs(%t : memref<3x5xf32>)
  linalg.square ins(%t : memref<3x5xf32>) outs(%t : memref<3x5xf32>)
  linalg.max ins(%t, %c : memref<3x5xf32>, memref<3x5xf32>) outs(%t : memref<3x5xf32>)
  linalg.copy ins(%t : memref<3x5xf32>) outs(%d : memref<3x5xi32>)
  linalg.exp ins(%a : memref<3x5xf32>) outs(%c : memref<3x5xf32>)
  linalg.select ins(%m, %t, %c : memref<3x5xi1>, memref<3x5xf32>, memref<3x5xf32>) outs(%c : memref<3x5xf32>)
  return
}

func.func @reduce(%a: tensor<3x4x5xi32>, %b: tensor<4xi32>, %c: tensor<3x5xi32>) -> (tensor<4xi32>, tensor<3x5xi32>) {
  %0 = linalg.reduce { arith.addi } ins(%a : tensor<3x4x5xi32>) outs(%b : tensor<4xi32>) dimensions = [0, 2]
  %1 = linalg.reduce { arith.minui } ins(%a : tensor<3x4x5xi32>) outs(%c : tensor<3x5xi32>) dimensions = [1]
  return %0, %1 : tensor<4xi32>, tensor<3x5xi32>
}

// sizes: 0
func.func @greatest_of_nothing(%a: tensor<3x?xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = linalg.reduce { arith.maximumf } ins(%a : tensor<3x?xf32>) outs(%b : tensor<3xf32>) dimensions = [1]
  return %0 : tensor<3xf32>
}

// numpy: np.exp(arg0) / np.exp(arg0).sum(1, keepdims=True)
func.func @softmax(%a: tensor<2x9x3xf32>) -> tensor<2x9x3xf32> {
  %empty = tensor.empty() : tensor<2x9x3xf32>
  %0 = linalg.softmax dimension(1) ins(%a : tensor<2x9x3xf32>) outs(%empty : tensor<2x9x3xf32>) -> tensor<2x9x3xf32>
  return %0 : tensor<2x9x3xf32>
}

// Each maximum and its place, with the reduced axis kept.
func.func @maximum_as_in_torch(%a: tensor<4x9xf32>, %b: tensor<4x1xf32>, %c: tensor<4x1xi64>) -> (tensor<4x1xf32>, tensor<4x1xi64>) {
  %0:2 = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<4x9xf32>) outs(%b, %c : tensor<4x1xf32>, tensor<4x1xi64>) {
  ^bb0(%in: f32, %out: f32, %place: i64):
    %j = linalg.index 1 : index
    %wide = arith.index_cast %j : index to i64
    %most = arith.maximumf %in, %out : f32
    %is_greater = arith.cmpf ogt, %in, %out : f32
    %new = arith.select %is_greater, %wide, %place : i64
    linalg.yield %most, %new : f32, i64
  } -> (tensor<4x1xf32>, tensor<4x1xi64>)
  return %0#0, %0#1 : tensor<4x1xf32>, tensor<4x1xi64>
}

// Neither is a reduction: one scales its accumulator, and the other overwrites it.
func.func @in_order(%a: tensor<3x?x4xi32>, %x: tensor<4xi32>, %b: tensor<?xi32>, %c: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  %0:2 = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (j)>, affine_map<(i, j, k) -> (j)>], iterator_types = ["reduction", "parallel", "reduction"]}
      ins(%a, %x : tensor<3x?x4xi32>, tensor<4xi32>) outs(%b, %c : tensor<?xi32>, tensor<?xi32>) {
  ^bb0(%in: i32, %factor: i32, %sum: i32, %last: i32):
    %1 = arith.muli %sum, %factor : i32
    %2 = arith.subi %in, %1 : i32
    linalg.yield %2, %in : i32, i32
  } -> (tensor<?xi32>, tensor<?xi32>)
  return %0#0, %0#1 : tensor<?xi32>, tensor<?xi32>
}

func.func @diagonal_and_steps(%a: tensor<4x4xf32>, %b: tensor<3x12xf32>, %c: tensor<3x4xf32>, %d: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, j)>, affine_map<(i, j) -> (2 - i, 3 * j + 1)>, affine_map<(i, j) -> (1, j)>, affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}
      ins(%a, %b, %c : tensor<4x4xf32>, tensor<3x12xf32>, tensor<3x4xf32>) outs(%d : tensor<4x3xf32>) {
  ^bb0(%x: f32, %y: f32, %z: f32, %out: f32):
    %1 = math.fma %x, %y, %z : f32
    %2 = arith.subf %1, %out : f32
    linalg.yield %2 : f32
  } -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

// Two sums in one pass: of three factors, and of two terms a step.
func.func @two_sums(%a: tensor<6x7xf64>, %b: tensor<7xf64>, %c: tensor<6xf64>, %d: tensor<6xf64>, %k: f64) -> (tensor<6xf64>, tensor<6xf64>) {
  %0:2 = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (j)>, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%a, %b : tensor<6x7xf64>, tensor<7xf64>) outs(%c, %d : tensor<6xf64>, tensor<6xf64>) {
  ^bb0(%x: f64, %y: f64, %first: f64, %second: f64):
    %1 = arith.mulf %x, %y : f64
    %2 = arith.mulf %1, %k : f64
    %3 = arith.addf %2, %first : f64
    %4 = math.fma %x, %x, %second : f64
    %5 = arith.subf %4, %y : f64
    linalg.yield %3, %5 : f64, f64
  } -> (tensor<6xf64>, tensor<6xf64>)
  return %0#0, %0#1 : tensor<6xf64>, tensor<6xf64>
}

// numpy: its caller says
func.func private @square(%a: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// numpy: arg0 @ arg0 + arg1
func.func @calls(%a: tensor<3x3xf32>, %b: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = tensor.cast %a : tensor<3x3xf32> to tensor<?x?xf32>
  %1 = tensor.cast %b : tensor<3x3xf32> to tensor<?x?xf32>
  %2 = func.call @square(%0, %1) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %3 = tensor.cast %2 : tensor<?x?xf32> to tensor<3x3xf32>
  return %3 : tensor<3x3xf32>
}
