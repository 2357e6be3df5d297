// The vector dialect.
#matmul = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#loops = ["parallel", "parallel", "reduction"]

// numpy: [f.reduce(np.concatenate([arg2[None], arg0.T[:, :, None] * arg1[:, None]]).view(ty), dtype=ty).view("i4") for f, ty in [(np.add, "i4"), (np.multiply, "i4"), (np.minimum, "i4"), (np.maximum, "i4"), (np.bitwise_and, "i4"), (np.bitwise_or, "i4"), (np.bitwise_xor, "i4"), (np.minimum, "u4"), (np.maximum, "u4")]]
func.func @integer_kinds(%a: tensor<3x5xi32>, %b: tensor<5x4xi32>, %c: tensor<3x4xi32>) -> tensor<9x3x4xi32> {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : i32
  %va = vector.transfer_read %a[%c0, %c0], %pad : tensor<3x5xi32>, vector<3x5xi32>
  %vb = vector.transfer_read %b[%c0, %c0], %pad : tensor<5x4xi32>, vector<5x4xi32>
  %vc = vector.transfer_read %c[%c0, %c0], %pad : tensor<3x4xi32>, vector<3x4xi32>
  %all0 = ub.poison : vector<9x3x4xi32>
  %add = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<add>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all1 = vector.insert %add, %all0[0] : vector<3x4xi32> into vector<9x3x4xi32>
  %mul = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<mul>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all2 = vector.insert %mul, %all1[1] : vector<3x4xi32> into vector<9x3x4xi32>
  %minsi = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<minsi>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all3 = vector.insert %minsi, %all2[2] : vector<3x4xi32> into vector<9x3x4xi32>
  %maxsi = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<maxsi>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all4 = vector.insert %maxsi, %all3[3] : vector<3x4xi32> into vector<9x3x4xi32>
  %and = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<and>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all5 = vector.insert %and, %all4[4] : vector<3x4xi32> into vector<9x3x4xi32>
  %or = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<or>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all6 = vector.insert %or, %all5[5] : vector<3x4xi32> into vector<9x3x4xi32>
  %xor = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<xor>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all7 = vector.insert %xor, %all6[6] : vector<3x4xi32> into vector<9x3x4xi32>
  %minui = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<minui>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all8 = vector.insert %minui, %all7[7] : vector<3x4xi32> into vector<9x3x4xi32>
  %maxui = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<maxui>} %va, %vb, %vc : vector<3x5xi32>, vector<5x4xi32> into vector<3x4xi32>
  %all9 = vector.insert %maxui, %all8[8] : vector<3x4xi32> into vector<9x3x4xi32>
  %empty = tensor.empty() : tensor<9x3x4xi32>
  %r = vector.transfer_write %all9, %empty[%c0, %c0, %c0] : vector<9x3x4xi32>, tensor<9x3x4xi32>
  return %r : tensor<9x3x4xi32>
}

// arg2: [np.nan, 1, -20, 20]
// numpy: [f.reduce(np.concatenate([arg2[None], arg0.T[:, :, None] * arg1[:, None]])) for f in [np.add, np.multiply, np.fmin, np.fmax, np.minimum, np.maximum]]
func.func @float_kinds(%a: tensor<3x5xf32>, %b: tensor<5x4xf32>, %c: tensor<3x4xf32>) -> tensor<6x3x4xf32> {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f32
  %va = vector.transfer_read %a[%c0, %c0], %pad : tensor<3x5xf32>, vector<3x5xf32>
  %vb = vector.transfer_read %b[%c0, %c0], %pad : tensor<5x4xf32>, vector<5x4xf32>
  %vc = vector.transfer_read %c[%c0, %c0], %pad : tensor<3x4xf32>, vector<3x4xf32>
  %all0 = ub.poison : vector<6x3x4xf32>
  %add = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<add>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all1 = vector.insert %add, %all0[0] : vector<3x4xf32> into vector<6x3x4xf32>
  %mul = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<mul>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all2 = vector.insert %mul, %all1[1] : vector<3x4xf32> into vector<6x3x4xf32>
  %minnumf = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<minnumf>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all3 = vector.insert %minnumf, %all2[2] : vector<3x4xf32> into vector<6x3x4xf32>
  %maxnumf = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<maxnumf>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all4 = vector.insert %maxnumf, %all3[3] : vector<3x4xf32> into vector<6x3x4xf32>
  %minimumf = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<minimumf>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all5 = vector.insert %minimumf, %all4[4] : vector<3x4xf32> into vector<6x3x4xf32>
  %maximumf = vector.contract {indexing_maps = #matmul, iterator_types = #loops, kind = #vector.kind<maximumf>} %va, %vb, %vc : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  %all6 = vector.insert %maximumf, %all5[5] : vector<3x4xf32> into vector<6x3x4xf32>
  %empty = tensor.empty() : tensor<6x3x4xf32>
  %r = vector.transfer_write %all6, %empty[%c0, %c0, %c0] : vector<6x3x4xf32>, tensor<6x3x4xf32>
  return %r : tensor<6x3x4xf32>
}

// arg3: 2
// arg4: 3
func.func @masked(%a: memref<3x5xf32>, %b: memref<5x4xf32>, %c: memref<3x4xf32>, %rows: index, %terms: index) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %va = vector.load %a[%c0, %c0] : memref<3x5xf32>, vector<5xf32>
  %pad = ub.poison : f32
  %0 = vector.transfer_read %a[%c0, %c0], %pad : memref<3x5xf32>, vector<3x5xf32>
  %1 = vector.transfer_read %b[%c0, %c0], %pad : memref<5x4xf32>, vector<5x4xf32>
  %2 = vector.transfer_read %c[%c0, %c0], %pad : memref<3x4xf32>, vector<3x4xf32>
  %mask = vector.create_mask %rows, %c3, %terms : vector<3x4x5xi1>
  %3 = vector.mask %mask {
    vector.contract {indexing_maps = #matmul, iterator_types = #loops} %0, %1, %2 : vector<3x5xf32>, vector<5x4xf32> into vector<3x4xf32>
  } : vector<3x4x5xi1> -> vector<3x4xf32>
  vector.transfer_write %3, %c[%c0, %c0] : vector<3x4xf32>, memref<3x4xf32>
  %c1 = arith.constant 1 : index
  vector.store %va, %a[%c1, %c0] : memref<3x5xf32>, vector<5xf32>
  return
}

// numpy: np.maximum(arg2, np.where(arg1, arg0 * arg0, -np.inf).max())
func.func @any_mask(%a: memref<9xf32>, %m: memref<9xi1>, %start: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %0 = vector.load %a[%c0] : memref<9xf32>, vector<9xf32>
  %mask = vector.load %m[%c0] : memref<9xi1>, vector<9xi1>
  %1 = vector.mask %mask {
    vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"], kind = #vector.kind<maximumf>} %0, %0, %start : vector<9xf32>, vector<9xf32> into f32
  } : vector<9xi1> -> f32
  return %1 : f32
}

func.func @widening(%a: memref<3x5xi8>, %b: memref<5x4xi8>, %c: memref<3x4xi32>) {
  %c0 = arith.constant 0 : index
  %byte = arith.constant 0 : i8
  %word = arith.constant 0 : i32
  %0 = vector.transfer_read %a[%c0, %c0], %byte : memref<3x5xi8>, vector<3x5xi8>
  %1 = vector.transfer_read %b[%c0, %c0], %byte : memref<5x4xi8>, vector<5x4xi8>
  %2 = vector.transfer_read %c[%c0, %c0], %word : memref<3x4xi32>, vector<3x4xi32>
  %3 = vector.contract {indexing_maps = #matmul, iterator_types = #loops} %0, %1, %2 : vector<3x5xi8>, vector<5x4xi8> into vector<3x4xi32>
  vector.transfer_write %3, %c[%c0, %c0] : vector<3x4xi32>, memref<3x4xi32>
  return
}

// Transposed, repeated, masked, and past the end of the array.
func.func @transfers(%a: memref<2x5x6xf32>, %b: memref<6x7xf32>, %c: memref<3x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 9.0 : f32
  %0 = vector.transfer_read %a[%c1, %c3, %c3], %pad {permutation_map = affine_map<(i, j, k) -> (k, j)>} : memref<2x5x6xf32>, vector<4x3xf32>
  %1 = vector.transfer_read %a[%c0, %c1, %c1], %pad {in_bounds = [true, true], permutation_map = affine_map<(i, j, k) -> (0, j)>} : memref<2x5x6xf32>, vector<4x3xf32>
  %2 = arith.addf %0, %1 : vector<4x3xf32>
  vector.transfer_write %2, %b[%c3, %c1] : vector<4x3xf32>, memref<6x7xf32>
  %mask = vector.constant_mask [2, 3] : vector<3x4xi1>
  %3 = vector.transfer_read %b[%c1, %c1], %pad, %mask {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<6x7xf32>, vector<4x3xf32>
  %4 = vector.fma %3, %2, %0 : vector<4x3xf32>
  %other = vector.constant_mask [3, 2] : vector<3x4xi1>
  vector.transfer_write %4, %c[%c0, %c0], %other {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<4x3xf32>, memref<3x4xf32>
  return
}

func.func @rearranged(%a: memref<4x6xi32>, %x: i32) -> (i32, i8) {
  %c0 = arith.constant 0 : index
  %0 = vector.transfer_read %a[%c0, %c0], %x : memref<4x6xi32>, vector<4x6xi32>
  %1 = vector.transpose %0, [1, 0] : vector<4x6xi32> to vector<6x4xi32>
  %2 = vector.shape_cast %1 : vector<6x4xi32> to vector<4x6xi32>
  %row = vector.extract %2[3] : vector<6xi32> from vector<4x6xi32>
  %start = vector.broadcast %x : i32 to vector<4xi32>
  %sums = vector.multi_reduction <maxui>, %2, %start [1] : vector<4x6xi32> to vector<4xi32>
  %3 = vector.outerproduct %sums, %row, %0 : vector<4xi32>, vector<6xi32>
  %part = vector.extract_strided_slice %3 {offsets = [1, 2], sizes = [2, 3], strides = [1, 1]} : vector<4x6xi32> to vector<2x3xi32>
  %4 = vector.insert_strided_slice %part, %3 {offsets = [2, 0], strides = [1, 1]} : vector<2x3xi32> into vector<4x6xi32>
  %rows = vector.broadcast %row : vector<6xi32> to vector<4x6xi32>
  %5 = arith.xori %4, %rows : vector<4x6xi32>
  vector.transfer_write %5, %a[%c0, %c0] : vector<4x6xi32>, memref<4x6xi32>
  %least = vector.reduction <minui>, %row : vector<6xi32> into i32
  %total = vector.reduction <add>, %sums, %x : vector<4xi32> into i32
  %byte = arith.trunci %total : i32 to i8
  return %least, %byte : i32, i8
}

// As MLIR's vectoriser writes a product of small dynamic sizes.
// sizes: 3, 5, 5, 6, 3, 6
func.func @masked_dynamic(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : memref<?x?xf32>
  %k = memref.dim %a, %c1 : memref<?x?xf32>
  %n = memref.dim %b, %c1 : memref<?x?xf32>
  %mk = vector.create_mask %m, %k : vector<4x8xi1>
  %mn = vector.create_mask %m, %n : vector<4x8xi1>
  %all = vector.create_mask %m, %n, %k : vector<4x8x8xi1>
  %0 = vector.transfer_read %a[%c0, %c0], %pad, %mk : memref<?x?xf32>, vector<4x8xf32>
  %1 = vector.transfer_read %b[%c0, %c0], %pad : memref<?x?xf32>, vector<8x8xf32>
  %2 = vector.transfer_read %c[%c0, %c0], %pad, %mn : memref<?x?xf32>, vector<4x8xf32>
  %3 = vector.mask %all {
    vector.contract {indexing_maps = #matmul, iterator_types = #loops} %0, %1, %2 : vector<4x8xf32>, vector<8x8xf32> into vector<4x8xf32>
  } : vector<4x8x8xi1> -> vector<4x8xf32>
  vector.transfer_write %3, %c[%c0, %c0], %mn : vector<4x8xf32>, memref<?x?xf32>
  return
}

// arg2: 6
func.func @moving_window(%a: memref<9xf32>, %b: memref<2x8xf32>, %at: index) {
  %c1 = arith.constant 1 : index
  %pad = arith.constant 5.0 : f32
  %0 = vector.transfer_read %a[%at], %pad : memref<9xf32>, vector<4xf32>
  vector.transfer_write %0, %b[%c1, %at] : vector<4xf32>, memref<2x8xf32>
  vector.transfer_write %0, %a[%c1] : vector<4xf32>, memref<9xf32>
  return
}

// Only the mask keeps these transfers inside the array.
// numpy: np.concatenate([-arg0[:3], arg0[3:]])
func.func @masked_transfers(%a: tensor<?xf64>) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %pad = ub.poison : f64
  %mask = vector.constant_mask [3] : vector<8xi1>
  %0 = vector.mask %mask { vector.transfer_read %a[%c0], %pad {in_bounds = [true]} : tensor<?xf64>, vector<8xf64> } : vector<8xi1> -> vector<8xf64>
  %1 = arith.negf %0 : vector<8xf64>
  %2 = vector.mask %mask { vector.transfer_write %1, %a[%c0] {in_bounds = [true]} : vector<8xf64>, tensor<?xf64> } : vector<8xi1> -> tensor<?xf64>
  return %2 : tensor<?xf64>
}
