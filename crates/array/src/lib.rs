//! NumPy's operations, built on the graph.
