"""Where simkit changes other people's code, or relies on its private parts.

Each patch says why no public interface will do, and has a test in tests/engine/patches that fails
when the library changes under it. Two more lie outside this folder: `tracking.hooks` gives
``os.environ`` another class, and `_spec.allocator` tunes glibc for the engine and the built-ins.
"""
