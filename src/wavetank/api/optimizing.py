"""Running passes over assembly text."""

from collections.abc import Sequence


def optimize(assembly: str, target: str, passes: Sequence[str], waves: int | None = None) -> str:
    """Run passes, in order, over assembly. `waves` is the number in a workgroup."""
    from wavetank.api.static import collector_paused
    from wavetank.asm.passes import find_pass
    from wavetank.asm.text.listing import Setting
    from wavetank.asm.text.program import read_program
    from wavetank.asm.text.source import pieces, plain_newlines
    from wavetank.target import target_named

    chosen = [find_pass(name) for name in passes]
    is_wave64 = ".amdhsa_wavefront_size32 0" in assembly
    setting = Setting(target, 64 if is_wave64 else target_named(target).wave_sizes[0])
    with collector_paused():
        program = read_program(list(pieces(plain_newlines(assembly))), setting, waves)
        for each, options in chosen:
            each.run(program, **options)
        return program.text()
