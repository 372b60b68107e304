// RUN: clave-opt %s -p quantize-int8 | filecheck %s
// RUN: clave-opt %s -p 'quantize-int8{ops=conv}' | filecheck %s --check-prefix CONV

// CONV-NOT: graph.quantize

!m = tensor<2x2xf32>

// CHECK-LABEL: @rows_and_columns
// CHECK:         graph.reduce min %x
// CHECK:         [[CODES:%.*]] = graph.quantize %x
// CHECK:         [[X:%.*]] = graph.dequantize [[CODES]]
// CHECK:         graph.constant {{\[\[}}127, 32], [-42, 127]] : tensor<2x2xi8>
// CHECK:         [[W:%.*]] = graph.dequantize
// CHECK-NEXT:    graph.dot [[X]], [[W]]
func.func @rows_and_columns(%x: !m) -> !m {
  %w = graph.constant [[3.0, 100.0], [-1.0, 400.0]] : !m
  %0 = graph.dot %x, %w : !m
  func.return %0 : !m
}

// CHECK-LABEL: @no_weights_or_infinite_ones
// CHECK-NOT:     quantize
func.func @no_weights_or_infinite_ones(%x: !m) -> !m {
  %w = graph.constant [[3.0, inf], [-1.0, 4.0]] : !m
  %0 = graph.dot %x, %x : !m
  %1 = graph.dot %0, %w : !m
  func.return %1 : !m
}
