# Functions of one operand. The tolerance leaves room for the chip's own approximations.
exp:
  kernel: pypto.exp(a)
  a: fp32 [[0, 1, -2, -inf, 100, nan]]
  out: fp32 [[1, 2.71828, 0.135335, 0, inf, nan]]
  rtol: 1.0e-4
exp2:
  kernel: pypto.exp2(a)
  a: fp32 [[0, 1, -2.5, 10]]
  out: fp32 [[1, 2, 0.176777, 1024]]
  rtol: 1.0e-4
expm1:
  kernel: pypto.expm1(a)
  a: fp32 [[0, 1, -2]]
  out: fp32 [[0, 1.71828, -0.864665]]
  rtol: 1.0e-4
expm1 subtracts 1 from a rounded exponential:
  kernel: pypto.expm1(a)
  a: fp32 [[1e-09, -1e-09]]
  out: fp32 [[0, 0]]
  source: tileop/vector/unary.h
log:
  kernel: pypto.log(a)
  a: fp32 [[1, 2, 0.25, 0, -1]]
  out: fp32 [[0, 0.693147, -1.38629, -inf, nan]]
  rtol: 1.0e-4
log2:
  kernel: pypto.log2(a)
  a: fp32 [[1, 2, 3]]
  out: fp32 [[0, 1, 1.58496]]
  rtol: 1.0e-4
log10:
  kernel: pypto.log10(a)
  a: fp32 [[1, 2, 1000]]
  out: fp32 [[0, 0.30103, 3]]
  rtol: 1.0e-4
log1p:
  kernel: pypto.log1p(a)
  a: fp32 [[1e-10, 1, -0.5, inf]]
  out: fp32 [[1e-10, 0.693147, -0.693147, inf]]
  rtol: 1.0e-4
sqrt:
  kernel: pypto.sqrt(a)
  a: fp32 [[0, 2, 16, -1]]
  out: fp32 [[0, 1.41421, 4, nan]]
  rtol: 1.0e-4
rsqrt:
  kernel: pypto.rsqrt(a)
  a: fp32 [[1, 4, 9, 0, -1]]
  out: fp32 [[1, 0.5, 0.333333, inf, nan]]
  rtol: 1.0e-4
reciprocal:
  kernel: pypto.reciprocal(a)
  a: fp32 [[4, -0.5, 3, 0]]
  out: fp32 [[0.25, -2, 0.333333, inf]]
  rtol: 1.0e-4
cbrt:
  kernel: pypto.cbrt(a)
  a: fp32 [[8, -8, 2, 0]]
  out: fp32 [[2, -2, 1.25992, 0]]
  rtol: 1.0e-4
sigmoid:
  kernel: pypto.sigmoid(a)
  a: fp32 [[-3, 0, 5, -200, 200]]
  out: fp32 [[0.0474259, 0.5, 0.993307, 0, 1]]
  rtol: 1.0e-4
sin:
  kernel: pypto.sin(a)
  a: fp32 [[0.5, -2.7266, 100]]
  out: fp32 [[0.479426, -0.403183, -0.506366]]
  rtol: 1.0e-4
cos:
  kernel: pypto.cos(a)
  a: fp32 [[0.5, -2.7266, 100]]
  out: fp32 [[0.877583, -0.915119, 0.862319]]
  rtol: 1.0e-4
tan:
  kernel: pypto.tan(a)
  a: fp32 [[0, 0.7854, -1]]
  out: fp32 [[0, 1, -1.55741]]
  rtol: 1.0e-4
asin:
  kernel: pypto.asin(a)
  a: fp32 [[-1, 0.5, -0.25, 2]]
  out: fp32 [[-1.5708, 0.523599, -0.25268, nan]]
  rtol: 1.0e-4
acos:
  kernel: pypto.acos(a)
  a: fp32 [[-1, 0.5, -0.25, 2]]
  out: fp32 [[3.14159, 1.0472, 1.82348, nan]]
  rtol: 1.0e-4
atan:
  kernel: pypto.atan(a)
  a: fp32 [[0, 1, -30]]
  out: fp32 [[0, 0.785398, -1.53748]]
  rtol: 1.0e-4
sinh:
  kernel: pypto.sinh(a)
  a: fp32 [[0, 1, -2]]
  out: fp32 [[0, 1.1752, -3.62686]]
  rtol: 1.0e-4
cosh:
  kernel: pypto.cosh(a)
  a: fp32 [[0, 1, -2]]
  out: fp32 [[1, 1.54308, 3.7622]]
  rtol: 1.0e-4
tanh:
  kernel: pypto.tanh(a)
  a: fp32 [[0, 1, -3, 50]]
  out: fp32 [[0, 0.761594, -0.995055, 1]]
  rtol: 1.0e-4
asinh:
  kernel: pypto.asinh(a)
  a: fp32 [[0, 1, -2]]
  out: fp32 [[0, 0.881374, -1.44364]]
  rtol: 1.0e-4
acosh:
  kernel: pypto.acosh(a)
  a: fp32 [[1, 2, 4]]
  out: fp32 [[0, 1.31696, 2.06344]]
  rtol: 1.0e-4
atanh:
  kernel: pypto.atanh(a)
  a: fp32 [[0, 0.5, -0.8, 1, 2]]
  out: fp32 [[0, 0.549306, -1.09861, inf, nan]]
  rtol: 1.0e-4
erf:
  kernel: pypto.erf(a)
  a: fp32 [[-0.5461, 0.1347, -200]]
  out: fp32 [[-0.560064, 0.151078, -1]]
  rtol: 1.0e-4
erfc:
  kernel: pypto.erfc(a)
  a: fp32 [[0, 1, -1]]
  out: fp32 [[1, 0.157299, 1.8427]]
  rtol: 1.0e-4
abs:
  kernel: pypto.abs(a)
  a: fp32 [[-1.5, 0, 2, -inf]]
  out: fp32 [[1.5, 0, 2, inf]]
neg:
  kernel: pypto.neg(a)
  a: int32 [[1, -2, 0]]
  out: int32 [[-1, 2, 0]]
sign:
  kernel: pypto.sign(a)
  a: fp32 [[-2.5, 0, 1e-20, inf]]
  out: fp32 [[-1, 0, 1, 1]]
signbit:
  kernel: pypto.signbit(a)
  a: fp32 [[-5, 0, -0.0, inf, -inf]]
  out: bool [[1, 0, 1, 0, 1]]
relu:
  kernel: pypto.relu(a)
  a: fp32 [[-2, 0, 3]]
  out: fp32 [[0, 0, 3]]
lrelu, whose slope is 0.01 by default:
  kernel: pypto.lrelu(a)
  a: fp32 [[-100, 0, 1]]
  out: fp32 [[-1, 0, 1]]
  rtol: 1.0e-6
prelu takes its weights along axis 1:
  kernel: pypto.prelu(a, b)
  a: fp32 [[[-2, 1], [-4, -8]]]
  b: fp32 [0.25, 0.5]
  out: fp32 [[[-0.5, 1], [-2, -4]]]
ceil:
  kernel: pypto.ceil(a)
  a: fp32 [[1.2, -1.1, 9]]
  out: fp32 [[2, -1, 9]]
floor:
  kernel: pypto.floor(a)
  a: fp32 [[1.8, -1.1, 9]]
  out: fp32 [[1, -2, 9]]
trunc:
  kernel: pypto.trunc(a)
  a: fp32 [[3.9, -16.8]]
  out: fp32 [[3, -16]]
round takes a tie to the even neighbour:
  kernel: pypto.round(a, 0)
  a: fp32 [[0.5, 1.5, 2.5, -2.5]]
  out: fp32 [[0, 2, 2, -2]]
round to decimals:
  kernel: pypto.round(a, 1)
  a: fp32 [[1.21, 2.35, 3.65, 4.76]]
  out: fp32 [[1.2, 2.4, 3.6, 4.8]]
  rtol: 1.0e-6
round of integers:
  kernel: pypto.round(a, -1)
  a: int32 [[14, 15, 25, -26]]
  out: int32 [[10, 20, 20, -30]]
exp2 of integers gives fp32:
  kernel: pypto.exp2(a)
  a: int32 [[0, 3, -1]]
  out: fp32 [[1, 8, 0.5]]
  rtol: 1.0e-4
expm1 of integers gives fp32:
  kernel: pypto.expm1(a)
  a: int32 [[0, 1]]
  out: fp32 [[0, 1.71828]]
  rtol: 1.0e-4
isfinite:
  kernel: pypto.isfinite(a)
  a: fp32 [[1, nan, inf, -inf, 0]]
  out: bool [[1, 0, 0, 0, 1]]
isnan:
  kernel: pypto.isnan(a)
  a: fp32 [[1, nan, inf]]
  out: bool [[0, 1, 0]]
logical_not:
  kernel: pypto.logical_not(a)
  a: fp32 [[0, 1, -2.5]]
  out: bool [[1, 0, 0]]
bitwise_not:
  kernel: pypto.bitwise_not(a)
  a: int16 [[2, -5]]
  out: int16 [[-3, 4]]
bitwise_not of bool:
  kernel: pypto.bitwise_not(a)
  a: bool [[1, 0]]
  out: bool [[0, 1]]
