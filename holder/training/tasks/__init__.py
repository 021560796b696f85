"""What is predicted: each kind of task is one class, with its loss, its metric and the decoding of outputs."""
