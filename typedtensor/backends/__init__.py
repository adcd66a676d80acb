"""Back ends: each turns a plan into machine code for one kind of device, and runs it."""
