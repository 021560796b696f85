"""Any convolution as a layer of our stack."""

from typing import Any

from torch import Tensor, nn

from holder.nn.adapters.calling import (
    SAMPLE_NODES,
    describe_output,
    forward_parameters,
    named_extras,
    named_inputs,
    sample_inputs,
    trial_run,
)
from holder.nn.blocks.layer import BaselineConv
from holder.support.errors import HolderError


class UserConv(BaselineConv):
    """`module`, which takes `module_channels` columns; a linear map comes first if the layer's input has another width.

    It is called once on a small graph, which shows the width of its output. One of PyG's gets edge features only if it
    was `built_for_edges` or cannot do without them. `extras` are the data's other attributes on that graph.
    """

    def __init__(
        self,
        module: nn.Module,
        name: str,
        in_channels: int,
        module_channels: int,
        edge_dim: int | None,
        *,
        built_for_edges: bool,
        extras: dict[str, Tensor],
    ) -> None:
        super().__init__(0)
        self.projection = nn.Identity() if in_channels == module_channels else nn.Linear(in_channels, module_channels)
        self.module = module
        self.inputs = [argument for argument in named_inputs(module, name, extras) if argument != "batch_size"]
        self.extras = [argument for argument in self.inputs if argument in extras]
        is_pygs = type(module).__module__.startswith("torch_geometric.")
        if is_pygs and not (built_for_edges or forward_parameters(module).get("edge_attr")):
            self.inputs = [argument for argument in self.inputs if argument != "edge_attr"]
        self.reads_batch = "batch" in self.inputs
        self.ignores_edge_attr = "edge_attr" not in self.inputs

        sample = sample_inputs(in_channels, edge_dim)
        with trial_run(self):
            output: Any = self(sample["x"], sample["edge_index"], sample["edge_attr"], sample["batch"], **extras)[0]
        if not (isinstance(output, Tensor) and output.dim() == 2 and len(output) == SAMPLE_NODES):
            raise HolderError(
                f"{name} returned {describe_output(output)} for {SAMPLE_NODES} nodes. A convolution must return one "
                "tensor [nodes, channels]. If this is a whole model, use model=… in place of model.layer=…."
            )
        self.out_channels = output.size(1)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        **extras: Tensor,
    ) -> tuple[Tensor, Tensor | None]:
        inputs = {"x": self.projection(x), "edge_index": edge_index, "edge_attr": edge_attr, "batch": batch}
        inputs |= named_extras(extras, self.extras)
        return self.module(**{argument: inputs[argument] for argument in self.inputs}), None
