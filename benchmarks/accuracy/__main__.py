"""Rewrite docs/accuracy.md: python -m benchmarks.accuracy"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.accuracy import micro, packed
from wavetank.target import MAIN_TARGETS, target_named
from wavetank.target.timing_values import has_published_times, sourced_parameters

_KIB, _MIB = 1 << 10, 1 << 20
_DEVICES = {"gfx90a": "MI210", "gfx942": "MI300X", "gfx950": "MI350", "gfx1151": "8060S", "gfx1100": "W7900"}
_BOUND = 1.35
_SHORT = 8  # rounds, for trying other parameters

# What is measured, on which device, the published figure, how to model it, and whether it set a parameter.
_FIGURES = (
    ("stream read, GB/s", "gfx90a", 1370, lambda t: micro.stream(t, "read"), True),
    ("stream read, GB/s", "gfx942", 4199, lambda t: micro.stream(t, "read"), True),
    ("L1 latency, cycles", "gfx90a", 128, lambda t: micro.latency(t, 8 * _KIB), True),
    ("L1 latency, cycles", "gfx942", 119, lambda t: micro.latency(t, 8 * _KIB), True),
    ("L2 latency, cycles", "gfx90a", 250, lambda t: micro.latency(t, _MIB), True),
    ("L2 latency, cycles", "gfx942", 213, lambda t: micro.latency(t, _MIB), True),
    ("Infinity Cache latency, cycles", "gfx942", 456, lambda t: micro.latency(t, 16 * _MIB), True),
    ("DRAM latency, cycles", "gfx90a", 585, lambda t: micro.latency(t, 16 * _MIB), True),
    ("DRAM latency, cycles", "gfx942", 885, lambda t: micro.latency(t, _MIB, is_warm=False), True),
    ("Infinity Cache, GB/s", "gfx942", 6600, lambda t: micro.cache_bandwidth(t, 64 * _KIB, is_shared=False), True),
    ("matrix f16 peak, TFLOP/s", "gfx942", 1307, lambda t: micro.arithmetic(t, "matrix_f16", 8192), True),
    ("matrix i8 peak, TOP/s", "gfx942", 2615, lambda t: micro.arithmetic(t, "matrix_i8", 16_384), True),
    ("matrix f64 peak, TFLOP/s", "gfx942", 163, lambda t: micro.arithmetic(t, "matrix_f64", 2048), True),
    ("stream write, GB/s", "gfx90a", 1511, lambda t: micro.stream(t, "write"), False),
    ("stream write, GB/s", "gfx942", 4801, lambda t: micro.stream(t, "write"), False),
    ("stream triad, GB/s", "gfx90a", 1225, lambda t: micro.stream(t, "triad"), False),
    ("stream triad, GB/s", "gfx942", 3866, lambda t: micro.stream(t, "triad"), False),
    ("DRAM latency past 1.2 GB, cycles", "gfx90a", 690, lambda t: micro.latency(t, 1280 * _MIB, is_warm=False), False),
    ("L1, GB/s", "gfx90a", 9227, lambda t: micro.cache_bandwidth(t, 8 * _KIB), False),
    ("L1, GB/s", "gfx942", 38_000, lambda t: micro.cache_bandwidth(t, 8 * _KIB), False),
    ("L2, GB/s", "gfx90a", 5018, lambda t: micro.cache_bandwidth(t, 2 * _MIB), False),
    ("L2, GB/s", "gfx942", 27_000, lambda t: micro.cache_bandwidth(t, 2 * _MIB), False),
    ("LDS, GB/s", "gfx90a", 17_718, micro.lds_bandwidth, False),
    ("vector f32, TFLOP/s", "gfx90a", 20.9, lambda t: micro.arithmetic(t, "vector_f32", 128), False),
    ("vector f64, TFLOP/s", "gfx90a", 20.3, lambda t: micro.arithmetic(t, "vector_f64", 128), False),
    ("matrix f16, TFLOP/s", "gfx90a", 165, lambda t: micro.arithmetic(t, "matrix_f16", 8192), False),
    ("matrix bf16, TFLOP/s", "gfx90a", 170, lambda t: micro.arithmetic(t, "matrix_bf16", 8192), False),
    ("matrix f32, TFLOP/s", "gfx90a", 41.4, lambda t: micro.arithmetic(t, "matrix_f32", 2048), False),
    ("matrix f64, TFLOP/s", "gfx90a", 41.5, lambda t: micro.arithmetic(t, "matrix_f64", 2048), False),
    ("matrix i8, TOP/s", "gfx90a", 166, lambda t: micro.arithmetic(t, "matrix_i8", 8192), False),
)
_OTHER_PARAMETERS = (
    {},
    {"infinity_gb_per_second": 512},
    {"infinity_gb_per_second": 2048},
    {"l2_bytes_per_cycle": 512},
    {"pipe_queue": 1},
    {"l1_ways": 4},
    {"returns_in_order": False},
    {"l2_kib": 6144},
)


def _table(heading: Sequence[str], rows: Iterator[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (heading, ["---"] * len(heading), *rows))


def _ratio(modelled: float, published: float) -> str:
    ratio = modelled / published
    return f"{ratio:.2f}" if 1 / _BOUND <= ratio <= _BOUND else f"**{ratio:.2f}, a miss**"


def _packed_tables() -> dict[str, str]:
    times, rows = {}, []
    for (target, order), published in packed.PUBLISHED.items():
        for variant, measured in zip(packed.VARIANTS, published, strict=True):
            profile = packed.profile(target, order, variant)
            times[target, order, variant] = modelled = 1e6 * profile.seconds, measured
            top = profile.diagnoses[0] if profile.diagnoses else None
            cause = f"{top.kind}, {top.seconds / profile.seconds:.0%}" if top else "none"
            code = f"{profile.exact.code.instructions} / {profile.exact.resources.vgprs} / {profile.exact.code.waits}"
            rows.append(
                (target, order, variant, code, f"{measured:,.0f}", f"{modelled[0]:,.0f}", _ratio(*modelled), cause)
            )
    gaps = (
        (
            target,
            variant,
            *(
                f"{a / b:.2f}"
                for a, b in zip(times[target, "LLVM", variant], times[target, "ACO", variant], strict=True)
            ),
        )
        for target in ("gfx1151", "gfx1100")
        for variant in packed.VARIANTS
    )
    heading = ("Target", "Order", "Variant", "Instructions / VGPRs / waits", "Published µs", "Modelled µs", "Ratio")
    return {
        "packed": _table((*heading, "Top diagnosis, share at stake"), iter(rows)),
        "gaps": _table(("Target", "Variant", "Modelled gap", "Published gap"), gaps),
    }


def _longer() -> Iterator[Sequence[object]]:
    for size, published in packed.PUBLISHED_LONGER.items():
        flags = ("-mwavefrontsize64",) * (size == 64)
        modelled = 1e6 * packed.profile("gfx1151", "LLVM", "q8", rounds=128, block=256, flags=flags).seconds
        yield size, f"{published:,}", f"{modelled:,.0f}", _ratio(modelled, published)


def _sensitivity() -> Iterator[Sequence[object]]:
    for overrides in _OTHER_PARAMETERS:
        llvm, aco = (
            packed.profile("gfx1151", order, "q8", rounds=_SHORT, **overrides).seconds for order in ("LLVM", "ACO")
        )
        change = ", ".join(f"`{name} = {str(value).lower()}`" for name, value in overrides.items()) or "none"
        yield change, *(f"{1e6 * each * packed.ROUNDS / _SHORT:,.0f}" for each in (llvm, aco)), f"{llvm / aco:.2f}"


def _counters() -> Iterator[Sequence[object]]:
    for target, published in micro.PUBLISHED_COPY.items():
        for name, count in published.items():
            yield _DEVICES[target], name, f"{count:,}", f"{micro.copy_counters(target)[name]:,}"


def _figures(*, that_set_parameters: bool) -> str:
    results = (
        (name, target, published, model(target))
        for name, target, published, model, sets in _FIGURES
        if sets == that_set_parameters
    )
    rows = (
        (name, _DEVICES[target], f"{published:,}", f"{value:,.{int(value < 100)}f}", _ratio(value, published))
        for name, target, published, value in results
    )
    return _table(("Figure", "Device", "Published", "Modelled", "Ratio"), rows)


def _bases() -> Iterator[Sequence[object]]:
    for target in map(target_named, MAIN_TARGETS):
        bases = Counter(each.basis for each in sourced_parameters(target).values())
        yield (
            target,
            bases["published"],
            bases["measured"],
            bases["assumed"],
            "yes" if has_published_times(target) else "**no**",
        )


def main() -> None:
    tables = {
        "bases": _table(("Target", "Published", "Measured", "Assumed", "Compared with hardware"), _bases()),
        "counters": _table(("Device", "Counter", "Published", "wavetank"), _counters()),
        "set": _figures(that_set_parameters=True),
        "others": _figures(that_set_parameters=False),
        **_packed_tables(),
        "longer": _table(("Wave size", "Published µs", "Modelled µs", "Ratio"), _longer()),
        "sensitivity": _table(("Change", "LLVM's order, µs", "ACO's order, µs", "Gap"), _sensitivity()),
    }
    page = Path(__file__).parents[2] / "docs" / "accuracy.md"
    page.write_text(Path(__file__).with_name("page.txt").read_text("utf-8").format(**tables), "utf-8")
    print(f"wrote {page}")


main()
