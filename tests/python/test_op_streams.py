"""An exported op among streams, graphs, threads and devices."""

import concurrent.futures

import support
from python.exported import ADD_RMS, OpCase, add_rms, torch


@support.needs_gpu
class Streams(OpCase):
    device = "cuda"

    def test_a_first_call_inside_a_capture_follows_its_inputs(self):
        op, inputs = self.op(ADD_RMS, name="captured"), self.add_rms_inputs(33)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = op(**inputs)
        for _ in range(2):
            inputs["x"].normal_()
            graph.replay()
            self.assert_close(outputs, add_rms(**inputs))

    def test_backward_in_a_graph(self):
        op, samples = self.op(ADD_RMS), tuple(self.add_rms_inputs(33, grad=True).values())
        graphed = torch.cuda.make_graphed_callables(lambda *tensors: op(*tensors), samples)
        self.assert_agrees(lambda **inputs: graphed(*inputs.values()), add_rms, self.add_rms_inputs(33, grad=True))

    def test_first_calls_from_eight_threads(self):
        op, inputs = self.op(ADD_RMS, name="threaded", backward=False), self.add_rms_inputs(33)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            for outputs in pool.map(lambda _: op(**inputs), range(8)):
                self.assert_close(outputs, add_rms(**inputs))

    def test_over_48_kb_of_shared_memory(self):
        space = {"schedule": "persistent", "threads": 512, "rows": 1, "vector": 4, "stages": 1}
        op = self.op(ADD_RMS, shape=[64, 8192], space=space, backward=False)
        inputs = {"x": self.random(300, 8192), "residual": self.random(300, 8192), "weight": self.random(8192)}
        self.assert_agrees(op, add_rms, inputs)

    def test_tensors_on_a_gpu_that_is_not_current(self):
        if torch.cuda.device_count() < 2:
            self.skipTest("there is only one GPU")
        op, inputs = self.op(ADD_RMS), self.add_rms_inputs(33)
        moved = {name: tensor.to("cuda:1").requires_grad_() for name, tensor in inputs.items()}
        self.assert_agrees(op, add_rms, moved)
        with self.assertRaisesRegex(ValueError, "weight is on cuda:1"):
            op(**inputs | {"weight": moved["weight"]})

    def test_a_repeated_call_notices_every_change(self):
        from torch.fx.experimental.proxy_tensor import make_fx

        op, inputs = self.op(ADD_RMS, eps="[]"), self.add_rms_inputs(256)
        for change in [{}, {"x": inputs["x"].T}, {}, {"x": inputs["residual"]}, self.add_rms_inputs(3), {}]:
            self.assert_close(op(**inputs | change, eps=1e-6), add_rms(**inputs | change))
        with self.assertRaisesRegex(ValueError, "eps must be a Python number"):
            op(**inputs, eps=None)
        traced = make_fx(lambda *tensors: op(*tensors, 1e-6))(*inputs.values())
        self.assertIn(op.overload, [node.target for node in traced.graph.nodes])
        inputs["weight"].requires_grad_()
        with torch.no_grad():
            self.assertFalse(op(**inputs, eps=1e-6)[0].requires_grad)
        self.assertTrue(op(**inputs, eps=1e-6)[0].requires_grad)
