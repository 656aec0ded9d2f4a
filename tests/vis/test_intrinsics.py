import llvmlite.binding as llvm
import numpy as np
import pytest

from q3bsp.geometry.jit import make_dispatcher
from q3bsp.vis import intrinsics as v


def use_every_operation(rows, out, words):
    a, b = v.load(rows, 0), v.load(rows, 1)
    four = rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 3]
    v.store(out, 0, a + b * 2.0)
    v.store(out, 1, v.sqrt(a * a) / b - 1.0)
    v.store(out, 2, v.repeat(four) - v.tile(four))
    v.store(out, 3, v.only(words[0, 0]))
    mask = v.at_least(a, v.lane(a, words[0, 0]))
    out[4, 0], out[4, 1], out[4, 2], out[4, 3] = v.highest(a), v.lowest(b), mask, v.first_bit(mask)
    v.set_bit(words, 3, 63)
    v.set_bit(words, 3, words[0, 0])


def arguments(seed):
    rows = np.random.default_rng(seed).normal(size=(2, v.LANES)).astype(np.float32)
    return rows, np.zeros((5, v.LANES), np.float32), np.array([[seed, 0], [0, 0]], np.uint64)


@pytest.fixture(scope="module")
def compiled():
    dispatcher = make_dispatcher(use_every_operation, entry=True, inlined=False)
    dispatcher._cache.disable()  # Cached code has no IR to look at.
    dispatcher(*arguments(0))
    return dispatcher


@pytest.mark.parametrize("seed", range(v.LANES))
def test_the_ir_agrees_with_numpy(compiled, seed):
    expected, actual = arguments(seed), arguments(seed)
    use_every_operation(*expected)
    compiled(*actual)
    np.testing.assert_allclose(actual[1], expected[1], rtol=1e-6, atol=1e-6)
    assert np.array_equal(actual[2], expected[2])


def test_the_ir_names_no_processor(compiled):
    text = compiled.inspect_llvm(compiled.signatures[0])
    assert "<16 x float>" in text
    assert "llvm.aarch64" not in text and "llvm.x86" not in text
    llvm.parse_assembly(text).verify()
