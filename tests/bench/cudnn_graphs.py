"""cuDNN as a peer, through its graph API. It sees a tensor as [rows, D, 1, 1]."""

import torch

from bench.libraries import NoSuchOp, plain_norm


def _as_rows(tensor):
    return tensor.reshape(-1, tensor.size(-1), 1, 1)


class _Plan:
    """Built at its first call. `describe(graph, nodes, tensors)` gives each output's node and a tensor like it."""

    def __init__(self, library, describe):
        self.library, self.describe = library, describe
        self.handle = library.create_handle()
        library.set_stream(handle=self.handle, stream=torch.cuda.current_stream().cuda_stream)
        self.graph = None

    def _build(self, tensors):
        library, fp32 = self.library, self.library.data_type.FLOAT
        graph = library.pygraph(intermediate_data_type=fp32, compute_data_type=fp32, handle=self.handle)
        self.inputs = {
            name: graph.tensor(list(each.shape), list(each.stride()), each.dtype, is_pass_by_value=each.is_cpu)
            for name, each in tensors.items()
        }
        self.outputs = [(node, like.to("meta")) for node, like in self.describe(graph, self.inputs, tensors)]
        for node, like in self.outputs:
            node.set_output(True).set_data_type(like.dtype).set_dim(list(like.shape)).set_stride(list(like.stride()))
        try:
            graph.build([library.heur_mode.A, library.heur_mode.FALLBACK])
        except library.cudnnGraphNotSupportedError as refusal:
            raise NoSuchOp(str(refusal)) from refusal
        self.workspace = torch.empty(graph.get_workspace_size(), dtype=torch.uint8, device=tensors["x"].device)
        self.graph = graph

    def __call__(self, **given):
        tensors = {name: _as_rows(tensor) for name, tensor in given.items() if tensor is not None}
        if not self.graph:
            self._build(tensors)
        outputs = {node: torch.empty_like(like, device=self.workspace.device) for node, like in self.outputs}
        inputs = {node: tensors[name] for name, node in self.inputs.items()}
        self.graph.execute(inputs | outputs, self.workspace, handle=self.handle)
        return [output.flatten(1) for output in outputs.values()]


def cudnn(trial):
    norm, is_backward = plain_norm(trial), trial.point.is_backward
    if is_backward and norm.residual:
        raise NoSuchOp
    import cudnn as library

    def describe_forward(graph, nodes, tensors):
        phase = library.norm_forward_phase.TRAINING if is_backward else library.norm_forward_phase.INFERENCE
        x = graph.add(a=nodes["x"], b=nodes["residual"]) if norm.residual else nodes["x"]
        y, *statistics = (graph.layernorm if norm.is_layer else graph.rmsnorm)(
            norm_forward_phase=phase, input=x, scale=nodes["weight"], bias=nodes.get("bias"), epsilon=nodes["eps"]
        )
        one_a_row = torch.empty(len(tensors["x"]), 1, 1, 1, device="meta")
        full = [(node, tensors["x"]) for node in ([y, x] if norm.residual else [y])]
        return full + [(node, one_a_row) for node in statistics if is_backward]

    def describe_backward(graph, nodes, tensors):
        common = {"grad": nodes["grad"], "input": nodes["x"], "scale": nodes["weight"], "inv_variance": nodes["rstd"]}
        if norm.is_layer:
            gradients = graph.layernorm_backward(**common, mean=nodes["mean"])
        else:
            gradients = graph.rmsnorm_backward(**common, has_dbias=False)[:2]
        return zip(gradients, [tensors["x"], tensors["weight"], tensors["weight"]], strict=False)

    forward, backward = _Plan(library, describe_forward), _Plan(library, describe_backward)
    eps = torch.tensor([norm.eps])

    def call_of(tensors):
        x, residual, weight, bias = norm.take(tensors)
        if not is_backward:
            return lambda: forward(x=x, residual=residual, weight=weight, bias=bias, eps=eps)
        _, *statistics = forward(x=x, weight=weight, bias=bias, eps=eps)
        saved = dict(zip(["rstd", "mean"], reversed(statistics), strict=False))

        def call():
            dx, dweight, *dbias = backward(grad=tensors["grad_y"], x=x, weight=weight, **saved)
            return norm.gradients(trial, dx, None, dweight, dbias[0] if dbias else None)

        return call

    return call_of
