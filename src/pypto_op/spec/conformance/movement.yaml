# Operations that create, move or index values.
full:
  kernel: pypto.full([1, 2], 1.5, pypto.DT_FP32)
  out: fp32 [[1.5, 1.5]]
full of an infinity:
  kernel: pypto.full([1, 2], float("-inf"), pypto.DT_FP32)
  out: fp32 [[-inf, -inf]]
zeros:
  kernel: pypto.zeros([1, 2])
  out: fp32 [[0, 0]]
ones:
  kernel: pypto.ones([1, 2], dtype=pypto.DT_INT32)
  out: int32 [[1, 1]]
arange of integers:
  kernel: pypto.arange(4)
  out: int32 [0, 1, 2, 3]
arange of floats:
  kernel: pypto.arange(1.0, 2.2, 0.5)
  out: fp32 [1, 1.5, 2]
clone:
  kernel: pypto.clone(a)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[1, 2, 3], [4, 5, 6]]
view:
  kernel: pypto.view(a, [1, 2], [1, 1]) + 0.0
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[5, 6]]
assemble:
  kernel: pypto.assemble(b + 0.0, [1, 1], a)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: fp32 [[8, 9]]
  out: fp32 [[1, 2, 3], [4, 8, 9]]
  in_place: true
atomic_add:
  kernel: pypto.atomic_add(b + 0.0, [1, 1], a)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: fp32 [[8, 9]]
  out: fp32 [[1, 2, 3], [4, 13, 15]]
  in_place: true
reshape:
  kernel: pypto.reshape(a, [-1, 2]) + 0.0
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[1, 2], [3, 4], [5, 6]]
unsqueeze:
  kernel: pypto.unsqueeze(a, 0) + 0.0
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[[1, 2, 3], [4, 5, 6]]]
  tile: [8, 8, 32]
transpose:
  kernel: pypto.transpose(a, 0, 1)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[1, 4], [2, 5], [3, 6]]
permute:
  kernel: pypto.permute(a, [2, 0, 1])
  a: fp32 [[[1, 2, 3], [4, 5, 6]]]
  out: fp32 [[[1, 4]], [[2, 5]], [[3, 6]]]
concat joins rows by default:
  kernel: pypto.concat([a, b])
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: fp32 [[7, 8, 9]]
  out: fp32 [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
expand_clone:
  kernel: pypto.expand_clone(a, [2, 3])
  a: int32 [[1], [2]]
  out: int32 [[1, 1, 1], [2, 2, 2]]
pad fills with zeros by default:
  kernel: pypto.pad(a, (0, 1, 0, 1))
  a: fp32 [[1, 2]]
  out: fp32 [[1, 2, 0], [0, 0, 0]]
pad of a vector with an infinity:
  kernel: pypto.pad(a, (0, 1), "constant", float("-inf"))
  a: fp32 [1, 2]
  out: fp32 [1, 2, -inf]
fillpad:
  kernel: pypto.fillpad(pypto.view(a, [2, 3], [0, 0], valid_shape=[1, 2]), "constant", float("-inf"))
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[1, 2, -inf], [-inf, -inf, -inf]]
tril:
  kernel: pypto.tril(a)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[1, 0, 0], [4, 5, 0]]
triu:
  kernel: pypto.triu(a, 1)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  out: fp32 [[0, 2, 3], [0, 0, 6]]
one_hot:
  kernel: pypto.one_hot(a, 4)
  a: int32 [0, 2]
  out: int64 [[1, 0, 0, 0], [0, 0, 1, 0]]
  tile: [8, 4]
gather:
  kernel: pypto.gather(a, 1, b)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [[2, 0], [1, 1]]
  out: fp32 [[3, 1], [5, 5]]
index_select:
  kernel: pypto.index_select(a, 0, b)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1, 1, 0]
  out: fp32 [[4, 5, 6], [4, 5, 6], [1, 2, 3]]
gathermask:
  kernel: pypto.gathermask(a, 2)
  a: int32 [[0, 1, 2, 3]]
  out: int32 [[1, 3]]
gathermask of every element:
  kernel: pypto.gathermask(a, 7)
  a: int32 [[0, 1, 2, 3]]
  out: int32 [[0, 1, 2, 3]]
experimental.gather_in_ub:
  kernel: pypto.experimental.gather_in_ub(a, b, c, 2, -2) + 0.0
  a: fp32 [[0, 1], [10, 11], [20, 21], [30, 31]]
  b: int32 [[0, 3]]
  c: int32 [[1, 0]]
  out: fp32 [[20, 21], [10, 11]]
scatter:
  kernel: pypto.scatter(a, 1, b, c)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int64 [[2], [0]]
  c: fp32 [[8], [9]]
  out: fp32 [[1, 2, 8], [9, 5, 6]]
scatter_ of a scalar, adding:
  kernel: pypto.scatter_(a + 0.0, 0, b, 2.0, reduce="add")
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int64 [[1, 0, 0], [1, 1, 0]]
  out: fp32 [[1, 4, 7], [8, 7, 6]]
index_add sums repeated indices:
  kernel: pypto.index_add(a, 0, b, c, alpha=2)
  a: int32 [[0, 0], [1, 1]]
  b: int32 [0, 1, 0]
  c: int32 [[1, 2], [3, 4], [5, 6]]
  out: int32 [[12, 16], [7, 9]]
  before: 9.1.0  # from then on it is index_add_
index_add_:
  kernel: pypto.index_add_(a, 0, b, c)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1]
  c: fp32 [[1, 1, 1]]
  out: fp32 [[1, 2, 3], [5, 6, 7]]
  in_place: true
index_add_ub:
  kernel: pypto.index_add_ub(a, 0, b, c)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1]
  c: fp32 [[1, 1, 1]]
  out: fp32 [[1, 2, 3], [5, 6, 7]]
index_add__ub:
  kernel: pypto.index_add__ub(a + 0.0, 0, b, c)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1]
  c: fp32 [[1, 1, 1]]
  out: fp32 [[1, 2, 3], [5, 6, 7]]
index_put_ overwrites by default:
  kernel: pypto.index_put_(a, (b,), c)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1]
  c: fp32 [[7, 8, 9]]
  out: fp32 [[1, 2, 3], [7, 8, 9]]
  in_place: true
  tile: [8]
index_put_ accumulating:
  kernel: pypto.index_put_(a, (b,), c, True)
  a: fp32 [[1, 2, 3], [4, 5, 6]]
  b: int32 [1]
  c: fp32 [[7, 8, 9]]
  out: fp32 [[1, 2, 3], [11, 13, 15]]
  in_place: true
  tile: [8]
scatter_update:
  kernel: a.move(pypto.scatter_update(a, -2, b, c))
  a: fp32 [[0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0]]
  b: int64 [[2, 0]]
  c: fp32 [[1, 1, 1, 1, 1, 1, 1, 1], [2, 2, 2, 2, 2, 2, 2, 2]]
  out: fp32 [[2, 2, 2, 2, 2, 2, 2, 2], [0, 0, 0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1, 1]]
  in_place: true
  tile: [2, 8]
scatter_update skips a negative index and goes on:
  kernel: a.move(pypto.scatter_update(a, -2, b, c))
  a: fp32 [[0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0]]
  b: int64 [[-1, 1]]
  c: fp32 [[1, 1, 1, 1, 1, 1, 1, 1], [2, 2, 2, 2, 2, 2, 2, 2]]
  out: fp32 [[0, 0, 0, 0, 0, 0, 0, 0], [2, 2, 2, 2, 2, 2, 2, 2]]
  in_place: true
  tile: [2, 8]
  source: tileop/vector/index_outcast.h
interleave:
  kernel: pypto.interleave(a, b)[1]
  a: fp32 [[0, 1, 2, 3]]
  b: fp32 [[10, 11, 12, 13]]
  out: fp32 [[2, 12, 3, 13]]
  chip: A5
  tile: [8, 4]
deinterleave:
  kernel: pypto.deinterleave(a)[1]
  a: fp32 [[0, 10, 1, 11]]
  out: fp32 [[10, 11]]
  chip: A5
