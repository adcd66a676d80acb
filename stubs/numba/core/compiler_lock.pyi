from threading import RLock

global_compiler_lock: RLock
