"""`Tensor`, tracing, trees and the cache of compiled programs."""
