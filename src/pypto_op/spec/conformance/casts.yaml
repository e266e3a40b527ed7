# Casts and quantisation.
cast to an integer truncates by default:
  kernel: pypto.cast(a, pypto.DT_INT32)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[0, 1, 2, -2, 2, -2]]
cast to an integer with CAST_RINT:
  kernel: pypto.cast(a, pypto.DT_INT32, pypto.CastMode.CAST_RINT)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[0, 2, 2, -2, 3, -3]]
cast to an integer with CAST_ROUND:
  kernel: pypto.cast(a, pypto.DT_INT32, pypto.CastMode.CAST_ROUND)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[1, 2, 3, -3, 3, -3]]
cast to an integer with CAST_FLOOR:
  kernel: pypto.cast(a, pypto.DT_INT32, pypto.CastMode.CAST_FLOOR)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[0, 1, 2, -3, 2, -3]]
cast to an integer with CAST_CEIL:
  kernel: pypto.cast(a, pypto.DT_INT32, pypto.CastMode.CAST_CEIL)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[1, 2, 3, -2, 3, -2]]
cast to an integer with CAST_TRUNC:
  kernel: pypto.cast(a, pypto.DT_INT32, pypto.CastMode.CAST_TRUNC)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: int32 [[0, 1, 2, -2, 2, -2]]
cast to the same dtype rounds to a whole number:
  kernel: pypto.cast(a, pypto.DT_FP32, pypto.CastMode.CAST_ROUND)
  a: fp32 [[0.5, 1.5, 2.5, -2.5, 2.7, -2.7]]
  out: fp32 [[1, 2, 3, -3, 3, -3]]
cast to int32 always saturates:
  kernel: pypto.cast(a, pypto.DT_INT32)
  a: fp32 [[3e09, -3e09, inf]]
  out: int32 [[2147483647, -2147483648, 2147483647]]
cast to int64:
  kernel: pypto.cast(a, pypto.DT_INT64)
  a: fp32 [[-2.7, 1099511627776]]
  out: int64 [[-2, 1099511627776]]
cast to int8 wraps round by default:
  kernel: pypto.cast(a, pypto.DT_INT8)
  a: fp16 [[300, -300, 50.5]]
  out: int8 [[44, -44, 50]]
cast to int8 with saturation:
  kernel: pypto.cast(a, pypto.DT_INT8, satmode=pypto.SaturationMode.ON)
  a: fp16 [[300, -300, 50.5]]
  out: int8 [[127, -128, 50]]
cast to uint8:
  kernel: pypto.cast(a, pypto.DT_UINT8)
  a: fp16 [[200, 255, 3.5]]
  out: uint8 [[200, 255, 3]]
cast from int32 to int16 wraps round by default:
  kernel: pypto.cast(a, pypto.DT_INT16)
  a: int32 [[70000, -5]]
  out: int16 [[4464, -5]]
cast from int64 to int32 wraps round by default:
  kernel: pypto.cast(a, pypto.DT_INT32)
  a: int64 [[4294967301, -5]]
  out: int32 [[5, -5]]
cast from uint8:
  kernel: pypto.cast(a, pypto.DT_FP16)
  a: uint8 [[200, 255, 0]]
  out: fp16 [[200, 255, 0]]
cast from int8:
  kernel: pypto.cast(a, pypto.DT_FP16)
  a: int8 [[-128, 127]]
  out: fp16 [[-128, 127]]
cast to fp16 takes a tie to the even neighbour:
  kernel: pypto.cast(a, pypto.DT_FP16)
  a: fp32 [[2049, 2051, 1e-08]]
  out: fp16 [[2048, 2052, 0]]
cast to fp16 with CAST_ROUND chooses among floats:
  kernel: pypto.cast(a, pypto.DT_FP16, pypto.CastMode.CAST_ROUND)
  a: fp32 [[2049, 0.25]]
  out: fp16 [[2050, 0.25]]
cast to fp16 with CAST_TRUNC:
  kernel: pypto.cast(a, pypto.DT_FP16, pypto.CastMode.CAST_TRUNC)
  a: fp32 [[2051, -2051, 0.25]]
  out: fp16 [[2050, -2050, 0.25]]
cast to fp16 with CAST_ODD:
  kernel: pypto.cast(a, pypto.DT_FP16, pypto.CastMode.CAST_ODD)
  a: fp32 [[2048.5, 2050.5]]
  out: fp16 [[2050, 2050]]
cast to bf16:
  kernel: pypto.cast(a, pypto.DT_BF16)
  a: fp32 [[257, 259, 1.5]]
  out: bf16 [[256, 260, 1.5]]
cast from bf16 to int32:
  kernel: pypto.cast(a, pypto.DT_INT32)
  a: bf16 [[2.5, -3.5]]
  out: int32 [[2, -3]]
cast that widens ignores the mode:
  kernel: pypto.cast(a, pypto.DT_FP32, pypto.CastMode.CAST_FLOOR)
  a: fp16 [[1.5, -0.25]]
  out: fp32 [[1.5, -0.25]]
cast from int32 to fp32:
  kernel: pypto.cast(a, pypto.DT_FP32)
  a: int32 [[16777217, -3]]
  out: fp32 [[16777216, -3]]
cast from int32 to fp16:
  kernel: pypto.cast(a, pypto.DT_FP16)
  a: int32 [[2049, -3]]
  out: fp16 [[2048, -3]]
cast from int32 to fp16 ignores the mode:
  kernel: pypto.cast(a, pypto.DT_FP16, pypto.CastMode.CAST_TRUNC)
  a: int32 [[2051, 2049]]
  out: fp16 [[2052, 2048]]
cast to fp8:
  kernel: pypto.cast(pypto.cast(a, pypto.DT_FP8E4M3), pypto.DT_FP32)
  a: fp32 [[17, 19, 0.3]]
  out: fp32 [[16, 20, 0.3125]]
  chip: A5
quantize:
  kernel: pypto.quantize(a, b, pypto.DT_INT8, -1, None)
  a: fp32 [[1.1, -2.2, 1.25, 1.75, 100, -100]]
  b: fp32 [2]
  out: int8 [[2, -4, 2, 4, 127, -128]]
quantize with zero points:
  kernel: pypto.quantize(a, b, pypto.DT_UINT8, -1, c)
  a: fp32 [[1.1, -2.2, -9, 200, 300]]
  b: fp32 [1]
  c: fp32 [5]
  out: uint8 [[6, 3, 0, 205, 255]]
dequantize:
  kernel: pypto.dequantize(a, b, pypto.DT_FP32, -1, None)
  a: int8 [[1, -2], [3, 4]]
  b: fp32 [0.5, 2]
  out: fp32 [[0.5, -1], [6, 8]]
dequantize with zero points:
  kernel: pypto.dequantize(a, b, pypto.DT_FP32, -1, c)
  a: int8 [[1, -2]]
  b: fp32 [0.5]
  c: fp32 [2]
  out: fp32 [[-0.5, -2]]
  source: pto-isa, a2a3/TDequant.hpp
view as another dtype:
  kernel: pypto.view(a + 0.0, dtype=pypto.DT_INT8)
  a: fp32 [[1, -2]]
  out: int8 [[0, 0, -128, 63, 0, 0, 0, -64]]
pack:
  kernel: pypto.pack(a)
  a: int16 [[258, -1]]
  out: uint8 [2, 1, 255, 255]
  tile: [8, 32]
unpack:
  kernel: pypto.unpack(a, pypto.DT_INT16)
  a: uint8 [2, 1, 255, 255]
  out: int16 [258, -1]
