"""Values that the lanes of a wave leave undefined between them: by a shuffle, or by a store to one address."""

from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.advice import Advice, Language, language_of
from wavetank.checks.dynamic.messages import Wording, Words
from wavetank.engine.events.format import INACTIVE_LANE_SOURCE, LANE_CONFLICT_SOURCE
from wavetank.isa.cache_policy import cache_policy
from wavetank.semantics.wave import Space

LANE_SOURCES = (INACTIVE_LANE_SOURCE, LANE_CONFLICT_SOURCE)

_KEEP_LANES = Advice(
    "set EXEC for every lane that is read, and give the spare ones a neutral value",
    "let every lane that is read reach the shuffle: give the spare ones a neutral value, not a return or an if",
    "run the shuffle in every lane, and give the spare ones a neutral value",
)
_ONE_WRITER = Advice(
    "give each lane an address of its own, leave one lane in EXEC, or use an atomic",
    "give each thread an index of its own, let one thread store, or use an atomic such as atomicAdd or atomicExch",
    "give each element a pointer of its own, mask off the repeats, or use an atomic such as tl.atomic_add",
)


def conflict_spaces(code: CodeObject, kernel: KernelInfo) -> tuple[Space, ...]:
    """Triton lays LDS out itself, so there lanes that share an address hold replicas of one element."""
    return (Space.GLOBAL,) if language_of(code, kernel) is Language.TRITON else (Space.GLOBAL, Space.LDS)


def lane_words(wording: Wording, source: int, origin: int, site: int, use: str) -> Words | None:
    """`origin` is the site of the shuffle or the store, and `site` that of the use."""
    if source == INACTIVE_LANE_SOURCE:
        if wording.language is Language.ASSEMBLY and wording.launch.sites[origin].mnemonic == "v_readlane_b32":
            return None  # it ignores EXEC, and only a compiler leaves an inactive lane's register undefined
        message = f"a value that a shuffle took from an inactive lane {use}"
        return Words("uninitialized", message, wording.advise(_KEEP_LANES), origin)
    return conflict_words(wording, origin, site, use)


def conflict_words(wording: Wording, origin: int, site: int, use: str) -> Words | None:
    is_coherent = cache_policy(wording.launch.sites[site], wording.target).is_coherent
    if origin == site and is_coherent and wording.language is Language.HIP:
        return None  # an atomic or volatile store, which any lane may win as any wave may
    message = "lanes of one store write different values to one address"
    if origin != site:
        message += f" in LDS, and what is left there {use}"
    return Words("lane-conflict", message, wording.advise(_ONE_WRITER), origin)
