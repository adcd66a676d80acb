"""Primitives that work on each element alone. All their operands have the result's shape."""

from dataclasses import dataclass

from typedtensor.ir.graph import Origin, Primitive, Spec
from typedtensor.shapes.dtypes import COMPLEX_PARTS, Bool, Complex64, Complex128, DType, Float32


class Elementwise(Primitive):
    """The family of these primitives, which share one batching rule and one lowering."""

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return operands[-1]

    def infer(self, *operands: Spec) -> Spec:
        shape = operands[0].shape
        assert all(operand.shape == shape for operand in operands), (self, operands)
        return Spec(shape, self.result_dtype(*[operand.dtype for operand in operands]))


@dataclass(frozen=True, eq=False, repr=False)
class ScalarOp(Elementwise):
    """A function without parameters, whose result has the dtype of its last operand."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Predicate(ScalarOp):
    """A function whose result is `Bool`."""

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return Bool


class RealValued(ScalarOp):
    """A function that takes a complex number to a real one, and keeps any other dtype."""

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return COMPLEX_PARTS.get(operands[0], operands[0])


class ComplexValued(ScalarOp):
    """A function that takes `Float32` or `Float64` numbers to a complex one."""

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return Complex64 if operands[0] is Float32 else Complex128


@dataclass(frozen=True)
class Cast(Elementwise):
    """The nearest value of another dtype, as NumPy's `astype` gives it."""

    dtype: type[DType]

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return self.dtype


@dataclass(frozen=True)
class Bitcast(Elementwise):
    """The same bits, read as another dtype of the same width."""

    dtype: type[DType]

    def result_dtype(self, *operands: type[DType]) -> type[DType]:
        return self.dtype


@dataclass(frozen=True)
class Guard(Elementwise):
    """Of `(valid, x)`: the integer `x`, but the program raises if an element is not valid.

    The offending element replaces `{value}` in the message. The kernel runs on with 0 in its
    place, and raises when it ends.
    """

    exception: type[Exception]
    message: str
    origin: Origin | None = None


# Integers wrap around. Unless a comment says otherwise, each means what it means in NumPy.
ADD = ScalarOp("add")
SUBTRACT = ScalarOp("subtract")
MULTIPLY = ScalarOp("multiply")
MULTIPLY_ADD = ScalarOp("multiply_add")  # a * b + c; only the compiler makes it
DIVIDE = ScalarOp("divide")
FLOOR_DIVIDE = ScalarOp("floor_divide")  # an integer divisor of 0 gives 0: ops guard against it
REMAINDER = ScalarOp("remainder")  # likewise
POWER = ScalarOp("power")
NEGATIVE = ScalarOp("negative")
ABS = RealValued("abs")
SIGN = ScalarOp("sign")
MAXIMUM = ScalarOp("maximum")
MINIMUM = ScalarOp("minimum")
RELU = ScalarOp("relu")  # maximum(x, 0), but with a derivative of 0 at 0
FLOOR = ScalarOp("floor")
CEIL = ScalarOp("ceil")
ROUND = ScalarOp("round")

SQRT = ScalarOp("sqrt")
EXP = ScalarOp("exp")
EXPM1 = ScalarOp("expm1")
LOG = ScalarOp("log")
LOG1P = ScalarOp("log1p")
SIN = ScalarOp("sin")
COS = ScalarOp("cos")
ATAN2 = ScalarOp("atan2")
TANH = ScalarOp("tanh")
ERF = ScalarOp("erf")
ERFC = ScalarOp("erfc")
ELEMENTARY_FUNCTIONS = (POWER, EXP, EXPM1, LOG, LOG1P, SIN, COS, ATAN2, TANH, ERF, ERFC)

EQUAL = Predicate("equal")
NOT_EQUAL = Predicate("not_equal")
LESS = Predicate("less")
LESS_EQUAL = Predicate("less_equal")
SELECT = ScalarOp("select")  # of (condition, if_true, if_false)

# Logical on Bool, bitwise on integers.
AND = ScalarOp("and")
OR = ScalarOp("or")
XOR = ScalarOp("xor")
NOT = ScalarOp("not")
SHIFT_LEFT = ScalarOp("shift_left")
SHIFT_RIGHT = ScalarOp("shift_right")

REAL = RealValued("real")
IMAG = RealValued("imag")
COMPLEX = ComplexValued("complex")

STOP_GRADIENT = ScalarOp("stop_gradient")  # the identity, with a derivative of zero
RANDOM_BITS = ScalarOp("random_bits")  # of a 64-bit key and a UInt64 counter
