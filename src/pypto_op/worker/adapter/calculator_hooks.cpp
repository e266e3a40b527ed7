// Lets Python take over single calls to PyPTO's calculator, and has the calculator move fp8 without converting it.
//
// It is compiled against the header that this very PyPTO ships. calculator.py makes the marks that it looks for.
#include <algorithm>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "calc_api.h"

using namespace npu::tile_fwk;

extern "C" void PyErr_Clear();

namespace {

constexpr int64_t VIEW_MARK = int64_t{1} << 44;
constexpr int CAST_MARK = 256;

struct Operand {
    void *data, *origin;
    int64_t rank, offset, dtype;
    const int64_t *raw_shape, *shape, *stride;
};
using Callback = bool (*)(int64_t index, int64_t scalar, const Operand *out, const Operand *in);

Callback callback;
// A loop body works on a copy of each tensor that it uses. This leads from the copy back to the tensor.
std::unordered_map<void *, void *> origins;
bool tracks_origins;
bool outlasts_failed_copies, has_copy_failed;

Operand plain(const TensorData &tensor, int64_t offset) {
    auto found = origins.find(tensor.dataPtr);
    return {tensor.dataPtr, found == origins.end() ? tensor.dataPtr : found->second, int64_t(tensor.shape.size()),
            offset,         tensor.dtype,   tensor.rawShape.data(), tensor.shape.data(), tensor.stride.data()};
}

void call_back(int64_t index, int64_t scalar, const TensorData &out, const TensorData &in, int64_t in_offset) {
    Operand result = plain(out, out.storageOffset), source = plain(in, in_offset);
    if (!callback(index, scalar, &result, &source)) throw std::runtime_error("a repair of pypto-op's failed");
}

// A view may state a valid shape that is larger than its block. A device works tile by tile, so it stops at the block.
TensorData cropped(TensorData in, const TensorData &out) {
    for (size_t axis = 0; in.shape.size() == out.shape.size() && axis < in.shape.size(); axis++)
        if (out.shape[axis] == out.rawShape[axis]) in.shape[axis] = std::min(in.shape[axis], out.shape[axis]);
    return in;
}

template <typename... Flags>
void hook_copy(void (*&entry)(const TensorData &, const TensorData &, Flags...)) {
    static auto stock = entry;
    entry = [](const TensorData &out, const TensorData &in, Flags... flags) {
        if (int64_t mark = (in.storageOffset + VIEW_MARK / 2) / VIEW_MARK; mark > 0)
            return call_back(mark - 1, in.storageOffset - mark * VIEW_MARK, out, in, 0);
        if (tracks_origins) origins[out.dataPtr] = in.dataPtr;
        try {
            stock(out, (flags || ...) ? in : cropped(in, out), flags...);
        } catch (const std::exception &) {
            if (!outlasts_failed_copies) throw;
            has_copy_failed = true;
            PyErr_Clear();  // torch has set the error there too
        }
    };
}

void hook_cast(decltype(CalcOps::Cast) &entry) {
    static auto stock = entry;
    entry = [](const TensorData &out, const TensorData &in, CastMode mode) {
        int number = static_cast<int>(mode);
        number >= CAST_MARK ? call_back(number - CAST_MARK, 0, out, in, in.storageOffset) : stock(out, in, mode);
    };
}

// One product in fp32, as the stand-in for torch_npu computes it. The order of a device's sum is neither's.
void hook_matmul(decltype(CalcOps::MatMul) &entry) {
    static auto stock = entry;
    entry = [](const TensorData &out, const TensorData &a, const TensorData &b, const TensorData *sum, MatMulParam &how) {
        how.kStep = 0;
        stock(out, a, b, sum, how);
    };
}

template <typename Other>
Other as_bytes(Other other) {
    return other;
}

TensorData as_bytes(TensorData tensor) {
    if (tensor.dtype == DT_FP8E4M3 || tensor.dtype == DT_FP8E5M2 || tensor.dtype == DT_FP8E8M0) tensor.dtype = DT_INT8;
    return tensor;
}

// The calculator takes fp8 through float32 even to move it, and rounds wrongly on the way back.
template <auto Member, typename... Rest>
void move_bytes(void (*&entry)(const TensorData &, const TensorData &, Rest...)) {
    static auto stock = entry;
    entry = [](const TensorData &out, const TensorData &in, Rest... rest) {
        bool is_fp8 = out.dtype == in.dtype && BytesOf(out.dtype) == 1;
        is_fp8 ? stock(as_bytes(out), as_bytes(in), as_bytes(rest)...) : stock(out, in, rest...);
    };
}

}  // namespace

extern "C" void hooks_install(Callback python) {
    callback = python;
    CalcOps &table = *GetCalcOps();
#define MOVES_BYTES(name) move_bytes<&CalcOps::name>(table.name)
    MOVES_BYTES(Copy), MOVES_BYTES(Reshape), MOVES_BYTES(Permute), MOVES_BYTES(Transpose), MOVES_BYTES(Expand);
    MOVES_BYTES(Gather), MOVES_BYTES(GatherElements);
    hook_copy(table.Copy);
    hook_cast(table.Cast);
    hook_matmul(table.MatMul);
}

extern "C" void hooks_track_origins(bool on) {
    origins.clear();
    tracks_origins = on;
}

extern "C" int hooks_outlast_failed_copies(bool on) {
    outlasts_failed_copies = on;
    return std::exchange(has_copy_failed, false);
}
