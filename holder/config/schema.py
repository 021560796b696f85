"""Every setting of an experiment.

Records store only the settings that differ from the defaults below. So a default never changes (the files in configs/
change instead), and a new key's default is the behaviour from before it existed.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

from holder.config.overrides import flatten
from holder.config.user_classes import is_import_path


@dataclass
class DatasetConfig:
    """The graphs. Each source reads only its own keys; the others stay null."""

    source: str = "eps_trees"  # a name in registry.SOURCES, or the import path of your class or factory
    name: str | None = None  # tu: MUTAG, …; peptides: func or struct; ogb: ogbg-molhiv, …; file: ESOL, BBBP or Tox21
    standardise: bool = False  # train on regression targets of mean 0 and variance 1; scores keep their units
    scale_features: bool = False  # standardise real node and edge features on the training part
    mask_unseen: bool = False  # held-out scores read no weight of a category that training lacks; predict never does
    attributes: bool | None = None  # tu, file: read real attributes too; null does so only where there are no labels
    height: int | None = None  # eps_trees
    pairs: int | None = None  # eps_trees, equal_moments
    size: int | None = None  # equal_moments: elements in a multiset, a power of 2
    outliers: bool | None = None  # equal_moments: append ±2
    path: str | None = None  # file
    targets: list[str] | None = None  # file: the columns to predict
    smiles_column: str | None = None  # file: found by itself if there is only one
    task: str | None = None  # own data: binary, multilabel, multiclass, regression or an import path; null infers it
    decimal: str | None = None  # file: point or comma, where the numbers do not tell
    split: str | None = None  # file: random, stratified, scaffold, column or file; kfold stands for protocol=nested
    split_column: str | None = None  # file: a column that holds train, val and test
    test_path: str | None = None  # file: a second file, which is the test set
    repeats: str | None = None  # own data: group keeps them on one side, keep does not; null groups equal SMILES only
    max_unreadable: float | None = None  # file: the largest share of rows that may fail to parse
    chirality: str | None = None  # file: cip (R and S) or ogb; null is cip for dataset.path, ogb for a named table
    mixed_values: str | None = None  # file: drop or keep bounds and values in other units; null stops at them
    missing: list[Any] | None = None  # own data: cells that mean no label; null is NA and its like, and stops at -999
    node_features: list[str] | None = None  # own PyG graphs: the attributes that are read; null is [x]
    edge_features: list[str] | None = None  # own PyG graphs: null is [edge_attr]
    radius: float | None = None  # own PyG graphs, SDF: in place of their edges, join nodes whose `pos` are this near
    neighbours: int | None = None  # likewise, each node hears so many nearest nodes; with `radius`, within that
    options: dict[str, Any] = field(default_factory=dict)  # arguments of your class or factory
    first_reader: bool = False  # file: read it as the first release did; set for the studies that it began
    family: str | None = None  # alignment: erdos_renyi or regular
    nodes: int | None = None  # alignment
    density: float | None = None  # alignment
    noise: float | None = None  # alignment: the share of edges that the second graph loses
    train_pairs: int | None = None  # alignment
    val_pairs: int | None = None  # alignment
    test_pairs: int | None = None  # alignment

    @property
    def is_own(self) -> bool:
        """Whether these are a user's own data, whose task is inferred and whose split can be chosen."""
        return self.source in ("file", "memory") or is_import_path(self.source)

    @property
    def is_pyg(self) -> bool:
        """Whether these are a user's PyG graphs from a class or a file, which may have masks."""
        return is_import_path(self.source) or str(self.path).lower().removesuffix(".gz").endswith((".pt", ".pth"))


@dataclass
class EncodingConfig:
    """A positional encoding, which takes `width` of the model's input channels."""

    kind: str | None = None  # rwse or lappe
    size: int = 20  # steps of the random walk, or eigenvectors
    width: int = 16


@dataclass
class ModelConfig:
    """Encoder, layers (convolution, norm, activation, dropout, residual), readout and head."""

    name: str = "mpnn"  # a label
    layer: str = "mpnn"  # a name in registry.LAYERS (mpnn takes any aggregation), or a convolution's import path
    network: str | None = None  # the import path of a whole model, which replaces encoder, layers, readout and head
    options: dict[str, Any] = field(default_factory=dict)  # arguments of a layer or model that is named by its path
    width: int = 64  # the channels of a layer
    depth: int = 3  # the number of layers
    budget: int | None = None  # replaces `width` by the largest within this many parameters
    embed: bool = False  # map float features to `width` first; categorical ones always are
    edge_features: str | None = None  # direct (as they are, or one-hot), shared (one embedding) or per_layer
    init: str = "paper"  # paper, tu, lrgb, esan or scaled: how aggregations and combines start
    embedding_init: str = "xavier"  # xavier or normal: how the embeddings of categories start
    norm: str | None = None  # batch or layer; for fgnn, graph or (in alignment) centred
    activation: str | None = None  # relu, gelu, elu, silu, leaky_relu, tanh or sigmoid
    dropout: float = 0.0  # after each layer
    residual: bool = False  # from the second layer on
    residual_first: bool = False  # in the first layer too
    feed_forward: bool = False  # end each layer with a feed-forward block
    plain_last: bool = False  # no norm, activation or dropout in the last layer, as in PyG's stock models
    jumping_knowledge: str | None = None  # sum, cat or cat_project
    jumping_input: bool = False  # the input counts as a layer's output
    virtual_node: bool = False  # a state for each graph, which every layer reads and updates
    readout: str | None = None  # any aggregation's name or import path; null is the model's own
    readout_init: str | None = None  # as `init`, or sum for a sort readout that starts as a sum
    max_degree: int | None = None  # room in a sort layer; null takes the data's largest
    max_nodes: int | None = None  # room in a sort readout; null takes the data's largest
    head_layers: int = 1
    head_ratio: int = 1  # the head's inner width over its input's
    head_activation: str = "relu"
    head_dropout: bool = False  # `dropout` acts in the head too
    head_norm: bool = False  # batch norm between the readout and the head
    sum_norm: bool = False  # that norm wherever the readout is a plain sum, which trains slowly without it
    heads: int | None = None  # gat, gps
    train_eps: bool | None = None  # gin, gine
    mlp_norm: str | None = None  # gin, gine, mlp: inside the layer's MLP
    mlp_activation: str | None = None  # gin, gine, mlp
    mlp_dropout: bool | None = None  # gin, gine, mlp: `dropout` acts inside the MLP too


@dataclass
class AggregationConfig:
    """The aggregation of `model.layer=mpnn`. A null option has the default of its class."""

    name: str | None = None  # a choice of the group `aggregation`, or an import path
    bias: bool | None = None  # sort, adaptive_relu
    collapse: str | None = None  # sort: matrix or vector
    project_blank: bool | None = None  # sort: the blank is projected like an element
    add_sum: bool | None = None  # adaptive_relu: Σp is a fifth entry
    clamp: bool | None = None  # adaptive_relu: keep t in [0, 1]
    reduce: str | None = None  # adaptive_relu: mean or sum of the ReLUs
    mix: str | None = None  # adaptive_relu: matrix or vector
    mix_bias: bool | None = None  # adaptive_relu: with `bias`, one in the mixing too
    t_init: str | None = None  # adaptive_relu: uniform or linspace
    bias_range: float | None = None  # relu_sum, smooth_sum
    activation: str | None = None  # smooth_sum: sigmoid, tanh or silu
    options: dict[str, Any] = field(default_factory=dict)  # arguments of a class that is named by its import path


@dataclass
class EsanConfig:
    """Run the model on a bag of subgraphs of each graph."""

    policy: str | None = None  # edge_deleted, node_deleted, ego or ego_plus; null is no ESAN
    architecture: str = "ds"  # ds or dss
    hops: int = 3  # the radius of the ego nets
    set_layers: int | None = None  # before and after the mean over the bag; null is 1 for ds and 0 for dss


@dataclass
class OptimizerConfig:
    name: str = "adamw"  # a class of torch.optim, in any case, or an import path
    lr: float = 0.001
    weight_decay: float = 0.0
    options: dict[str, Any] = field(default_factory=dict)  # its other arguments


@dataclass
class LossConfig:
    name: str | None = None  # a loss class of torch.nn, or an import path; null is the task's own
    options: dict[str, Any] = field(default_factory=dict)  # its arguments


@dataclass
class ScheduleConfig:
    """The learning rate, which changes between epochs."""

    name: str = "constant"  # constant, cosine, step or plateau
    warmup: int = 5  # cosine: epochs
    from_zero: bool = True  # whether a warm-up's first epoch has a millionth of the rate, as in the paper
    factor: float = 0.5  # step, plateau
    every: int = 20  # step: epochs between cuts
    until: int = 220  # step: the last cut
    patience: int = 20  # plateau: epochs without a better validation loss
    stop_below: float = 0.0  # plateau: training ends under this rate
    graph_budget: int | None = None  # lowers trainer.max_epochs to this over the dataset's size, but not below 15


@dataclass
class ProtocolConfig:
    """How the data are split, and how the score is chosen."""

    name: str = "holdout"  # holdout, xu or nested
    fractions: list[float] = field(default_factory=lambda: [0.8, 0.1, 0.1])  # holdout, where the data have no split
    folds: int = 10  # xu, nested
    inner_fraction: float = 0.1  # nested: the validation share inside each fold
    split_seed: int | None = None  # null follows `seed`
    select: str = "best"  # holdout, nested: the epoch that is scored: best, last_best or last
    patience: int | None = None  # holdout, nested: stop after this many epochs without a better validation score
    exclude_seen: bool = False  # score no graph that the model of `init_from` trained on; `init_from` turns it on
    search: str | None = None  # a sweep file, whose points are tried inside the run and chosen on validation
    trials: int | None = None  # how many of its points; null is its run_cap
    candidates: list[Any] = field(default_factory=list)  # those points; filled in from `search`


@dataclass
class TrainerConfig:
    """Arguments of Lightning's Trainer, under its names."""

    max_epochs: int = 100
    max_time: Any = None  # DD:HH:MM:SS; a fit ends with the epoch in which it has trained for this long
    fast_dev_run: Any = False  # true or a count: train on so many batches, in a folder that is not kept
    accelerator: str = "auto"  # auto, cpu, gpu, cuda or mps
    devices: Any = 1  # on each node: a count, or a list of GPU numbers; more than one in all runs DDP
    num_nodes: int = 1
    strategy: str = "auto"  # auto or ddp
    precision: str = "32-true"  # 32-true, bf16-mixed or 16-mixed
    matmul_precision: str = "highest"  # highest, or high: float32 products in TF32 while training
    gradient_clip_val: float | None = None  # the largest gradient norm
    accumulate_grad_batches: int = 1
    limit_train_batches: Any = None  # a count, or a share as a float
    limit_val_batches: Any = None
    limit_test_batches: Any = None
    deterministic: bool = False
    detect_anomaly: bool = False
    profiler: str | None = None
    enable_progress_bar: bool = True

    @property
    def device_count(self) -> int:
        """How many devices each node uses."""
        return len(self.devices) if isinstance(self.devices, list) else self.devices

    @property
    def has_ranks(self) -> bool:
        """Whether a fit runs under DDP."""
        return self.device_count * self.num_nodes > 1 or self.strategy == "ddp"


@dataclass
class LoggerConfig:
    """metrics.csv is always written."""

    name: str = "csv"  # csv, wandb or tensorboard
    project: str | None = None  # wandb: null takes your wandb settings, or else "holder"
    entity: str | None = None
    group: str | None = None
    run_name: str | None = None  # wandb: null takes the name of the run folder
    tags: list[str] = field(default_factory=list)  # wandb
    offline: bool = False


@dataclass
class StabilityConfig:
    every: int = 0  # log the distortion on fixed validation pairs every this many epochs; 0 is never
    pairs: int = 256  # how many pairs


@dataclass
class Config:
    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    encoding: EncodingConfig = field(default_factory=EncodingConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    aggregation: AggregationConfig = field(default_factory=AggregationConfig)
    blank_method: str | None = None  # sort: learnable, iterative or zero
    combine: str | None = None  # mpnn: linear_combination, ltsum, concat or concat_project
    esan: EsanConfig = field(default_factory=EsanConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    protocol: ProtocolConfig = field(default_factory=ProtocolConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    logger: LoggerConfig = field(default_factory=LoggerConfig)
    stability: StabilityConfig = field(default_factory=StabilityConfig)
    callbacks: dict[str, Any] = field(default_factory=dict)  # Lightning callbacks by name, each with a _target_
    metric: str | None = None  # the score, which also chooses epochs and candidates; null is the data's own
    init_from: str | None = None  # a run folder or an export, whose weights training starts from
    batch_size: int = 32  # graphs in a step, over all devices
    shuffle: bool = True
    seed: int = 0
    jobs: int = 1  # folds side by side
    compile: bool = False  # use torch.compile
    share_trees: Any = "auto"  # auto, true or false: compute nodes with equal neighbourhoods once
    replay: Any = "auto"  # auto, true or false: pad batches to a few shapes, and replay the step as a CUDA graph
    run_dir: str | None = None  # null is a folder in outputs/ that is named after the experiment
    recipe: str | None = None  # where the settings come from; set by the recipe's file
    scale: str | None = None  # what a recipe cuts from the published one; set by the recipe's file
    python_path: list[str] = field(default_factory=list)  # where classes that are named by import path are found
    presets: dict[str, Any] = field(default_factory=dict)  # values that a recipe's other keys pick by interpolation


DEFAULTS = dict(flatten(asdict(Config())))  # by dotted key
