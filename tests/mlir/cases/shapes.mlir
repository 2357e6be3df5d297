// Constants, reshapes, slices, packing and dynamic sizes.
memref.global "private" constant @table : memref<2x2xi16> = dense<[[1, -2], [300, -32768]]>

func.func @constants(%x: tensor<2xf32>, %m: memref<2x2xi16>) -> (tensor<3xf32>, tensor<10xi1>, tensor<2xf64>) {
  %w = arith.constant dense_resource<weights> : tensor<2x3xf32>
  %bias = arith.constant dense<[0.5, 0xFF800000, -1.0e-3]> : tensor<3xf32>
  %empty = tensor.empty() : tensor<3x2xf32>
  %turned = linalg.transpose ins(%w : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
  %0 = linalg.matvec ins(%turned, %x : tensor<3x2xf32>, tensor<2xf32>) outs(%bias : tensor<3xf32>) -> tensor<3xf32>
  %truths = arith.constant dense<[true, false, false, true, true, false, true, false, false, true]> : tensor<10xi1>
  %splat = arith.constant dense<0.1> : tensor<2xf64>
  %table = memref.get_global @table : memref<2x2xi16>
  linalg.matmul ins(%table, %table : memref<2x2xi16>, memref<2x2xi16>) outs(%m : memref<2x2xi16>)
  return %0, %truths, %splat : tensor<3xf32>, tensor<10xi1>, tensor<2xf64>
}

func.func @slices(%a: tensor<4x3x8xf32>, %b: tensor<7x9xf32>, %x: f32) -> (tensor<7x9xf32>, tensor<6x7xf32>, f32) {
  %c1 = arith.constant 1 : index
  %0 = tensor.extract_slice %a[1, %c1, 1] [3, 1, 4] [1, 1, 2] : tensor<4x3x8xf32> to tensor<3x4xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<3x4xf32> into tensor<12xf32>
  %2 = tensor.expand_shape %1 [[0, 1]] output_shape [4, 3] : tensor<12xf32> into tensor<4x3xf32>
  %3 = tensor.insert_slice %2 into %b[2, 1] [4, 3] [1, 3] : tensor<4x3xf32> into tensor<7x9xf32>
  %4 = tensor.insert %x into %3[%c1, %c1] : tensor<7x9xf32>
  %5 = tensor.pad %0 low[1, 0] high[2, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %x : f32
  } : tensor<3x4xf32> to tensor<6x7xf32>
  %6 = tensor.extract %0[%c1, %c1] : tensor<3x4xf32>
  return %4, %5, %6 : tensor<7x9xf32>, tensor<6x7xf32>, f32
}

func.func @joined(%a: tensor<2x3xi32>, %x: i32, %y: i32) -> tensor<2x6xi32> {
  %0 = tensor.from_elements %x, %y : tensor<2x1xi32>
  %1 = tensor.splat %y : tensor<2x2xi32>
  %2 = tensor.concat dim(1) %0, %a, %1 : (tensor<2x1xi32>, tensor<2x3xi32>, tensor<2x2xi32>) -> tensor<2x6xi32>
  return %2 : tensor<2x6xi32>
}

// Writes through one view are seen through another.
func.func @views(%a: memref<6x8xf32>, %b: memref<4x3xf32>, %c: memref<12xf32>) {
  %corner = memref.subview %a[0, 0] [3, 3] [1, 1] : memref<6x8xf32> to memref<3x3xf32, strided<[8, 1]>>
  %part = memref.subview %a[3, 1] [3, 4] [1, 2] : memref<6x8xf32> to memref<3x4xf32, strided<[8, 2], offset: 25>>
  %turned = memref.transpose %part (i, j) -> (j, i) : memref<3x4xf32, strided<[8, 2], offset: 25>> to memref<4x3xf32, strided<[2, 8], offset: 25>>
  linalg.matmul ins(%b, %corner : memref<4x3xf32>, memref<3x3xf32, strided<[8, 1]>>) outs(%turned : memref<4x3xf32, strided<[2, 8], offset: 25>>)
  %c3 = arith.constant 3 : index
  %x = memref.load %a[%c3, %c3] : memref<6x8xf32>
  %wide = memref.expand_shape %c [[0, 1]] output_shape [3, 4] : memref<12xf32> into memref<3x4xf32>
  memref.copy %part, %wide : memref<3x4xf32, strided<[8, 2], offset: 25>> to memref<3x4xf32>
  memref.store %x, %c[%c3] : memref<12xf32>
  return
}

// numpy: np.pad(arg0, [(0, 1), (0, 2)], constant_values=arg1).reshape(4, 2, 3, 4).transpose(2, 0, 3, 1)
func.func @pack(%a: tensor<7x10xf32>, %x: f32) -> tensor<3x4x4x2xf32> {
  %empty = tensor.empty() : tensor<3x4x4x2xf32>
  %0 = linalg.pack %a padding_value(%x : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2] into %empty : tensor<7x10xf32> -> tensor<3x4x4x2xf32>
  return %0 : tensor<3x4x4x2xf32>
}

// This one has the name that older files use.
// numpy: arg0.transpose(2, 0, 3, 1).reshape(5, 12, 2)[:, :10]
func.func @unpack(%a: tensor<3x2x?x4xf32>, %b: tensor<?x10x2xf32>) -> tensor<?x10x2xf32> {
  %0 = tensor.unpack %a outer_dims_perm = [1, 2, 0] inner_dims_pos = [1] inner_tiles = [4] into %b : tensor<3x2x?x4xf32> -> tensor<?x10x2xf32>
  return %0 : tensor<?x10x2xf32>
}

// numpy: arg0 @ np.arange(15).reshape(3, 5)
func.func @packed_weights(%a: tensor<4x3xf32>) -> tensor<4x5xf32> {
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<[[0., 1., 2., 3., 4.], [5., 6., 7., 8., 9.], [10., 11., 12., 13., 14.]]> : tensor<3x5xf32>
  %lhs = tensor.empty() : tensor<2x2x2x2xf32>
  %rhs = tensor.empty() : tensor<2x2x4x2xf32>
  %sums = arith.constant dense<0.0> : tensor<2x2x2x4xf32>
  %empty = tensor.empty() : tensor<4x5xf32>
  %0 = linalg.pack %a padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %lhs : tensor<4x3xf32> -> tensor<2x2x2x2xf32>
  %1 = linalg.pack %w padding_value(%zero : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2] into %rhs : tensor<3x5xf32> -> tensor<2x2x4x2xf32>
  %2 = linalg.mmt4d ins(%0, %1 : tensor<2x2x2x2xf32>, tensor<2x2x4x2xf32>) outs(%sums : tensor<2x2x2x4xf32>) -> tensor<2x2x2x4xf32>
  %3 = linalg.unpack %2 inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %empty : tensor<2x2x2x4xf32> -> tensor<4x5xf32>
  return %3 : tensor<4x5xf32>
}

// A Linear layer on a batch of sequences, as torch-mlir writes it.
// sizes: 3, 5, 7, 7, 3, 5
// numpy: arg0 @ arg1
func.func @dynamic_layer(%x: tensor<?x?x?xf32>, %w: tensor<?x4xf32>) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %batch = tensor.dim %x, %c0 : tensor<?x?x?xf32>
  %length = tensor.dim %x, %c1 : tensor<?x?x?xf32>
  %width = tensor.dim %x, %c2 : tensor<?x?x?xf32>
  %height = tensor.dim %w, %c0 : tensor<?x4xf32>
  %wide = arith.index_cast %width : index to i64
  %high = arith.index_cast %height : index to i64
  %same = arith.cmpi eq, %wide, %high : i64
  cf.assert %same, "mismatching contracting dimension"
  %0 = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x?xf32> into tensor<?x?xf32>
  %rows = arith.muli %batch, %length : index
  %1 = tensor.empty(%rows) : tensor<?x4xf32>
  %2 = linalg.fill ins(%zero : f32) outs(%1 : tensor<?x4xf32>) -> tensor<?x4xf32>
  %3 = linalg.matmul ins(%0, %w : tensor<?x?xf32>, tensor<?x4xf32>) outs(%2 : tensor<?x4xf32>) -> tensor<?x4xf32>
  %4 = tensor.expand_shape %3 [[0, 1], [2]] output_shape [%batch, %length, 4] : tensor<?x4xf32> into tensor<?x?x4xf32>
  return %4 : tensor<?x?x4xf32>
}

// A size as data, and a result whose size is a multiple of another.
// sizes: 4, 24
// numpy: arg0.ravel() * arg0.size
func.func @scaled_by_size(%x: tensor<2x?x3xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %0 = tensor.collapse_shape %x [[0, 1, 2]] : tensor<2x?x3xf32> into tensor<?xf32>
  %count = tensor.dim %0, %c0 : tensor<?xf32>
  %wide = arith.index_cast %count : index to i64
  %factor = arith.sitofp %wide : i64 to f32
  %empty = tensor.empty(%count) : tensor<?xf32>
  %1 = linalg.map ins(%0 : tensor<?xf32>) outs(%empty : tensor<?xf32>) (%in: f32, %out: f32) {
    %2 = arith.mulf %in, %factor : f32
    linalg.yield %2 : f32
  }
  return %1 : tensor<?xf32>
}

// sizes: 9, 7, 6
// arg2: 4
func.func @dynamic_slices(%a: memref<?x?xf32>, %b: memref<?x3xf32>, %at: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %rows = memref.dim %b, %c0 : memref<?x3xf32>
  %fewer = arith.subi %rows, %c2 : index
  %left = memref.subview %a[1, 0] [%fewer, 2] [2, 3] : memref<?x?xf32> to memref<?x2xf32, strided<[?, 3], offset: ?>>
  %right = memref.subview %a[%at, %at] [2, 3] [1, 1] : memref<?x?xf32> to memref<2x3xf32, strided<[?, 1], offset: ?>>
  %part = memref.subview %b[1, 0] [%fewer, 3] [1, 1] : memref<?x3xf32> to memref<?x3xf32, strided<[3, 1], offset: 3>>
  linalg.matmul ins(%left, %right : memref<?x2xf32, strided<[?, 3], offset: ?>>, memref<2x3xf32, strided<[?, 1], offset: ?>>)
      outs(%part : memref<?x3xf32, strided<[3, 1], offset: 3>>)
  %x = memref.load %b[%at, %c2] : memref<?x3xf32>
  memref.store %x, %a[%c2, %at] : memref<?x?xf32>
  return
}

// The size of the last argument is a formula in those of the others.
// sizes: 2, 3, 8, 8
// numpy: np.pad(np.concatenate([arg0, arg1]), [(1, 2), (0, 0)], constant_values=7) + arg2
func.func @dynamic_joins(%a: tensor<?x4xi32>, %b: tensor<?x4xi32>, %c: tensor<?x4xi32>) -> tensor<?x4xi32> {
  %seven = arith.constant 7 : i32
  %0 = tensor.concat dim(0) %a, %b : (tensor<?x4xi32>, tensor<?x4xi32>) -> tensor<?x4xi32>
  %1 = tensor.pad %0 low[1, 0] high[2, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : i32
  } : tensor<?x4xi32> to tensor<?x4xi32>
  %2 = arith.addi %1, %c : tensor<?x4xi32>
  return %2 : tensor<?x4xi32>
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F0000004000004040000080C00000A0400000C040"
    }
  }
#-}
