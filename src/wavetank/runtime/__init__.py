"""The one launch path, which the public interface and every front end share.

A launch is a `KernelCall` (`launch`) and its `LaunchOptions` (`options`), handed to `Device.launch` (`device`), which
gives a `Run` (`run`). `module` finds kernels in code objects. A device packs a call from Python values with
`signature`, `values`, `kernargs` and `grid`; `dump` saves and restores one; `memory` is the engine's, for front ends.
`plugin_adapter` turns the engine's events into those of `plugins`. `exec_reports`, `pytest_reports` and `artifacts`
take results to their readers. `options`, `run`, `module`, `plugins` and the reports import no engine, which is slow.
"""
