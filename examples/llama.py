"""A small Llama whose RMSNorm and SwiGLU are PyPTO kernels, against the stock model, on a CPU.

pypto-op verify examples/rms_norm examples/swiglu examples/swiglu_backward
pypto-op package examples/rms_norm examples/swiglu --name acme_ops
pip install transformers dist/acme_ops-*.whl
python examples/llama.py
"""

import copy
import types

import acme_ops
import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import LlamaMLP, LlamaRMSNorm

import pypto_op


def norm(self, hidden):
    return acme_ops.rms_norm(hidden.flatten(0, -2), self.weight, self.variance_epsilon).view(hidden.shape)


def mlp(self, hidden):
    tokens = hidden.flatten(0, -2)
    return self.down_proj(acme_ops.swiglu(self.gate_proj(tokens), self.up_proj(tokens))).view(hidden.shape)


def replaced(model, forwards):
    """A copy of the model, in which each module of the given classes has another `forward`."""
    model = copy.deepcopy(model)
    for module in model.modules():
        if type(module) in forwards:
            module.forward = types.MethodType(forwards[type(module)], module)
    return model


def gradients(model, tokens):
    model(tokens, labels=tokens).loss.backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


def main():
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 352, "num_hidden_layers": 2, "num_attention_heads": 4}
    stock = LlamaForCausalLM(LlamaConfig(vocab_size=256, initializer_range=0.1, use_cache=False, **sizes))
    tokens = torch.randint(256, (2, 19))
    model = replaced(stock, {LlamaRMSNorm: norm, LlamaMLP: mlp})

    with pypto_op.interpret():  # On an NPU, leave this out, and move the models and the tokens there.
        with torch.no_grad():
            expected = stock(tokens).logits
            pypto_op.assert_close(model(tokens).logits, expected, rtol=1e-4, atol=1e-4)
            print("eager: the logits match")
            compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
            pypto_op.assert_close(compiled(tokens).logits, expected, rtol=1e-4, atol=1e-4)
            print("compiled: the logits match")

        training = replaced(stock, {LlamaMLP: mlp})  # Only swiglu has a backward.
        pypto_op.assert_close(gradients(training, tokens), gradients(stock, tokens), rtol=1e-4, atol=1e-5)
        print("backward: the gradients match")


if __name__ == "__main__":
    main()
