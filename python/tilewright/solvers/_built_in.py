"""What `python`, `torch` and `triton` take, and their estimates. Their kernels are imported when chosen."""

import importlib
import math
import sys
from collections.abc import Iterator, Mapping

from . import _triton_source
from ._contract import Candidate, Kernel, Objection, Problem, Solver, Target
from ._types import BYTES, FLOATS, wide

PYTHON_CALL_S = 30e-6
PYTHON_NODE_S = 5e-9  # for each element
NUMPY_FLOPS_PER_CORE = 2e10  # in f64
HOST_COPY_BYTES_PER_S = 1e10
GPU_LAUNCH_S = 3e-6
TORCH_IMPORT_S = 2


def _require(solver: Solver, *libraries: str) -> None:
    for library in libraries:
        try:
            importlib.import_module(library)
        except ImportError as error:
            raise ImportError(f"{solver.name} needs {library} ({error}): pip install {library}") from error


def _flops(problem: Problem) -> int:
    return 2 * len(problem.products) * math.prod(problem.shape) * problem.depth


def _bytes(problem: Problem) -> int:
    return sum(
        BYTES[t.type] * math.prod(size for size, stride in zip(t.shape, t.strides, strict=True) if stride)
        for t in problem.tensors
    )


def _operand_type(problem: Problem) -> str:
    return problem.tensors[problem.products[0][0]].type if problem.products else "f32"


def _core_flops(problem: Problem, target: Target, on_gpu: bool) -> float:
    """Roughly what a good kernel gets from one core in a second."""
    type = _operand_type(problem)
    if not on_gpu:
        return target.clock_hz * 96 / BYTES[wide(type)]
    if BYTES[type] > 2 and not (type == "f32" and problem.math != "exact"):
        return target.clock_hz * 128
    return target.clock_hz * (5400 if target.architecture >= 90 else 2400) / BYTES[type]


def _refuse_double_rounding(problem: Problem) -> None:
    """Both libraries reach a narrow float by way of f32, which cannot hold every f64 or large integer."""
    for node in problem.nodes:
        if node.op in ("cast", "store") and node.type in FLOATS and BYTES[node.type] < 4:
            source = problem.nodes[node.args[0]].type
            if source == "f64" or (node.type == "bf16" and source in ("i32", "i64")):
                raise Objection(f"would round twice from {source} to {node.type}")


class Python(Solver):
    """The definition of a problem, in NumPy. On a GPU it copies to the host and back."""

    def __init__(self, device: str) -> None:
        self.name, self.on_gpu = f"{device}.python", device == "cuda"

    def propose(self, problem: Problem, target: Target) -> Iterator[Candidate]:
        product_s = _flops(problem) / NUMPY_FLOPS_PER_CORE / (1 if self.on_gpu else target.cores)
        epilogue_s = len(problem.nodes) * (PYTHON_CALL_S + math.prod(problem.shape) * PYTHON_NODE_S)
        yield Candidate(product_s + epilogue_s + self.on_gpu * _bytes(problem) / HOST_COPY_BYTES_PER_S)

    def bind(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> Kernel:
        _require(self, "numpy")
        from . import _numpy_kernel, _staging

        kernel = _numpy_kernel.bind(problem)
        return _staging.on_host(problem, kernel) if self.on_gpu else kernel


class Torch(Solver):
    """PyTorch's product, and then one of its kernels for each node."""

    def __init__(self, device: str) -> None:
        self.name, self.on_gpu = f"{device}.torch", device == "cuda"

    def propose(self, problem: Problem, target: Target) -> Iterator[Candidate]:
        if any(stride < 0 for tensor in problem.tensors for stride in tensor.strides):
            raise Objection("PyTorch has no negative strides")
        if self.on_gpu and _operand_type(problem) not in FLOATS:
            raise Objection("torch.matmul multiplies no integers on a GPU")
        _refuse_double_rounding(problem)
        product_s = _flops(problem) / (target.cores * _core_flops(problem, target, self.on_gpu))
        pass_s = 8 * math.prod(problem.shape) / target.memory_bytes_per_s
        passes = sum(node.op not in ("literal", "product") for node in problem.nodes) - 1
        launch_s = GPU_LAUNCH_S if self.on_gpu else PYTHON_CALL_S
        memory_s = _bytes(problem) / target.memory_bytes_per_s
        # Counting the import keeps tuning from loading PyTorch into a process that has no other use for it.
        import_s = 0 if "torch" in sys.modules else TORCH_IMPORT_S
        yield Candidate(import_s + launch_s + max(product_s, memory_s) + passes * (PYTHON_CALL_S + pass_s))

    def bind(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> Kernel:
        _require(self, "torch")
        from . import _torch_kernel

        return _torch_kernel.bind(problem, self.on_gpu)


class Triton(Solver):
    """The kernel of _triton_kernel.py, with a generated epilogue."""

    name = "cuda.triton"
    knobs = ("tile_m", "tile_n", "tile_k", "stages", "warps")
    compile_seconds = 12  # importing it, and its first few kernels

    # tile_m, the width that the products share, stages, warps, and the tile's speed against the best's
    TILES = (
        (128, 256, 3, 8, 1.0),
        (128, 128, 3, 4, 0.95),
        (64, 128, 4, 4, 0.75),
        (64, 64, 4, 4, 0.5),
        (16, 64, 4, 4, 0.15),
    )
    STEP_BYTES = 128  # of each row of a, for each step of the sum
    MOST = 2**30

    def propose(self, problem: Problem, target: Target) -> Iterator[Candidate]:
        self._check(problem, target)
        type = _operand_type(problem)
        on_tensor_cores = type != "f32" or problem.math != "exact"
        *batch, rows, columns = problem.shape
        memory_s = _bytes(problem) / target.memory_bytes_per_s
        for tile_m, width, stages, warps, speed in self.TILES:
            shared_bytes = stages * (tile_m + width) * self.STEP_BYTES
            if shared_bytes > target.l1_bytes or (not on_tensor_cores and tile_m > 64):
                continue
            tile_n, tile_k = width // len(problem.products), self.STEP_BYTES // BYTES[type]
            tiles = math.prod(batch) * math.ceil(rows / tile_m) * math.ceil(columns / tile_n)
            tile_s = 2 * tile_m * width * problem.depth / (speed * _core_flops(problem, target, on_gpu=True))
            seconds = GPU_LAUNCH_S + max(math.ceil(tiles / target.cores) * tile_s, memory_s)
            yield Candidate(
                seconds, dict(zip(self.knobs, (tile_m, tile_n, tile_k, stages, warps), strict=True))
            )

    def _check(self, problem: Problem, target: Target) -> None:
        if not problem.products:
            raise Objection("there is no product")
        if target.architecture < 80:
            raise Objection(f"Triton needs sm_80 or later, and this is sm_{target.architecture}")
        operands = {problem.tensors[operand].type for product in problem.products for operand in product}
        if not operands <= {"f16", "bf16", "f32", "i8"}:
            raise Objection(
                f"takes f16, bf16, f32 and i8, and these operands are {' and '.join(sorted(operands))}"
            )
        *batch, rows, columns = problem.shape
        if len(batch) > 2:
            raise Objection(f"takes two batch axes, and these strides need {len(batch)}")
        most_tiles = math.prod(batch) * math.ceil(rows / 16) * math.ceil(columns / 32)
        if max(rows, columns, problem.depth, most_tiles) > self.MOST:
            raise Objection("takes up to 2^30 rows, columns, terms and tiles")
        _refuse_double_rounding(problem)
        _triton_source.check(problem)

    def source(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> str:
        return _triton_source.whole_source(problem)

    def compile(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> str:
        _require(self, "triton")
        from . import _triton_launch

        return _triton_launch.report(problem, knobs, target)

    def bind(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> Kernel:
        _require(self, "triton", "torch")  # Triton asks PyTorch which GPU is current
        from . import _triton_launch

        return _triton_launch.bind(problem, knobs, target)


BUILT_IN = (Python("cpu"), Python("cuda"), Torch("cpu"), Torch("cuda"), Triton())
