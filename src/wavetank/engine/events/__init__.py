"""The event stream. `format` defines events and observers. `probes` lowers an instruction to native code that reports
what it does through `append`, into a worker's log, which `queue` hands to the observers in batches.
"""
