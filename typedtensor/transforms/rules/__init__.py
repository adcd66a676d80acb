"""What each transform does with each primitive. Importing this package fills the rule tables."""

from typedtensor.transforms.rules import (
    batching as batching,
    calls as calls,
    elementwise as elementwise,
    linear as linear,
    reductions as reductions,
    scan as scan,
    switch as switch,
    while_loop as while_loop,
)
