# The sparse_recovery node. Arguments of sparse.launch.py override these.
/**:
  ros__parameters:
    matrix: ""          # a .npy or CSV file with A, for requests that bring no matrix
    network: ""         # a trained decoder; by default, the one that suits any matrix
    nonnegative: false
    budget: 0.01        # seconds for each vector
    max_budget: 1.0     # seconds for a whole request
    max_batch: 256
    max_values: 262144  # a 256x1024 matrix
