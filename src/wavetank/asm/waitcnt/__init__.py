"""Memory waits. `counters` says what one instruction starts or waits for, `pending` what may be in flight at a point,
and `completed_by` what each wait finishes.
"""
