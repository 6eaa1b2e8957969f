"""Runs unmodified HIP programs. `supervisor` starts the program with the `shim` library preloaded, which forwards each
call by the `protocol` to a `session`. That decodes it (`entry_point`) for a function in `entries`, which acts on the
process's `runtime`: its `handles`, its own memory (`client_process`, `host_register`), its `heap` and its `streams`.
Each `device` has its own `modules`, and `peers` says what memory it can reach. `transfers`, `kernel_launch` and
`graphs` make the work that streams do, and `dispatch` runs a kernel. Repeated launches come as `posts`, with no reply.
The program finds the GPU in its `environment`, with `topology` and `rocm_tools`; `escapes` says if it went round us.
Under --check, `program_checks` sees all of that work, with its `aliases`, and what the host does meanwhile
(`host_accesses`), and ends with `leaks`.
Beside torch, the runtime is `in_process`, with other `parts`, such as a heap that knows `lent_memory`.
Sources become a program in `build_program`, or under `hipcc`. Both sort a `command_line`, compile `host_objects`, and
link those with the result of `device_link` and the runtime in `openmp`.
"""
