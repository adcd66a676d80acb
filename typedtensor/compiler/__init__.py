"""From a graph to a plan, for any device: simplify, lower, fuse, schedule and place buffers."""
