// Each of linalg's named products.

func.func @matmul(%a: tensor<5x7xf32>, %b: tensor<7x9xf32>, %out: tensor<5x9xf32>) -> tensor<5x9xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x9xf32>) outs(%out : tensor<5x9xf32>) -> tensor<5x9xf32>
  return %0 : tensor<5x9xf32>
}

func.func @matmul_transposed(%a: tensor<7x5xf64>, %b: tensor<9x7xf64>, %out: tensor<5x9xf64>) -> tensor<5x9xf64> {
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>] ins(%a, %b : tensor<7x5xf64>, tensor<9x7xf64>) outs(%out : tensor<5x9xf64>) -> tensor<5x9xf64>
  return %0 : tensor<5x9xf64>
}

func.func @matmul_broadcast(%a: tensor<7xf32>, %b: tensor<7x9xf32>, %out: tensor<5x9xf32>) -> tensor<5x9xf32> {
  %0 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>] ins(%a, %b : tensor<7xf32>, tensor<7x9xf32>) outs(%out : tensor<5x9xf32>) -> tensor<5x9xf32>
  return %0 : tensor<5x9xf32>
}

func.func @matmul_narrowing(%a: tensor<3x4xf32>, %b: tensor<4x5xf32>, %out: tensor<3x5xf16>) -> tensor<3x5xf16> {
  %0 = linalg.matmul ins(%a, %b : tensor<3x4xf32>, tensor<4x5xf32>) outs(%out : tensor<3x5xf16>) -> tensor<3x5xf16>
  return %0 : tensor<3x5xf16>
}

func.func @matmul_truth(%a: tensor<5x2xi1>, %b: tensor<2x9xi1>, %out: tensor<5x9xi1>) -> tensor<5x9xi1> {
  %0 = linalg.matmul ins(%a, %b : tensor<5x2xi1>, tensor<2x9xi1>) outs(%out : tensor<5x9xi1>) -> tensor<5x9xi1>
  return %0 : tensor<5x9xi1>
}

func.func @matmul_integers_to_floats(%a: tensor<3x2xi8>, %b: tensor<2x5xi8>, %out: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<3x2xi8>, tensor<2x5xi8>) outs(%out : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %0 : tensor<3x5xf32>
}

// sizes: 6, 11, 11, 19, 19
func.func @matmul_dynamic(%a: tensor<?x?xf32>, %b: tensor<?x19xf32>, %out: tensor<6x?xf32>) -> tensor<6x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x19xf32>) outs(%out : tensor<6x?xf32>) -> tensor<6x?xf32>
  return %0 : tensor<6x?xf32>
}

// sizes: 0
func.func @matmul_empty_sum(%a: tensor<3x?xf32>, %b: tensor<?x4xf32>, %out: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<3x?xf32>, tensor<?x4xf32>) outs(%out : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

func.func @matmul_strided(%a: memref<5x7xf32, strided<[1, 6], offset: 2>>, %b: memref<7x9xf32, strided<[?, ?], offset: ?>>, %out: memref<5x9xf32, strided<[24, 2]>>) {
  linalg.matmul ins(%a, %b : memref<5x7xf32, strided<[1, 6], offset: 2>>, memref<7x9xf32, strided<[?, ?], offset: ?>>) outs(%out : memref<5x9xf32, strided<[24, 2]>>)
  return
}

func.func @batch_matmul(%a: tensor<3x5x7xf32>, %b: tensor<3x7x4xf32>, %out: tensor<3x5x4xf32>) -> tensor<3x5x4xf32> {
  %0 = linalg.batch_matmul ins(%a, %b : tensor<3x5x7xf32>, tensor<3x7x4xf32>) outs(%out : tensor<3x5x4xf32>) -> tensor<3x5x4xf32>
  return %0 : tensor<3x5x4xf32>
}

// The body extends with signs, whatever the attribute says.
func.func @batch_reduce_matmul(%a: tensor<3x5x7xi8>, %b: tensor<3x7x4xi8>, %out: tensor<5x4xi32>) -> tensor<5x4xi32> {
  %0 = linalg.batch_reduce_matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<3x5x7xi8>, tensor<3x7x4xi8>) outs(%out : tensor<5x4xi32>) -> tensor<5x4xi32>
  return %0 : tensor<5x4xi32>
}

func.func @matvec(%a: tensor<9x17xf32>, %b: tensor<17xf32>, %out: tensor<9xf32>) -> tensor<9xf32> {
  %0 = linalg.matvec ins(%a, %b : tensor<9x17xf32>, tensor<17xf32>) outs(%out : tensor<9xf32>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}

func.func @vecmat(%a: memref<17xf64>, %b: memref<17x9xf64>, %out: memref<9xf64>) {
  linalg.vecmat ins(%a, %b : memref<17xf64>, memref<17x9xf64>) outs(%out : memref<9xf64>)
  return
}

func.func @batch_matvec(%a: tensor<3x9x17xf16>, %b: tensor<3x17xf16>, %out: tensor<3x9xf32>) -> tensor<3x9xf32> {
  %0 = linalg.batch_matvec ins(%a, %b : tensor<3x9x17xf16>, tensor<3x17xf16>) outs(%out : tensor<3x9xf32>) -> tensor<3x9xf32>
  return %0 : tensor<3x9xf32>
}

func.func @batch_vecmat(%a: tensor<3x17xi16>, %b: tensor<3x17x9xi16>, %out: tensor<3x9xi64>) -> tensor<3x9xi64> {
  %0 = linalg.batch_vecmat ins(%a, %b : tensor<3x17xi16>, tensor<3x17x9xi16>) outs(%out : tensor<3x9xi64>) -> tensor<3x9xi64>
  return %0 : tensor<3x9xi64>
}

func.func @dot(%a: tensor<37xf32>, %b: tensor<37xf32>, %out: tensor<f32>) -> tensor<f32> {
  %0 = linalg.dot ins(%a, %b : tensor<37xf32>, tensor<37xf32>) outs(%out : tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

func.func @dot_in_place(%a: memref<?xf64>, %b: memref<?xf64>, %out: memref<f64>) {
  linalg.dot ins(%a, %b : memref<?xf64>, memref<?xf64>) outs(%out : memref<f64>)
  return
}

func.func @mmt4d(%a: tensor<2x3x4x2xf32>, %b: tensor<5x3x8x2xf32>, %out: tensor<2x5x4x8xf32>) -> tensor<2x5x4x8xf32> {
  %0 = linalg.mmt4d ins(%a, %b : tensor<2x3x4x2xf32>, tensor<5x3x8x2xf32>) outs(%out : tensor<2x5x4x8xf32>) -> tensor<2x5x4x8xf32>
  return %0 : tensor<2x5x4x8xf32>
}

func.func @batch_mmt4d(%a: tensor<2x2x3x4x2xi8>, %b: tensor<2x2x3x8x2xi8>, %out: tensor<2x2x2x4x8xi32>) -> tensor<2x2x2x4x8xi32> {
  %0 = linalg.batch_mmt4d ins(%a, %b : tensor<2x2x3x4x2xi8>, tensor<2x2x3x8x2xi8>) outs(%out : tensor<2x2x2x4x8xi32>) -> tensor<2x2x2x4x8xi32>
  return %0 : tensor<2x2x2x4x8xi32>
}

func.func @contract(%a: tensor<3x4x5x2xf32>, %b: tensor<5x6x2xf32>, %out: tensor<6x3x4xf32>) -> tensor<6x3x4xf32> {
  %0 = linalg.contract indexing_maps = [affine_map<(a, b, c, d, e) -> (a, b, d, e)>, affine_map<(a, b, c, d, e) -> (d, c, e)>, affine_map<(a, b, c, d, e) -> (c, a, b)>] ins(%a, %b : tensor<3x4x5x2xf32>, tensor<5x6x2xf32>) outs(%out : tensor<6x3x4xf32>) -> tensor<6x3x4xf32>
  return %0 : tensor<6x3x4xf32>
}

func.func @quantized_matmul(%a: tensor<5x7xi8>, %b: tensor<7x9xi8>, %c: i32, %d: i32, %out: tensor<5x9xi32>) -> tensor<5x9xi32> {
  %0 = linalg.quantized_matmul ins(%a, %b, %c, %d : tensor<5x7xi8>, tensor<7x9xi8>, i32, i32) outs(%out : tensor<5x9xi32>) -> tensor<5x9xi32>
  return %0 : tensor<5x9xi32>
}

func.func @quantized_batch_matmul(%a: tensor<2x5x7xi8>, %b: tensor<2x7x9xi8>, %c: i32, %d: i32, %out: tensor<2x5x9xi32>) -> tensor<2x5x9xi32> {
  %0 = linalg.quantized_batch_matmul ins(%a, %b, %c, %d : tensor<2x5x7xi8>, tensor<2x7x9xi8>, i32, i32) outs(%out : tensor<2x5x9xi32>) -> tensor<2x5x9xi32>
  return %0 : tensor<2x5x9xi32>
}
