# Reductions, scans, sorting and matrix products.
sum drops the axis by default:
  kernel: pypto.sum(a, 1)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [9, 12]
sum down the columns:
  kernel: pypto.sum(a, 0, True)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[5, 7, 9]]
sum of bf16 accumulates in fp32:
  kernel: pypto.sum(a, 1, True)
  a: bf16 [[256, 1, 1, 1, 1]]
  out: bf16 [[260]]
  source: passes/tensor_graph_pass/auto_cast.cpp
sum of integers:
  kernel: pypto.sum(a, 1, True)
  a: int32 [[1, 2, -7]]
  out: int32 [[-4]]
  since: 9.1.0
prod:
  kernel: pypto.prod(a, 1, True)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[15], [48]]
amax:
  kernel: pypto.amax(a, 1, True)
  a: fp32 [[1, 5, 3], [-inf, -inf, -inf]]
  out: fp32 [[5], [-inf]]
amin:
  kernel: pypto.amin(a, 0, True)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[1, 2, 3]]
argmax gives the first of a tie:
  kernel: pypto.argmax(a, 1, True)
  a: fp32 [[1, 5, 5], [6, 2, 6]]
  out: int32 [[1], [0]]
argmin:
  kernel: pypto.argmin(a, 0, True)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: int32 [[0, 1, 0]]
var corrects by 1 by default:
  kernel: pypto.var(a, 1, keepdim=True)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[4], [4]]
  rtol: 1.0e-5
softmax:
  kernel: pypto.softmax(a, -1)
  a: fp32 [[1, 2, 3], [-inf, 0, 0]]
  out: fp32 [[0.0900306, 0.244728, 0.665241], [0, 0.5, 0.5]]
  rtol: 1.0e-4
rms_norm, whose epsilon is 1e-6 by default:
  kernel: pypto.rms_norm(a)
  a: fp32 [[3, 4], [0.001, 0.001]]
  out: fp32 [[0.848528, 1.13137], [0.707107, 0.707107]]
  rtol: 1.0e-4
cumsum:
  kernel: pypto.cumsum(a, 0)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[1, 5, 3], [5, 7, 9]]
cumsum of integers gives int64:
  kernel: pypto.cumsum(a, 1)
  a: int32 [[1, 2, 3]]
  out: int64 [[1, 3, 6]]
cumprod:
  kernel: pypto.cumprod(a, 0)
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[1, 5, 3], [4, 10, 18]]
topk:
  kernel: pypto.topk(a, 2)[0]
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: fp32 [[5, 3], [6, 4]]
topk of the smallest:
  kernel: pypto.topk(a, 2, -1, False)[1]
  a: fp32 [[1, 5, 3], [4, 2, 6]]
  out: int32 [[0, 2], [1, 0]]
topk gives tied elements in their order:
  kernel: pypto.topk(a, 4)[1]
  a: fp32 [[1, 7, 7, 0, 7, 7, 7, 7, 1, 7]]
  out: int32 [[1, 2, 4, 5]]
  source: tileop/vector/sort.h, which argsort shares
argsort is stable:
  kernel: pypto.argsort(a, -1, True)
  a: fp32 [[1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2]]
  out: int32 [[1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18]]
argsort upwards:
  kernel: pypto.argsort(a, -1, False)
  a: fp32 [[3, 1, 2, 1]]
  out: int32 [[1, 3, 2, 0]]
matmul accumulates fp16 in fp32:
  kernel: pypto.matmul(a, b, pypto.DT_FP32, b_trans=True)
  a: fp16 [[2048, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]
  b: fp16 [[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]
  out: fp32 [[2063]]
matmul rounds once to fp16:
  kernel: pypto.matmul(a, b, pypto.DT_FP16, b_trans=True)
  a: fp16 [[2048, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]
  b: fp16 [[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]
  out: fp16 [[2064]]
matmul of int8:
  kernel: pypto.matmul(a, b, pypto.DT_INT32, b_trans=True)
  a: int8 [[127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127, 127]]
  b: int8 [[-128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128, -128]]
  out: int32 [[-260096]]
matmul with a bias:
  kernel: 'pypto.matmul(a, b, pypto.DT_FP32, b_trans=True, extend_params={"bias_tensor": c})'
  a: fp32 [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]]
  b: fp32 [[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]
  c: fp32 [[0.5]]
  out: fp32 [[120.5]]
matmul with ReLU, after the bias:
  kernel: 'pypto.matmul(a, b, pypto.DT_FP32, b_trans=True, extend_params={"bias_tensor": c, "relu_type": pypto.ReLuType.RELU})'
  a: fp32 [[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  b: fp32 [[-3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  c: fp32 [[2, 2]]
  out: fp32 [[0, 1]]
matmul with ReLU, of int8:
  kernel: 'pypto.matmul(a, b, pypto.DT_INT32, b_trans=True, extend_params={"relu_type": pypto.ReLuType.RELU})'
  a: int8 [[2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  b: int8 [[-3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  out: int32 [[0, 6]]
matmul in TF32 rounds ties to even:
  kernel: 'pypto.matmul(a, b, pypto.DT_FP32, b_trans=True, extend_params={"trans_mode": pypto.TransMode.CAST_RINT})'
  a: fp32 [[2049, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [-2051, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  b: fp32 [[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  out: fp32 [[2048], [-2052]]
  chip: A5
matmul in TF32 rounds ties away from zero:
  kernel: 'pypto.matmul(a, b, pypto.DT_FP32, b_trans=True, extend_params={"trans_mode": pypto.TransMode.CAST_ROUND})'
  a: fp32 [[2049, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], [-2051, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  b: fp32 [[1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  out: fp32 [[2050], [-2052]]
  chip: A5
matmul keeps 10 bits of a scale:
  kernel: 'pypto.matmul(a, b, pypto.DT_FP16, b_trans=True, extend_params={"scale": 1.0009})'
  a: int8 [[127, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
  b: int8 [[16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16]]
  out: fp16 [[2032]]
matmul of batches:
  kernel: pypto.matmul(a, b, pypto.DT_FP32, b_trans=True)
  a: fp32 [[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]], [[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]]
  b: fp32 [[[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]]
  out: fp32 [[[120]], [[16]]]
experimental.transposed_batchmatmul:
  kernel: pypto.experimental.transposed_batchmatmul(a, b, pypto.DT_FP16)
  a: fp16 [[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]]]
  b: fp16 [[[1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1], [1]], [[2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2], [2]]]
  out: fp16 [[[120], [32]]]
