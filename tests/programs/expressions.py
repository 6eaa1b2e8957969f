"""Random C expressions with no side effects, built from the helpers of prelude.h."""

from dataclasses import dataclass, field

INTEGERS = ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64")
FLOATS = ("f16", "f32", "f64")
SCALARS = INTEGERS + FLOATS + ("u32", "i32", "f32")  # the commonest types count twice
VECTORS = ("u8x4", "u16x2", "u16x4", "i16x2", "i16x4", "u32x3", "u32x16", "u64x2")
VECTORS += ("f16x2", "f16x4", "f32x2", "f32x8", "f64x2")

# Helpers by their parameters: T is the result's type, and n a count.
_INTEGER_HELPERS = {
    "T": "not neg abs popcount clz ctz reverse swap_bytes",
    "TT": "add add add sub sub mul mul and or xor xor min max",
    "Tn": "shl shl shr shr rotate",
    "TTT": "mad mad blend median",
}
_RARE_INTEGER_HELPERS = {"TT": "div rem add_sat sub_sat mul_high add_overflows sub_overflows mul_overflows"}
_FLOAT_HELPERS = {"T": "neg abs", "TT": "add add sub mul mul", "TTT": "fma"}
_RARE_FLOAT_HELPERS = {
    "T": "root root floor ceil trunc rint round saturate",
    "TT": "div div div min max minimum maximum copysign",
    "Tn": "scale",
    "TTT": "median",
}
_FLOAT_CONSTANTS = (0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189535, 3.0, 255.0, 0.1)
_RELATIONS = ("==", "!=", *2 * ("<", "<=", ">", ">="))


def width(kind):
    return int(kind[1:])


def shape(vector):
    element, _, count = vector.partition("x")
    return element, int(count)


@dataclass(frozen=True)
class Variable:
    """A scalar or a vector; or, with a length, an array of them. A uniform one is the same in a whole workgroup."""

    name: str
    kind: str
    length: int = 0
    uniform: bool = False
    writable: bool = True


@dataclass
class Expressions:
    """Makes expressions over some variables."""

    random: object
    variables: list = field(default_factory=list)

    def uniform(self):
        """The same, but over the uniform variables alone, so that the compiler picks scalar instructions."""
        return Expressions(self.random, [each for each in self.variables if each.uniform])

    def of(self, kind, depth):
        return self._vector(kind, depth) if kind in VECTORS else self._scalar(kind, depth)

    def index(self, length):
        if self.random.random() < 0.3:
            return str(self.random.randrange(length))
        source = self.uniform() if self.random.random() < 0.4 else self
        return f"{source.of('u32', 0)} % {length}"

    def place(self, variable, *, whole=False):
        """A scalar inside the variable, or else a whole vector; and its type."""
        text = variable.name + (f"[{self._plain().index(variable.length)}]" if variable.length else "")
        if variable.kind in VECTORS and not whole:
            element, count = shape(variable.kind)
            return f"{text}[{self._plain().index(count)}]", element
        return text, variable.kind

    def condition(self, depth):
        random, kind = self.random, self.random.choice(SCALARS)
        roll = random.random()
        if roll < 0.2 and depth:
            return f"({self.condition(depth - 1)} {random.choice(('&&', '||', '&', '^'))} {self.condition(depth - 1)})"
        if roll < 0.3 and depth:
            return f"(!{self.condition(depth - 1)})"
        if roll < 0.45 and kind in FLOATS:
            return (
                f"(!!__builtin_isfpclass({self.of(kind, depth)}, {random.randrange(256) << 2 | random.choice((0, 3))}))"
            )
        if roll < 0.5 and kind in INTEGERS:
            return f"({self.of(kind, depth)} >> {random.randrange(width(kind))} & 1)"
        return f"({self.of(kind, depth)} {random.choice(_RELATIONS)} {self.of(kind, max(depth - 1, 0))})"

    def constant(self, kind):
        random = self.random
        if kind in FLOATS:
            number = random.choice(_FLOAT_CONSTANTS) if random.random() < 0.6 else random.uniform(-50, 50)
            return f"({kind}){number.hex()}"
        bits = width(kind)
        run_of_ones = ((1 << random.randint(1, bits)) - 1) << random.choice((0, 0, 8, random.randrange(bits)))
        choices = (random.randint(-17, 65), random.getrandbits(bits), 1 << random.randrange(bits), run_of_ones)
        return f"({kind}){random.choice(choices) % 2**bits:#x}ull"

    def _plain(self):
        return Expressions(self.random, [v for v in self.variables if not v.length and v.kind not in VECTORS])

    def _leaf(self, kind):
        random = self.random
        if not self.variables or random.random() < 0.12:
            return self.constant(kind)
        alike = [each for each in self.variables if each.kind.partition("x")[0] == kind]
        candidates = alike if alike and random.random() < 0.7 else self.variables
        (variable,) = random.choices(candidates, [1 if each.uniform else 3 for each in candidates])
        return self._convert(*self.place(variable), kind)

    def _convert(self, text, source, kind):
        if source == kind:
            return text
        as_bits = self.random.random() < 0.25
        if source in FLOATS and kind in INTEGERS:
            return f"({kind})bits_{source}({text})" if as_bits else f"{kind}_from_{source}({text})"
        if source in INTEGERS and kind in FLOATS and as_bits:
            return f"{kind}_from_bits({text})"
        return f"({kind}){text}"

    def _scalar(self, kind, depth):
        random = self.random
        roll = random.random()
        if depth == 0 or roll < 0.08:
            return self._leaf(kind)
        if roll < 0.22:
            source = random.choice(SCALARS)
            return self._convert(self.of(source, depth - 1), source, kind)
        if roll < 0.3:
            return f"({kind})({self.condition(depth - 1)} ? {self.of(kind, depth - 1)} : {self.of(kind, depth - 1)})"
        if roll < 0.33:
            return f"({kind}){self.condition(depth - 1)}"
        if roll < 0.42 and kind in INTEGERS:
            return self._field(kind, depth - 1)
        if kind in FLOATS:
            return self._call(_RARE_FLOAT_HELPERS if roll < 0.6 else _FLOAT_HELPERS, kind, depth - 1)
        return self._call(_RARE_INTEGER_HELPERS if roll < 0.54 else _INTEGER_HELPERS, kind, depth - 1)

    def _field(self, kind, depth):
        """Narrow fields invite bit-field, byte-select and 24-bit instructions."""
        bits = width(kind)
        below, above = (self.random.choice((8, 16, 24, self.random.randrange(bits))) % bits for _ in range(2))
        return f"shr_{kind}(shl_{kind}({self.of(kind, depth)}, {above}), {max(below, above)})"

    def _call(self, helpers, kind, depth):
        random = self.random
        parameters, name = random.choice([(key, name) for key, names in helpers.items() for name in names.split()])
        arguments = [self.of(kind if each == "T" else "u32", depth) for each in parameters]
        if len(arguments) > 1 and random.random() < 0.25:
            arguments[-1] = self.constant(kind if parameters[-1] == "T" else "u32")
        return f"{name}_{kind}({', '.join(arguments)})"

    def _vector(self, kind, depth):
        random = self.random
        element, count = shape(kind)
        alike = [each for each in self.variables if each.kind == kind]
        if depth == 0:
            if alike and random.random() < 0.8:
                return self.place(random.choice(alike), whole=True)[0]
            if random.random() < 0.3:
                return f"({kind})({self.of(element, 0)})"
            return f"({kind}){{{', '.join(self.of(element, 0) for _ in range(count))}}}"

        forms = ["__builtin_shufflevector({0}, {1}, {order})"]
        if element in FLOATS:
            forms += ["({0} + {1})", "({0} - {1})", "({0} * {1})", "(-{0})", "__builtin_elementwise_abs({0})"]
            forms += ["__builtin_elementwise_fma({0}, {1}, {2})", "__builtin_elementwise_maximum({0}, {1})"]
        else:
            forms += [f"__builtin_elementwise_{name}({{0}}, {{1}})" for name in ("min", "max", "add_sat", "sub_sat")]
            forms += ["({0} ^ {1})", "({0} >> ({1} & {mask}))"]
        if element.startswith("u"):
            forms += ["({0} + {1})", "({0} - {1})", "({0} * {1} + {2})", "({0} << ({1} & {mask}))"]
        order = ", ".join(str(random.randrange(2 * count)) for _ in range(count))
        arguments = [self.of(kind, depth - 1) for _ in range(3)]
        return random.choice(forms).format(*arguments, order=order, mask=f"({element}){width(element) - 1}")
