# conda env create -f environment.yml && conda activate holder && python train.py
name: holder
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - make
  - pip
  # On Linux, pip's torch is built for CUDA. Conda's would be the CPU build on a login node, which has no GPU.
  - pip:
      - --constraint constraints.txt
      - --editable .
