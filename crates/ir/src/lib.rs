//! The expression graph.
