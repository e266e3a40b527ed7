// Keeps PyPTO's interpreter linear in time and memory. It changes no arithmetic.
//
// On every loop iteration the interpreter snapshots each tensor twice, writes each input to disk, copies each
// input whole before viewing a block of it, and keeps all of that. It calls the functions below through its
// PLT, so a library that is loaded first can stand in for them. The two layouts that this file relies on hold
// only for the builds listed in native.py.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

using Shape = std::vector<int64_t>;
using Tensor = std::shared_ptr<void>;
struct TensorData {
    std::shared_ptr<void> storage;
    Shape shape, valid_shape, offset;
};
using Data = std::shared_ptr<TensorData>;
struct Frame {
    void *header[6];
    std::unordered_map<Tensor, std::shared_ptr<void>> storages;
};
struct Binding {
    Frame *frame;
    Tensor tensor;
    Data data;
};

static void *interpreter_library;
static bool may_share_inputs;
static std::vector<Binding> bindings;  // the running iteration's inputs and outputs
static const Binding *being_viewed;

extern "C" void patch_bind(const char *path) { interpreter_library = dlopen(path, RTLD_NOW | RTLD_NOLOAD); }
extern "C" void patch_share_inputs(int allowed) { may_share_inputs = allowed; }

template <typename Function>
static Function original(Function replacement) {
    Dl_info symbol;
    dladdr(reinterpret_cast<void *>(replacement), &symbol);
    return reinterpret_cast<Function>(dlsym(interpreter_library, symbol.dli_sname));
}
#define REPLACES(name) asm("_ZN3npu8tile_fwk" name)

void snapshot(void *, void *) REPLACES("18FunctionIODataPair24CopyWithLinkRelationshipERS1_RKS1_");
void snapshot(void *, void *) {}  // only per-pass checks read snapshots, and those are off

void dump(void *, const Data &, const std::string &)
    REPLACES("19FunctionInterpreter16DumpTensorBinaryERKSt10shared_ptrINS0_17LogicalTensorDataEESs");
void dump(void *interpreter, const Data &data, const std::string &file) {
    static auto stock = original(dump);
    if (file.rfind("tensor_Incast_", 0) != 0) stock(interpreter, data, file);
}

void bind(Frame *, const Tensor &, const Data &)
    REPLACES("13FunctionFrame11AddDataViewERKSt10shared_ptrINS0_13LogicalTensorEERKS2_INS0_17LogicalTensorDataEE");
void bind(Frame *frame, const Tensor &tensor, const Data &data) {
    static auto stock = original(bind);
    stock(frame, tensor, data);
    bindings.push_back({frame, tensor, data});
}

void view(void *, Frame &, void *, int, const std::vector<Data> &, void *)
    REPLACES("19FunctionInterpreter23ExecuteInplaceOperationERNS0_13FunctionFrameERNS0_9OperationEiRKSt6vectorISt10"
             "shared_ptrINS0_17LogicalTensorDataEESaIS9_EERSB_");
void view(void *interpreter, Frame &frame, void *operation, int index, const std::vector<Data> &operands, void *results) {
    static auto stock = original(view);
    auto is_operand = [&](const Binding &b) { return b.frame == &frame && b.data->storage == operands[0]->storage; };
    being_viewed = nullptr;
    // Storage that is bound twice is also an output of this iteration, so it needs its copy.
    if (may_share_inputs && operands.size() == 1 && std::count_if(bindings.begin(), bindings.end(), is_operand) == 1) {
        auto found = std::find_if(bindings.begin(), bindings.end(), is_operand);
        if (found->data == operands[0]) being_viewed = &*found;
    }
    stock(interpreter, frame, operation, index, operands, results);
    being_viewed = nullptr;
}

Data allocate(Frame *, const Tensor &, const Shape &, const Shape &, const Shape &, int, const Tensor &)
    REPLACES("13FunctionFrame16AllocateDataViewERKSt10shared_ptrINS0_13LogicalTensorEERKSt6vectorIlSaIlEESB_SB_NS0_8"
             "DataTypeES6_");
Data allocate(Frame *frame, const Tensor &tensor, const Shape &offset, const Shape &valid_shape, const Shape &raw_shape,
              int dtype, const Tensor &shares_with) {
    static auto stock = original(allocate);
    if (being_viewed && !shares_with) {
        const TensorData &input = *being_viewed->data;
        const Shape origin(raw_shape.size(), 0);
        bool whole = input.shape == raw_shape && input.valid_shape == raw_shape && valid_shape == raw_shape;
        if (whole && input.offset == origin && offset == origin)
            return stock(frame, tensor, offset, valid_shape, raw_shape, dtype, being_viewed->tensor);
    }
    return stock(frame, tensor, offset, valid_shape, raw_shape, dtype, shares_with);
}

void end_iteration(void *, void *, const std::shared_ptr<Frame> &)
    REPLACES("19FunctionInterpreter26CopyInplaceOutcastToIncastEPNS0_8FunctionERKSt10shared_ptrINS0_13FunctionFrameEE");
void end_iteration(void *interpreter, void *function, const std::shared_ptr<Frame> &frame) {
    static auto stock = original(end_iteration);
    stock(interpreter, function, frame);
    bindings.clear();
    if (frame) frame->storages.clear();
}
