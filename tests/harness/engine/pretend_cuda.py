"""A pretend GPU. Its tensors claim to be on cuda:0, hold CPU values, and obey CUDA's device rules.

It finds tensors on the wrong device, operators with no CUDA kernel, and overflows in float16. It
cannot see cuDNN, TF32, memory or speed. It changes torch for good, so it needs its own process.
"""

import graphlib
import warnings
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
TAKE_CPU_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
WAIT_FOR_THE_GPU = {"_local_scalar_dense", "nonzero", "masked_select", "equal"}
ON_TENSOR_CORES = {"convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm"}
HALF_TYPES = torch.float16, torch.bfloat16


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, *layout, dtype=host.dtype, device="cuda:0"
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError(f"{operator} ran outside pretend_cuda()")

    def __deepcopy__(self, memo):
        twin = memo[id(self)] = self.detach().clone().requires_grad_(self.requires_grad)
        twin._is_param = isinstance(self, torch.nn.Parameter)
        return twin

    def __reduce_ex__(self, protocol):
        return self.host.__reduce_ex__(protocol)

    def __repr__(self):
        return f"GpuTensor({self.host!r})"

    def tolist(self):
        return self.detach().cpu().tolist()

    @torch.no_grad()
    def backward(self):
        """Walks autograd's graph, because torch's own engine would ask the driver for streams."""
        consumers, unseen = {self.grad_fn: []}, [self.grad_fn]
        while unseen:
            node = unseen.pop()
            for producer in (producer for producer, _ in node.next_functions if producer):
                if producer not in consumers:
                    unseen.append(producer)
                consumers.setdefault(producer, []).append(node)
        arrived = defaultdict(dict, {self.grad_fn: {0: torch.ones_like(self)}})
        for node in graphlib.TopologicalSorter(consumers).static_order():
            if not (by_slot := arrived.pop(node, None)):
                continue
            if hasattr(node, "variable"):
                weight = node.variable
                total = by_slot[0] if weight.grad is None else weight.grad + by_slot[0]
                weight.grad = torch.empty_like(weight).copy_(total)
                continue
            results = getattr(node, "apply", node)(
                *map(by_slot.get, range(len(node._input_metadata)))
            )
            results = results if isinstance(results, tuple | list) else [results]
            for (producer, slot), gradient in zip(node.next_functions, results, strict=False):
                if producer and gradient is not None:
                    wanted = producer._input_metadata[slot]
                    gradient = gradient.sum_to_size(wanted.shape).to(wanted.dtype)
                    earlier = arrived[producer].get(slot)
                    arrived[producer][slot] = gradient if earlier is None else earlier + gradient


class PretendGpu(TorchDispatchMode):
    """`waits` counts the operators at which the host would wait for the GPU."""

    def __init__(self):
        super().__init__()
        self.waits, self.convolution_types = 0, set()
        self.sync_debug_mode, self.recording = 0, None

    def _wait(self, operator):
        self.waits += 1
        if self.recording:
            raise RuntimeError(f"{operator} waits for the GPU, which a graph cannot record")
        if self.sync_debug_mode == "warn":
            warnings.warn("called a synchronizing CUDA operation", stacklevel=2)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operator.overloadpacket.__name__
        tensors = _tensors((args, kwargs))
        from_gpu = any(isinstance(tensor, GpuTensor) for tensor in tensors)
        if (from_gpu or name == "to") and _is_composite(operator):
            with self:  # under inference_mode these arrive whole
                key = torch._C.DispatchKey.CompositeImplicitAutograd
                return operator._op_dk(key, *args, **kwargs)
        to_gpu = from_gpu
        if kwargs.get("device") is not None:
            to_gpu, kwargs["device"] = kwargs["device"].type == "cuda", torch.device("cpu")
        if not (from_gpu or to_gpu):
            return operator(*args, **kwargs)
        _refuse_what_cuda_would(operator, name, args, kwargs, tensors)
        is_download = name == "_to_copy" and not to_gpu
        is_upload = name in ("_to_copy", "copy_") and not isinstance(tensors[-1], GpuTensor)
        is_queued = kwargs.get("non_blocking") or (name == "copy_" and True in args[2:])
        if name in WAIT_FOR_THE_GPU or is_download or (is_upload and not is_queued):
            self._wait(operator)
        if name == "convolution":
            self.convolution_types.add(args[0].dtype)
        host_args, host_kwargs = tree_map_only(GpuTensor, lambda t: t.host, (args, kwargs))
        compute = self.recording.record if self.recording else _compute
        result = compute(operator, name, host_args, host_kwargs)
        if name == "copy_":
            return args[0]
        if not to_gpu:
            return result
        if torch.Tag.inplace_view in operator.tags:
            return return_and_correct_aliasing(operator, args, kwargs, args[0])
        written = tensors if operator._schema.is_mutable else []
        same = {id(tensor.host): tensor for tensor in written if isinstance(tensor, GpuTensor)}
        with torch.inference_mode(args[0].is_inference()) if operator.is_view else nullcontext():
            return tree_map_only(
                torch.Tensor, lambda t: same[id(t)] if id(t) in same else GpuTensor(t), result
            )


class PretendGraph:
    """Repeats operators on the same memory and with the same Python numbers, as CUDA's does."""

    def __init__(self):
        self.calls, self.memory_before = [], {}

    def record(self, operator, name, args, kwargs):
        for storage in (tensor.untyped_storage() for tensor in _tensors((args, kwargs))):
            if storage.data_ptr() not in self.memory_before:
                self.memory_before[storage.data_ptr()] = storage, storage.clone()
        result = _compute(operator, name, args, kwargs)
        if not (operator.is_view or torch.Tag.inplace_view in operator.tags):
            # These views keep their shapes, whatever later happens to the tensors.
            views = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs, result))
            self.calls.append((operator, name, *views))
        return result

    @torch.no_grad()
    def replay(self):
        for *call, recorded in self.calls:
            for old, new in zip(_tensors(recorded), _tensors(_compute(*call)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    @contextmanager
    def capture(self, gpu):
        """A capture computes nothing, so all that it changed is put back."""
        gpu.recording = self
        with torch.random.fork_rng(devices=[]):
            yield
        gpu.recording = None
        for storage, before in self.memory_before.values():
            storage.copy_(before)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _is_composite(operator):
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return (
        operator.namespace == "aten"
        and has_kernel(operator.name(), "CompositeImplicitAutograd")
        and not has_kernel(operator.name(), "CUDA")
    )


def _compute(operator, name, args, kwargs):
    """Runs an operator on the CPU, as CUDA would."""
    if name in ("_softmax", "_log_softmax") and args[2]:  # only CUDA turns half to float in these
        return operator(args[0].float(), args[1], False)
    if name.endswith("softmax_backward_data"):
        return operator(*args[:3], args[0].dtype).to(args[3])
    # Tensor cores add in float32 and round once. A CPU's own half types would be very slow.
    if name not in ON_TENSOR_CORES or (half := args[0].dtype) not in HALF_TYPES:
        return operator(*args, **kwargs)
    result = operator(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(half), result)


def _refuse_what_cuda_would(operator, name, args, kwargs, tensors):
    has_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key
    # A build of torch for the CPU alone does not know which CUDA kernels exist.
    knows_kernels = torch.backends.cuda.is_built() and operator.namespace == "aten"
    if knows_kernels and not has_kernel(operator.name(), "CUDA"):
        raise NotImplementedError(f"{operator} has no CUDA kernel")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operator} got a CPU generator")
    if name in ("_to_copy", "copy_") or name.endswith("_like") or name.startswith("new_"):
        return
    allowed = args[1] if name in TAKE_CPU_INDICES and isinstance(args[0], GpuTensor) else ()
    for tensor in tensors:
        if isinstance(tensor, GpuTensor) or any(tensor is index for index in allowed):
            continue
        is_written = operator._schema.is_mutable and tensor is args[0]
        if tensor.dim() or is_written or name in ("cat", "stack"):  # a CPU scalar is allowed
            raise RuntimeError(f"{operator} got tensors on both cuda:0 and the CPU")


def _plain_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **more):
    """torch's own function asks the driver which kernel to use."""
    arguments = query, key, value, attn_mask, dropout_p, is_causal
    return aten._scaled_dot_product_attention_math(*arguments, **more)[0]


@contextmanager
def pretend_cuda(capability=(8, 0)):
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.backends.cudnn.enabled = False
    answers = {
        "_lazy_init": None,
        "synchronize": None,
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "get_device_name": "Pretend GPU",
        "get_device_capability": capability,
        "get_sync_debug_mode": 0,
        "mem_get_info": (2**33, 2**33),
        "memory_reserved": 0,
        "Stream": mock.Mock(),
        "current_stream": mock.Mock(),
        "stream": nullcontext(),
    }
    gpu = PretendGpu()
    driver = {name: mock.Mock(return_value=answer) for name, answer in answers.items()} | {
        "CUDAGraph": PretendGraph,
        "graph": lambda graph, **_: graph.capture(gpu),
        "set_sync_debug_mode": lambda mode: setattr(gpu, "sync_debug_mode", mode),
    }
    with (
        mock.patch.multiple(torch.cuda, **driver),
        mock.patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
        mock.patch("torch.nn.functional.scaled_dot_product_attention", _plain_attention),
        mock.patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),
        # A dispatch mode cannot follow a fork. Loader processes have tests of their own.
        mock.patch("harness.engine.training.prefetch._process_count", return_value=0),
        mock.patch.multiple(torch.cuda.device, __enter__=lambda _: None, __exit__=lambda *_: False),
        gpu,
    ):
        yield gpu
