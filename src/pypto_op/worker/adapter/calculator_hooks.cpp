// Lets Python take over calls to PyPTO's calculator, and repairs how it reads fp8, unsigned integers and infinities.
//
// It is compiled against the header that this very PyPTO ships. calculator.py makes the marks that it looks for.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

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

struct Value {
    enum : int64_t { TENSOR, REAL, WHOLE } kind;
    Operand tensor;
    double real;
    int64_t whole;
};
enum Answer { FAILED, COMPUTED, LEFT_TO_CALCULATOR };
using Handler = Answer (*)(const char *name, const Value *arguments, int64_t count);

Callback callback;
Handler handler;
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

template <typename Other>
const Other &unclamped(const Other &other) {
    return other;
}

// The calculator clamps an fp32 scalar to the finite range. A device keeps an infinity.
Element unclamped(const Element &scalar) {
    return scalar.IsFloat() && std::isinf(scalar.GetFloatData()) ? Element(DT_DOUBLE, scalar.GetFloatData()) : scalar;
}

template <auto Member, typename... Arguments>
void keep_infinities(void (*&entry)(Arguments...)) {
    static auto stock = entry;
    entry = [](Arguments... arguments) { stock(unclamped(arguments)...); };
}

bool is_unsigned(const TensorData &tensor) {
    return tensor.dtype == DT_UINT8 || tensor.dtype == DT_UINT16 || tensor.dtype == DT_UINT32;
}

// An unsigned tensor as int64, for the length of one call.
struct Widened : TensorData {
    explicit Widened(const TensorData &narrow) : TensorData(narrow), bytes(static_cast<char *>(dataPtr)), size(BytesOf(dtype)) {
        int64_t count = 1;
        for (int64_t length : rawShape) count *= length;
        wide.resize(count);
        for (int64_t i = 0; i < count; i++) std::memcpy(&wide[i], bytes + i * size, size);
        dataPtr = wide.data(), dtype = DT_INT64;
    }
    void store() const {
        for (size_t i = 0; i < wide.size(); i++) std::memcpy(bytes + i * size, &wide[i], size);
    }
    char *bytes;
    size_t size;
    std::vector<int64_t> wide;
};

template <typename Other>
const Other &widened(const Other &other) {
    return other;
}

Widened widened(const TensorData &tensor) { return Widened(tensor); }

// The calculator takes an unsigned dtype for the signed one of its size.
template <auto Member, typename... Rest>
void widen_unsigned(void (*&entry)(const TensorData &, Rest...)) {
    static auto stock = entry;
    entry = [](const TensorData &out, Rest... rest) {
        if (!is_unsigned(out)) return stock(out, rest...);
        Widened result(out);
        stock(result, widened(rest)...);
        result.store();
    };
}

void add(std::vector<Value> &values, const TensorData &tensor) {
    values.push_back({Value::TENSOR, tensor.dataPtr ? plain(tensor, tensor.storageOffset) : Operand{}});
}
void add(std::vector<Value> &values, const std::vector<TensorData> &tensors) {
    for (const TensorData &tensor : tensors) add(values, tensor);
}
void add(std::vector<Value> &values, const Element &scalar) {
    if (scalar.IsFloat()) return values.push_back({Value::REAL, {}, scalar.GetFloatData()});
    values.push_back({Value::WHOLE, {}, 0, scalar.GetSignedData()});
}
void add(std::vector<Value> &values, int64_t whole) { values.push_back({Value::WHOLE, {}, 0, whole}); }
void add(std::vector<Value> &, const void *) {}

// A string is passed by its address. PyPTO may have been built with another layout of it, so it is never copied.
template <typename Argument>
using Passed = std::conditional_t<std::is_same_v<Argument, std::string>, const void *, Argument>;

template <auto Member, typename... Arguments>
void offer_to_python(void (*&typed_entry)(Arguments...), const char *entry_name) {
    auto &entry = reinterpret_cast<void (*&)(Passed<Arguments>...)>(typed_entry);
    static auto stock = entry;
    static auto name = entry_name;
    entry = [](Passed<Arguments>... arguments) {
        std::vector<Value> values;
        (add(values, arguments), ...);
        Answer answer = handler(name, values.data(), values.size());
        if (answer == FAILED) throw std::runtime_error("a repair of pypto-op's failed");
        if (answer == LEFT_TO_CALCULATOR) stock(arguments...);
    };
}

// Python decides what comes of reducing no elements.
template <auto Member>
void offer_when_empty(void (*&entry)(const TensorData &, const TensorData &, int), const char *operation) {
    static auto stock = entry;
    static auto name = operation;
    entry = [](const TensorData &out, const TensorData &in, int axis) {
        if (std::find(in.shape.begin(), in.shape.end(), 0) == in.shape.end()) return stock(out, in, axis);
        std::vector<Value> values;
        add(values, out), add(values, in);
        if (handler(name, values.data(), values.size()) == LEFT_TO_CALCULATOR) stock(out, in, axis);
    };
}

// Applies a hook to an entry, if this PyPTO has it.
#define HOOK(hook, name, ...)                                                                    \
    overloaded{[](auto &t) -> decltype(void(t.name)) {                                            \
                   hook<&std::decay_t<decltype(t)>::name>(t.name, ##__VA_ARGS__);                 \
               },                                                                                 \
               [](...) {}}(table)

template <typename First, typename Second>
struct overloaded : First, Second {
    using First::operator(), Second::operator();
};
template <typename First, typename Second>
overloaded(First, Second) -> overloaded<First, Second>;

}  // namespace

extern "C" void hooks_install(Callback python_callback, Handler python_handler) {
    callback = python_callback, handler = python_handler;
    CalcOps &table = *GetCalcOps();
#define MOVES_BYTES(name) HOOK(move_bytes, name)
    MOVES_BYTES(Copy), MOVES_BYTES(Reshape), MOVES_BYTES(Permute), MOVES_BYTES(Transpose), MOVES_BYTES(Expand);
    MOVES_BYTES(Gather), MOVES_BYTES(GatherElements);
#define INFINITE(name) HOOK(keep_infinities, name)
    INFINITE(AddS), INFINITE(SubS), INFINITE(MulS), INFINITE(DivS), INFINITE(MinS), INFINITE(MaxS), INFINITE(Cmps);
    INFINITE(ExpandS), INFINITE(ScatterElement);
#define UNSIGNED(name) HOOK(widen_unsigned, name)
    UNSIGNED(Gcd), UNSIGNED(GcdS), UNSIGNED(FloorDiv), UNSIGNED(FloorDivS), UNSIGNED(Pow);
    UNSIGNED(Min), UNSIGNED(Max), UNSIGNED(MinS), UNSIGNED(MaxS);
    UNSIGNED(RowMinSingle), UNSIGNED(RowMaxSingle), UNSIGNED(RowMinLine), UNSIGNED(RowMaxLine);
    UNSIGNED(BitwiseRightShift), UNSIGNED(BitwiseRightShiftS), UNSIGNED(SBitwiseRightShift);
#define OFFER(name) HOOK(offer_to_python, name, #name)
    OFFER(Expm1), OFFER(Round), OFFER(PReLU), OFFER(Pad), OFFER(TopK), OFFER(Sort), OFFER(Dequantize);
    OFFER(Fmod), OFFER(FmodS), OFFER(Remainder), OFFER(RemainderS), OFFER(RemainderRS);
    OFFER(WhereTS), OFFER(WhereST), OFFER(WhereSS), OFFER(OneHot), OFFER(Gather), OFFER(GatherElements);
    OFFER(Scatter), OFFER(ScatterElement), OFFER(ScatterUpdate), OFFER(IndexAdd), OFFER(IndexPut);
    OFFER(FormatNZ2ND);
#define EMPTY(name, operation) HOOK(offer_when_empty, name, "Empty " operation)
    EMPTY(RowSumSingle, "sum"), EMPTY(RowProdSingle, "prod"), EMPTY(RowMaxSingle, "amax"), EMPTY(RowMinSingle, "amin");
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
