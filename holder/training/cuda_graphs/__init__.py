"""The step of fixed shapes: batches are padded to a few shapes, and on a GPU each is replayed as one CUDA graph."""
