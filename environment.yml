# conda env create -f environment.yml && conda activate holder && python train.py
name: holder
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.11
  - pytorch_geometric>=2.7
  - pytorch-lightning>=2.6
  - hydra-core=1.3
  - submitit>=1.5
  - ogb>=1.3.6
  - rdkit>=2024.9
  - numba>=0.60
  - scipy>=1.13
  - scikit-learn>=1.5
  - pandas>=2.2
  - networkx>=3.2
  - matplotlib-base>=3.8
  - openpyxl>=3.1
  - pyarrow>=16
  - jinja2>=3.1
  - rich>=13
  - typer>=0.18
  - make
  - pip
  - pip:
      - --editable .  # also brings wandb, whose conda build needs an older protobuf than torch's
