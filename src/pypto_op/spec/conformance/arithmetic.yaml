# Elementwise operations of two or three operands.
add:
  kernel: pypto.add(a, b)
  a: fp32 [[1, 2, inf], [4, 5, 6]]
  b: fp32 [[10, 20, -inf]]
  out: fp32 [[11, 22, nan], [14, 25, -inf]]
add wraps round in int16:
  kernel: pypto.add(a, b)
  a: int16 [[32767, -5]]
  b: int16 [[1, 2]]
  out: int16 [[-32768, -3]]
add of an infinite scalar:
  kernel: pypto.add(a, float("-inf"))
  a: fp32 [[1, 3e38]]
  out: fp32 [[-inf, -inf]]
  source: codegen/utils/codegen_utils.cpp
sub:
  kernel: pypto.sub(a, b)
  a: fp32 [[9, 9], [1, 2]]
  b: fp32 [[1], [2]]
  out: fp32 [[8, 8], [-1, 0]]
mul:
  kernel: pypto.mul(a, b)
  a: int32 [[2, -3, 46341]]
  b: int32 [[4, 5, 40000]]
  out: int32 [[8, -15, 1853640000]]
mul by zero keeps a NaN:
  kernel: pypto.mul(a, 0.0)
  a: fp32 [[1, inf, nan]]
  out: fp32 [[0, nan, nan]]
mul of fp16 rounds the scalar to fp16 first:
  kernel: pypto.mul(a, 1e-8)
  a: fp16 [[60000, 1]]
  out: fp16 [[0, 0]]
  before: 9.1.0
  source: codegen/cloudnpu/codegen_vector_binary.cpp
div:
  kernel: pypto.div(a, b)
  a: fp32 [[6, 1, 0, -1]]
  b: fp32 [[4, 0, 0, 0]]
  out: fp32 [[1.5, inf, nan, -inf]]
div of fp16 rounds the scalar to fp16 first:
  kernel: pypto.div(a, 100000.0)
  a: fp16 [[60000, 1]]
  out: fp16 [[0, 0]]
  source: codegen/cloudnpu/codegen_vector_binary.cpp
div of integers gives fp32:
  kernel: pypto.div(a, b)
  a: int32 [[7, -7]]
  b: int32 [[2, 2]]
  out: fp32 [[3.5, -3.5]]
  since: master
ceil_div:
  kernel: pypto.ceil_div(a, b)
  a: int32 [[2, 4, -7, 7]]
  b: int32 [[4, 2, 2, -2]]
  out: int32 [[1, 2, -3, -3]]
floor_div:
  kernel: pypto.floor_div(a, b)
  a: int32 [[2, 4, -7, 7]]
  b: int32 [[4, 2, 2, -2]]
  out: int32 [[0, 2, -4, -4]]
fmod has the dividend's sign:
  kernel: pypto.fmod(a, b)
  a: fp32 [[7, -7, 7, 9]]
  b: fp32 [[3, 3, -3, 3]]
  out: fp32 [[1, -1, 1, 0]]
fmod works from a rounded quotient:
  kernel: pypto.fmod(a, 0.1)
  a: fp32 [[1, 0.5]]
  out: fp32 [[0, 0]]
  source: pto-isa, a2a3/TFmodS.hpp
  chip: A2
remainder has the divisor's sign:
  kernel: pypto.remainder(a, b)
  a: fp32 [[7, 8, 9, -7]]
  b: fp32 [[-3, -3, -3, 3]]
  out: fp32 [[-2, -1, 0, 2]]
remainder of integers:
  kernel: pypto.remainder(a, 3)
  a: int32 [[7, -7, 9]]
  out: int32 [[1, 2, 0]]
remainder of a scalar:
  kernel: pypto.remainder(7.0, a)
  a: fp32 [[3, -3]]
  out: fp32 [[1, -2]]
remainder works from a rounded quotient:
  kernel: pypto.remainder(a, b)
  a: fp32 [[1, 0.5]]
  b: fp32 [[0.1, 0.1]]
  out: fp32 [[0, 0]]
  source: pto-isa, a2a3/TRem.hpp
  chip: A2
gcd:
  kernel: pypto.gcd(a, b)
  a: int32 [[9, -6, 0]]
  b: int32 [[6, 4, 5]]
  out: int32 [[3, 2, 5]]
gcd of uint8:
  kernel: pypto.gcd(a, b)
  a: uint8 [[200, 255]]
  b: uint8 [[150, 5]]
  out: uint8 [[50, 5]]
pow:
  kernel: pypto.pow(a, b)
  a: fp32 [[2, -3, 4, 0]]
  b: fp32 [[3, 1, -0.5, 0]]
  out: fp32 [[8, -3, 0.5, 1]]
  rtol: 1.0e-4
pow with a scalar exponent:
  kernel: pypto.pow(a, 3)
  a: fp32 [[2, -3]]
  out: fp32 [[8, -27]]
  rtol: 1.0e-5
pow of integers:
  kernel: pypto.pow(a, b)
  a: int32 [[2, -3, 5]]
  b: int32 [[10, 3, 0]]
  out: int32 [[1024, -27, 1]]
hypot:
  kernel: pypto.hypot(a, b)
  a: fp32 [[3, -5]]
  b: fp32 [[4, 12]]
  out: fp32 [[5, 13]]
  rtol: 1.0e-5
atan2:
  kernel: pypto.atan2(a, b)
  a: fp32 [[1, 1, -1]]
  b: fp32 [[1, -1, -1]]
  out: fp32 [[0.785398, 2.35619, -2.35619]]
  rtol: 1.0e-4
copysign:
  kernel: pypto.copysign(a, b)
  a: fp32 [[1, -2, 3]]
  b: fp32 [[-1, 2, -0.0]]
  out: fp32 [[-1, 2, -3]]
expand_exp_dif:
  kernel: pypto.expand_exp_dif(a, b)
  a: fp32 [[1, 2], [4, 5]]
  b: fp32 [[1], [2]]
  out: fp32 [[1, 2.71828], [7.38906, 20.0855]]
  rtol: 1.0e-4
axpy_:
  kernel: pypto.axpy_(a + 0.0, b, 2.0)
  a: fp32 [[1, 2]]
  b: fp32 [[2, 3]]
  out: fp32 [[5, 8]]
maximum:
  kernel: pypto.maximum(a, b)
  a: int32 [[0, 2, -4]]
  b: int32 [[3, 1, -3]]
  out: int32 [[3, 2, -3]]
maximum with an infinite scalar:
  kernel: pypto.maximum(a, float("-inf"))
  a: fp32 [[1, -inf]]
  out: fp32 [[1, -inf]]
minimum:
  kernel: pypto.minimum(a, 1.5)
  a: fp32 [[0, 2, inf]]
  out: fp32 [[0, 1.5, 1.5]]
clip:
  kernel: pypto.clip(a, 1.0, 3.0)
  a: fp32 [[0, 2, 4]]
  out: fp32 [[1, 2, 3]]
clip gives the upper bound where the bounds cross:
  kernel: pypto.clip(a, b, c)
  a: int32 [[-2, 2, 3]]
  b: int32 [[-1, 2, 0]]
  c: int32 [[1, 1, 4]]
  out: int32 [[-1, 1, 3]]
clip with one bound keeps an infinity:
  kernel: pypto.clip(a, min=0.0)
  a: fp32 [[-1, inf]]
  out: fp32 [[0, inf]]
eq:
  kernel: pypto.eq(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[0, 1, 0, 0]]
ne:
  kernel: pypto.ne(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[1, 0, 1, 1]]
lt:
  kernel: pypto.lt(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[1, 0, 0, 0]]
le:
  kernel: pypto.le(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[1, 1, 0, 0]]
greater:
  kernel: pypto.greater(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[0, 0, 1, 0]]
gt:
  kernel: pypto.gt(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[0, 0, 1, 0]]
ge:
  kernel: pypto.ge(a, b)
  a: fp32 [[1, 2, 3, nan]]
  b: fp32 [[2, 2, 2, nan]]
  out: bool [[0, 1, 1, 0]]
eq with an infinite scalar:
  kernel: pypto.eq(a, float("-inf"))
  a: fp32 [[-inf, -3.40282347e38, 0]]
  out: bool [[1, 0, 0]]
eq of fp16 rounds the scalar to fp16 first:
  kernel: pypto.eq(a, 0.1)
  a: fp16 [[0.1, 0.2]]
  out: bool [[1, 0]]
where:
  kernel: pypto.where(a, b, c)
  a: bool [[1, 0]]
  b: fp32 [[1, nan]]
  c: fp32 [[inf, 20]]
  out: fp32 [[1, 20]]
where with scalars:
  kernel: pypto.where(a, 1.0, float("-inf"))
  a: bool [[1, 0]]
  out: fp32 [[1, -inf]]
where with an integer scalar:
  kernel: pypto.where(a, b, pypto.Element(pypto.DT_INT32, 7))
  a: bool [[1, 0]]
  b: int32 [[16777217, 2]]
  out: int32 [[16777217, 7]]
  since: master
logical_and:
  kernel: pypto.logical_and(a, b)
  a: fp32 [[0, 1, -2, 3]]
  b: fp32 [[1, 0, 0.5, 3]]
  out: bool [[0, 0, 1, 1]]
bitwise_and:
  kernel: pypto.bitwise_and(a, b)
  a: int16 [[2, 5, -1]]
  b: int16 [[1, 7, 12]]
  out: int16 [[0, 5, 12]]
bitwise_or:
  kernel: pypto.bitwise_or(a, 1)
  a: uint16 [[2, 40000]]
  out: uint16 [[3, 40001]]
bitwise_xor:
  kernel: pypto.bitwise_xor(a, b)
  a: int16 [[2, 5]]
  b: int16 [[1, 7]]
  out: int16 [[3, 2]]
bitwise_left_shift:
  kernel: pypto.bitwise_left_shift(a, b)
  a: int16 [[1, 3, 1, 1]]
  b: int16 [[1, 14, 16, -1]]
  out: int16 [[2, -16384, 0, 0]]
  source: tileop/vector/bitwise_shift.h
bitwise_right_shift keeps the sign:
  kernel: pypto.bitwise_right_shift(a, b)
  a: int16 [[3, -7, -7, 7]]
  b: int16 [[1, 1, 20, 20]]
  out: int16 [[1, -4, -1, 0]]
  source: tileop/vector/bitwise_shift.h
bitwise_right_shift of uint16 shifts zeros in:
  kernel: pypto.bitwise_right_shift(a, 1)
  a: uint16 [[65534, 2]]
  out: uint16 [[32767, 1]]
  since: 9.1.0
