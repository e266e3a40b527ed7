// Keeps PyPTO's interpreter linear in time and memory. It changes no arithmetic.
//
// On every loop iteration the interpreter snapshots each tensor twice, writes each input to disk, copies each
// input whole before viewing a block of it, and keeps all of that. It calls the functions below through its
// PLT, so a library that is loaded first can stand in for them. A symbol's name holds its parameters' types, so
// a build whose function differs never calls ours. The one layout that we read is checked each time, and the
// canary checks on each build that the patch takes effect.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

using Shape = std::vector<int64_t>;
using Tensor = std::shared_ptr<void>;
struct TensorData {
    std::shared_ptr<void> storage;
    Shape shape, valid_shape, offset;
};
using Data = std::shared_ptr<TensorData>;
struct Binding {
    void *frame;
    Tensor tensor;
    Data data;
};

static void *interpreter_library;
static bool may_share_inputs;
static int64_t dropped_iterations;
static std::vector<Binding> bindings;  // the running iteration's inputs and outputs
static const Binding *being_viewed;

extern "C" void patch_bind(const char *path) { interpreter_library = dlopen(path, RTLD_NOW | RTLD_NOLOAD); }
extern "C" void patch_share_inputs(int allowed) { may_share_inputs = allowed; }
extern "C" int patch_took_effect() { return dropped_iterations > 0; }

template <typename Function>
static Function original(Function replacement) {
    Dl_info symbol;
    dladdr(reinterpret_cast<void *>(replacement), &symbol);
    return reinterpret_cast<Function>(dlsym(interpreter_library, symbol.dli_sname));
}
#define REPLACES(name) asm("_ZN3npu8tile_fwk" name)

// Only per-pass checks read snapshots and past iterations, and those are off. We read no dumps.
void snapshot() REPLACES("18FunctionIODataPair24CopyWithLinkRelationshipERS1_RKS1_");
void snapshot() {}

#define DUMP "19FunctionInterpreter16DumpTensorBinaryERKSt10shared_ptrINS0_17LogicalTensorDataEESs"
void dump() REPLACES(DUMP);
void dump() {}
void dump_from_9_1() REPLACES(DUMP "b");
void dump_from_9_1() {}

// The list of past iterations grows through this function, so it stays empty.
void keep_iteration() asm("_ZNSt6vectorISt10shared_ptrIN3npu8tile_fwk24FunctionCaptureExecutionEESaIS4_EE17_M_realloc_"
                          "insertIJRS4_EEEvN9__gnu_cxx17__normal_iteratorIPS4_S6_EEDpOT_");
void keep_iteration() {
    bindings.clear();
    dropped_iterations++;
}

void bind(void *, const Tensor &, const Data &)
    REPLACES("13FunctionFrame11AddDataViewERKSt10shared_ptrINS0_13LogicalTensorEERKS2_INS0_17LogicalTensorDataEE");
void bind(void *frame, const Tensor &tensor, const Data &data) {
    static auto stock = original(bind);
    stock(frame, tensor, data);
    bindings.push_back({frame, tensor, data});
}

void view(void *, void *, void *, int, const std::vector<Data> &, void *)
    REPLACES("19FunctionInterpreter23ExecuteInplaceOperationERNS0_13FunctionFrameERNS0_9OperationEiRKSt6vectorISt10"
             "shared_ptrINS0_17LogicalTensorDataEESaIS9_EERSB_");
void view(void *interpreter, void *frame, void *operation, int index, const std::vector<Data> &operands, void *results) {
    static auto stock = original(view);
    auto is_operand = [&](const Binding &each) { return each.frame == frame && each.data == operands[0]; };
    auto found = std::find_if(bindings.begin(), bindings.end(), is_operand);
    being_viewed = may_share_inputs && operands.size() == 1 && found != bindings.end() ? &*found : nullptr;
    stock(interpreter, frame, operation, index, operands, results);
    being_viewed = nullptr;
}

Data allocate(void *, const Tensor &, const Shape &, const Shape &, const Shape &, int, const Tensor &)
    REPLACES("13FunctionFrame16AllocateDataViewERKSt10shared_ptrINS0_13LogicalTensorEERKSt6vectorIlSaIlEESB_SB_NS0_8"
             "DataTypeES6_");
Data allocate(void *frame, const Tensor &tensor, const Shape &offset, const Shape &valid_shape, const Shape &raw_shape,
              int dtype, const Tensor &shares_with) {
    static auto stock = original(allocate);
    if (being_viewed && !shares_with) {
        const TensorData &input = *being_viewed->data;
        const Shape origin(raw_shape.size(), 0);
        // With another layout these three would not all match.
        bool is_whole = input.shape == raw_shape && input.valid_shape == raw_shape && input.offset == origin;
        auto has_storage = [&](const Binding &each) { return each.data->storage == input.storage; };
        // Storage that is bound twice is also an output of this iteration, so it needs its copy.
        if (is_whole && valid_shape == raw_shape && offset == origin &&
            std::count_if(bindings.begin(), bindings.end(), has_storage) == 1)
            return stock(frame, tensor, offset, valid_shape, raw_shape, dtype, being_viewed->tensor);
    }
    return stock(frame, tensor, offset, valid_shape, raw_shape, dtype, shares_with);
}
