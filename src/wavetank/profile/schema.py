"""The fields of a profile: plain data, which saves as JSON. Every figure lies under `exact` or under `modelled`."""

from dataclasses import dataclass

FORMAT = 1


@dataclass(frozen=True)
class Resources:
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    lds_bytes: int
    scratch_bytes: int
    wave_size: int
    waves_per_simd: int
    max_waves_per_simd: int
    limited_by: tuple[str, ...]
    workgroups_per_unit: int


@dataclass(frozen=True)
class CodeSummary:
    """Of the code as it is written, however often it runs."""

    instructions: int
    mix: dict[str, int]
    waits: int
    clauses: tuple[int, ...]  # the lengths of those of vector loads
    load_widths: dict[int, int]  # by bytes a lane
    load_runs: tuple[int, ...]  # the lengths of the runs of consecutive vector loads that share a base


@dataclass(frozen=True)
class Counts:
    """Of one instruction, over the whole launch."""

    hits: int
    lanes: int = 0  # active
    accesses: int = 0  # to vector memory, with a lane active
    width: int = 0  # bytes a lane
    lines: int = 0  # of L1, in global memory
    bytes_used: int = 0
    scratch_lines: int = 0
    new_lines: int = 0  # of 128 bytes, that no earlier instruction had touched
    new_bytes: int = 0
    lds_cycles: int = 0
    lds_conflict_cycles: int = 0


@dataclass(frozen=True)
class Costs:
    stalls: dict[str, int]  # wave cycles lost here, by cause
    caused: int = 0  # wave cycles lost anywhere in waiting for this access
    awaited: int | None = None  # for a wait: the address of an access that held it up
    fetched: int = 0  # bytes, from beyond L1
    l1_refetched: int = 0  # bytes that the same L1 had fetched before
    l2_refetched: int = 0
    dram_refetched: int = 0  # those of them that came from DRAM


@dataclass(frozen=True)
class Row:
    address: int
    text: str
    source: str | None
    unit: str
    direction: str  # "load", "store", "atomic" or ""
    exact: Counts
    modelled: Costs


@dataclass(frozen=True)
class Exact:
    counters: dict[str, int]  # under rocprof's names
    mix: dict[str, int]  # wave instructions, by execution unit
    operations: dict[str, int]  # arithmetic on active lanes, by kind
    active_lanes: float  # their share, in vector instructions
    load_lines: int
    store_lines: int
    line_bytes: int
    footprint_bytes: int  # the distinct dwords used
    store_widths: dict[int, int]  # by bytes a lane
    source_lines: dict[str, int]  # hits
    resources: Resources
    code: CodeSummary


@dataclass(frozen=True)
class Usage:
    """Shares of the time."""

    busiest: float
    mean: float


@dataclass(frozen=True)
class Traffic:
    level: str
    caches: int
    kib: int
    hits: int
    misses: int
    bytes_read: int  # from it; for L1, into it
    bytes_written: int
    bytes_per_second: float  # at most


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    seconds: float  # at stake: an estimate of the most that a cure could save
    message: str
    advice: str
    addresses: tuple[int, ...]  # the costliest first


@dataclass(frozen=True)
class Span:
    """A stall of a wave of the first CU or WGP, in cycles."""

    wave: int  # its slot there
    workgroup: int
    simd: int
    start: int
    cycles: int
    cause: str
    address: int


@dataclass(frozen=True)
class Lifetime:
    workgroup: int
    unit: int  # its CU or WGP
    start: int
    end: int


@dataclass(frozen=True)
class Timeline:
    spans: tuple[Span, ...]
    spans_dropped: int
    workgroups: tuple[Lifetime, ...]
    workgroups_dropped: int


@dataclass(frozen=True)
class Modelled:
    seconds: float
    cycles: int
    bottleneck: str
    wave_cycles: int
    stalls: dict[str, int]  # wave cycles, by cause
    usage: dict[str, Usage]  # by resource
    traffic: tuple[Traffic, ...]
    counters: dict[str, int]  # under rocprof's names
    peak_operations: dict[str, float]  # a second, by kind, with the instructions that the kernel uses
    resident_workgroups: int
    sampled_workgroups: int
    unfilled: float  # the share of the time for which a workgroup slot stands empty
    diagnoses: tuple[Diagnosis, ...]
    timeline: Timeline
    parameters: dict[str, float | bool]
    overridden: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class ProfileData:
    """All that a profile holds, which is what its views read."""

    format: int
    kernel: str
    target: str
    product: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    exact: Exact
    modelled: Modelled
    instructions: tuple[Row, ...]  # those that ran, by address
    notes: tuple[str, ...]
    headers: str | None = None  # these two are known only of code that wavetank compiled
    device_libraries: str | None = None

    @property
    def counters(self) -> dict[str, int]:
        """Exact, under rocprof's names."""
        return self.exact.counters

    @property
    def load_lines(self) -> int:
        """Exact: the distinct L1 lines of each vector load from global memory, summed."""
        return self.exact.load_lines

    @property
    def store_lines(self) -> int:
        """Exact: the same for stores and atomics."""
        return self.exact.store_lines

    @property
    def seconds(self) -> float:
        """Modelled, from the first wave's start, with empty caches."""
        return self.modelled.seconds

    @property
    def bottleneck(self) -> str:
        """Modelled."""
        return self.modelled.bottleneck

    @property
    def diagnoses(self) -> tuple[Diagnosis, ...]:
        """Modelled, and ranked by the time at stake."""
        return self.modelled.diagnoses
