"""The graph, and the primitives that it is made of, as data."""
