"""Runs kernels. `execution` owns a launch: `abi` and `workgroup_layout` set it up in the structures of `state`, and
each host thread runs the native loop of `scheduler`. That returns to Python for a block that `translator` must
translate and `image` link, for `hostcall` and `printf`, and for `faults`. `wave_view` reads a stopped wave.
`warming` says when a block deserves better code, `grouping` which others to fuse it with, and `fused_code` does that.
`saved_code` keeps blocks for later processes. `clock` is the time that kernels read.
`undeclared_registers` resets those that a descriptor leaves out.
`checkpoints` keep waves in step, and `schedule` says which workgroups keep in step too, or shuffles them.
`instrumentation` adds the handlers of `events`, `shadow` and `labels`, which `instrumentation_handlers` builds, to
those of `lowering`.
"""
