// The operations that a body may hold.
#id = affine_map<(d0) -> (d0)>

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @floats(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  %f32 = tensor.empty() : tensor<40xf32>
  %r:12 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %o0: f32, %o1: f32, %o2: f32, %o3: f32, %o4: f32, %o5: f32, %o6: f32, %o7: f32, %o8: f32, %o9: f32, %o10: f32, %o11: f32):
    %0 = arith.addf %a, %b : f32
    %1 = arith.subf %a, %b : f32
    %2 = arith.mulf %a, %b : f32
    %3 = arith.divf %a, %b : f32
    %4 = arith.remf %a, %b : f32
    %5 = arith.minimumf %a, %b : f32
    %6 = arith.maximumf %a, %b : f32
    %7 = arith.minnumf %a, %b : f32
    %8 = arith.maxnumf %a, %b : f32
    %9 = math.copysign %a, %b : f32
    %10 = math.powf %a, %b : f32
    %11 = math.atan2 %a, %b : f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32
  } -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @float_comparisons(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  %i1 = tensor.empty() : tensor<40xi1>
  %r:16 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  ^bb0(%a: f32, %b: f32, %o0: i1, %o1: i1, %o2: i1, %o3: i1, %o4: i1, %o5: i1, %o6: i1, %o7: i1, %o8: i1, %o9: i1, %o10: i1, %o11: i1, %o12: i1, %o13: i1, %o14: i1, %o15: i1):
    %0 = arith.cmpf false, %a, %b : f32
    %1 = arith.cmpf oeq, %a, %b : f32
    %2 = arith.cmpf ogt, %a, %b : f32
    %3 = arith.cmpf oge, %a, %b : f32
    %4 = arith.cmpf olt, %a, %b : f32
    %5 = arith.cmpf ole, %a, %b : f32
    %6 = arith.cmpf one, %a, %b : f32
    %7 = arith.cmpf ord, %a, %b : f32
    %8 = arith.cmpf ueq, %a, %b : f32
    %9 = arith.cmpf ugt, %a, %b : f32
    %10 = arith.cmpf uge, %a, %b : f32
    %11 = arith.cmpf ult, %a, %b : f32
    %12 = arith.cmpf ule, %a, %b : f32
    %13 = arith.cmpf une, %a, %b : f32
    %14 = arith.cmpf uno, %a, %b : f32
    %15 = arith.cmpf true, %a, %b : f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15 : i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1
  } -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11, %r#12, %r#13, %r#14, %r#15 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @exponentials(%in0: tensor<40xf64>, %in1: tensor<40xf64>)
    -> (tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>) {
  %f64 = tensor.empty() : tensor<40xf64>
  %r:12 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf64>, tensor<40xf64>)
      outs(%f64, %f64, %f64, %f64, %f64, %f64, %f64, %f64, %f64, %f64, %f64, %f64 : tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>) {
  ^bb0(%a: f64, %b: f64, %o0: f64, %o1: f64, %o2: f64, %o3: f64, %o4: f64, %o5: f64, %o6: f64, %o7: f64, %o8: f64, %o9: f64, %o10: f64, %o11: f64):
    %0 = math.exp %b : f64
    %1 = math.exp2 %b : f64
    %2 = math.expm1 %b : f64
    %3 = math.log %b : f64
    %4 = math.log2 %b : f64
    %5 = math.log10 %b : f64
    %6 = math.log1p %b : f64
    %7 = math.sqrt %b : f64
    %8 = math.rsqrt %b : f64
    %9 = math.cbrt %b : f64
    %10 = math.erf %b : f64
    %11 = math.erfc %b : f64
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64
  } -> (tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11 : tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>, tensor<40xf64>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @angles(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  %f32 = tensor.empty() : tensor<40xf32>
  %r:12 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %o0: f32, %o1: f32, %o2: f32, %o3: f32, %o4: f32, %o5: f32, %o6: f32, %o7: f32, %o8: f32, %o9: f32, %o10: f32, %o11: f32):
    %0 = math.sin %b : f32
    %1 = math.cos %b : f32
    %2 = math.tan %b : f32
    %3 = math.asin %b : f32
    %4 = math.acos %b : f32
    %5 = math.atan %b : f32
    %6 = math.sinh %b : f32
    %7 = math.cosh %b : f32
    %8 = math.tanh %b : f32
    %9 = math.asinh %b : f32
    %10 = math.acosh %b : f32
    %11 = math.atanh %b : f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32
  } -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @roundings(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  %f32 = tensor.empty() : tensor<40xf32>
  %r:9 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %o0: f32, %o1: f32, %o2: f32, %o3: f32, %o4: f32, %o5: f32, %o6: f32, %o7: f32, %o8: f32):
    %three = arith.constant 3 : i32
    %minus = arith.constant -5 : i32
    %0 = math.floor %a : f32
    %1 = math.ceil %a : f32
    %2 = math.trunc %a : f32
    %3 = math.round %a : f32
    %4 = math.roundeven %a : f32
    %5 = math.absf %a : f32
    %6 = math.fma %a, %b, %b : f32
    %7 = math.fpowi %b, %three : f32, i32
    %8 = math.fpowi %b, %minus : f32, i32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8 : f32, f32, f32, f32, f32, f32, f32, f32, f32
  } -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
// numpy: np.isnan(arg0), np.isinf(arg0), np.isfinite(arg0)
func.func @classes(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  %i1 = tensor.empty() : tensor<40xi1>
  %r:3 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%i1, %i1, %i1 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  ^bb0(%a: f32, %b: f32, %o0: i1, %o1: i1, %o2: i1):
    %0 = math.isnan %a : f32
    %1 = math.isinf %a : f32
    %2 = math.isfinite %a : f32
    linalg.yield %0, %1, %2 : i1, i1, i1
  } -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>)
  return %r#0, %r#1, %r#2 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>
}

// arg0: np.repeat([np.nan, -np.inf, -1.5, 0.0, 2.5], 8)
// arg1: np.tile([np.nan, np.inf, -1.5, 0.0, 2.5, -0.5, 7, 0.25], 5)
func.func @choices(%in0: tensor<40xf32>, %in1: tensor<40xf32>)
    -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  %f32 = tensor.empty() : tensor<40xf32>
  %r:8 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xf32>, tensor<40xf32>)
      outs(%f32, %f32, %f32, %f32, %f32, %f32, %f32, %f32 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>) {
  ^bb0(%a: f32, %b: f32, %o0: f32, %o1: f32, %o2: f32, %o3: f32, %o4: f32, %o5: f32, %o6: f32, %o7: f32):
    %k = arith.constant 0.0 : f32
    %ugt = arith.cmpf ugt, %a, %k : f32
    %ogt = arith.cmpf ogt, %a, %k : f32
    %ole = arith.cmpf ole, %a, %k : f32
    %ult = arith.cmpf ult, %a, %k : f32
    %0 = arith.select %ugt, %a, %k : f32
    %1 = arith.select %ugt, %k, %a : f32
    %2 = arith.select %ogt, %a, %k : f32
    %3 = arith.select %ogt, %k, %a : f32
    %4 = arith.select %ole, %a, %k : f32
    %5 = arith.select %ole, %k, %a : f32
    %6 = arith.select %ult, %a, %k : f32
    %7 = arith.select %ult, %k, %a : f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7 : f32, f32, f32, f32, f32, f32, f32, f32
  } -> (tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7 : tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>, tensor<40xf32>
}

func.func @integers(%in0: tensor<40xi16>, %in1: tensor<40xi16>)
    -> (tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>) {
  %i16 = tensor.empty() : tensor<40xi16>
  %r:14 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xi16>, tensor<40xi16>)
      outs(%i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16, %i16 : tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>) {
  ^bb0(%a: i16, %b: i16, %o0: i16, %o1: i16, %o2: i16, %o3: i16, %o4: i16, %o5: i16, %o6: i16, %o7: i16, %o8: i16, %o9: i16, %o10: i16, %o11: i16, %o12: i16, %o13: i16):
    %0 = arith.addi %a, %b : i16
    %1 = arith.subi %a, %b : i16
    %2 = arith.muli %a, %b : i16
    %3 = arith.andi %a, %b : i16
    %4 = arith.ori %a, %b : i16
    %5 = arith.xori %a, %b : i16
    %6 = arith.minsi %a, %b : i16
    %7 = arith.maxsi %a, %b : i16
    %8 = arith.minui %a, %b : i16
    %9 = arith.maxui %a, %b : i16
    %10 = math.absi %a : i16
    %11 = math.ctpop %a : i16
    %12 = math.ctlz %a : i16
    %13 = math.cttz %a : i16
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13 : i16, i16, i16, i16, i16, i16, i16, i16, i16, i16, i16, i16, i16, i16
  } -> (tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11, %r#12, %r#13 : tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>, tensor<40xi16>
}

func.func @divisions(%in0: tensor<40xi32>, %in1: tensor<40xi8>)
    -> (tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>) {
  %i32 = tensor.empty() : tensor<40xi32>
  %r:10 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xi32>, tensor<40xi8>)
      outs(%i32, %i32, %i32, %i32, %i32, %i32, %i32, %i32, %i32, %i32 : tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>) {
  ^bb0(%a: i32, %b: i8, %o0: i32, %o1: i32, %o2: i32, %o3: i32, %o4: i32, %o5: i32, %o6: i32, %o7: i32, %o8: i32, %o9: i32):
    %one = arith.constant 1 : i32
    %most = arith.constant 31 : i32
    %wide = arith.extsi %b : i8 to i32
    %odd = arith.ori %wide, %one : i32
    %count = arith.andi %wide, %most : i32
    %0 = arith.divsi %a, %odd : i32
    %1 = arith.divui %a, %odd : i32
    %2 = arith.remsi %a, %odd : i32
    %3 = arith.remui %a, %odd : i32
    %4 = arith.floordivsi %a, %odd : i32
    %5 = arith.ceildivsi %a, %odd : i32
    %6 = arith.ceildivui %a, %odd : i32
    %7 = arith.shli %a, %count : i32
    %8 = arith.shrsi %a, %count : i32
    %9 = arith.shrui %a, %count : i32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32
  } -> (tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9 : tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>, tensor<40xi32>
}

func.func @integer_comparisons(%in0: tensor<40xi8>, %in1: tensor<40xi8>)
    -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  %i1 = tensor.empty() : tensor<40xi1>
  %r:10 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xi8>, tensor<40xi8>)
      outs(%i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>) {
  ^bb0(%a: i8, %b: i8, %o0: i1, %o1: i1, %o2: i1, %o3: i1, %o4: i1, %o5: i1, %o6: i1, %o7: i1, %o8: i1, %o9: i1):
    %0 = arith.cmpi eq, %a, %b : i8
    %1 = arith.cmpi ne, %a, %b : i8
    %2 = arith.cmpi slt, %a, %b : i8
    %3 = arith.cmpi sle, %a, %b : i8
    %4 = arith.cmpi sgt, %a, %b : i8
    %5 = arith.cmpi sge, %a, %b : i8
    %6 = arith.cmpi ult, %a, %b : i8
    %7 = arith.cmpi ule, %a, %b : i8
    %8 = arith.cmpi ugt, %a, %b : i8
    %9 = arith.cmpi uge, %a, %b : i8
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : i1, i1, i1, i1, i1, i1, i1, i1, i1, i1
  } -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>
}

func.func @truths(%in0: tensor<40xi1>, %in1: tensor<40xi1>)
    -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi32>, tensor<40xi32>, tensor<40xf32>, tensor<40xf32>) {
  %i1 = tensor.empty() : tensor<40xi1>
  %i32 = tensor.empty() : tensor<40xi32>
  %f32 = tensor.empty() : tensor<40xf32>
  %r:14 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xi1>, tensor<40xi1>)
      outs(%i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i1, %i32, %i32, %f32, %f32 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi32>, tensor<40xi32>, tensor<40xf32>, tensor<40xf32>) {
  ^bb0(%a: i1, %b: i1, %o0: i1, %o1: i1, %o2: i1, %o3: i1, %o4: i1, %o5: i1, %o6: i1, %o7: i1, %o8: i1, %o9: i1, %o10: i32, %o11: i32, %o12: f32, %o13: f32):
    %0 = arith.addi %a, %b : i1
    %1 = arith.subi %a, %b : i1
    %2 = arith.muli %a, %b : i1
    %3 = arith.andi %a, %b : i1
    %4 = arith.ori %a, %b : i1
    %5 = arith.xori %a, %b : i1
    %6 = arith.maxsi %a, %b : i1
    %7 = arith.maxui %a, %b : i1
    %8 = arith.cmpi slt, %a, %b : i1
    %9 = arith.cmpi ult, %a, %b : i1
    %10 = arith.extsi %a : i1 to i32
    %11 = arith.extui %a : i1 to i32
    %12 = arith.sitofp %a : i1 to f32
    %13 = arith.uitofp %a : i1 to f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13 : i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i32, i32, f32, f32
  } -> (tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi32>, tensor<40xi32>, tensor<40xf32>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11, %r#12, %r#13 : tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi1>, tensor<40xi32>, tensor<40xi32>, tensor<40xf32>, tensor<40xf32>
}

func.func @casts(%in0: tensor<40xi32>, %in1: tensor<40xf32>)
    -> (tensor<40xi64>, tensor<40xi64>, tensor<40xi8>, tensor<40xi1>, tensor<40xf64>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xf64>, tensor<40xf16>, tensor<40xi32>, tensor<40xi32>, tensor<40xindex>, tensor<40xf32>) {
  %i64 = tensor.empty() : tensor<40xi64>
  %i8 = tensor.empty() : tensor<40xi8>
  %i1 = tensor.empty() : tensor<40xi1>
  %f64 = tensor.empty() : tensor<40xf64>
  %f32 = tensor.empty() : tensor<40xf32>
  %f16 = tensor.empty() : tensor<40xf16>
  %i32 = tensor.empty() : tensor<40xi32>
  %index = tensor.empty() : tensor<40xindex>
  %r:14 = linalg.generic {indexing_maps = [#id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id], iterator_types = ["parallel"]}
      ins(%in0, %in1 : tensor<40xi32>, tensor<40xf32>)
      outs(%i64, %i64, %i8, %i1, %f64, %f32, %i8, %i8, %f64, %f16, %i32, %i32, %index, %f32 : tensor<40xi64>, tensor<40xi64>, tensor<40xi8>, tensor<40xi1>, tensor<40xf64>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xf64>, tensor<40xf16>, tensor<40xi32>, tensor<40xi32>, tensor<40xindex>, tensor<40xf32>) {
  ^bb0(%a: i32, %b: f32, %o0: i64, %o1: i64, %o2: i8, %o3: i1, %o4: f64, %o5: f32, %o6: i8, %o7: i8, %o8: f64, %o9: f16, %o10: i32, %o11: i32, %o12: index, %o13: f32):
    %k = arith.constant 200.25 : f32
    %large = arith.addf %b, %k : f32
    %i = linalg.index 0 : index
    %brain = arith.truncf %large : f32 to bf16
    %0 = arith.extsi %a : i32 to i64
    %1 = arith.extui %a : i32 to i64
    %2 = arith.trunci %a : i32 to i8
    %3 = arith.trunci %a : i32 to i1
    %4 = arith.sitofp %a : i32 to f64
    %5 = arith.uitofp %a : i32 to f32
    %6 = arith.fptosi %b : f32 to i8
    %7 = arith.fptoui %large : f32 to i8
    %8 = arith.extf %b : f32 to f64
    %9 = arith.truncf %b : f32 to f16
    %10 = arith.bitcast %b : f32 to i32
    %11 = arith.index_cast %i : index to i32
    %12 = arith.index_castui %a : i32 to index
    %13 = arith.extf %brain : bf16 to f32
    linalg.yield %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13 : i64, i64, i8, i1, f64, f32, i8, i8, f64, f16, i32, i32, index, f32
  } -> (tensor<40xi64>, tensor<40xi64>, tensor<40xi8>, tensor<40xi1>, tensor<40xf64>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xf64>, tensor<40xf16>, tensor<40xi32>, tensor<40xi32>, tensor<40xindex>, tensor<40xf32>)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %r#8, %r#9, %r#10, %r#11, %r#12, %r#13 : tensor<40xi64>, tensor<40xi64>, tensor<40xi8>, tensor<40xi1>, tensor<40xf64>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xf64>, tensor<40xf16>, tensor<40xi32>, tensor<40xi32>, tensor<40xindex>, tensor<40xf32>
}
