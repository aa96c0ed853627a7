import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fedmarker.federation.wire import Array, MalformedError, Message, decode, encode


class Pair(Message):
    first: Array
    second: Array


@given(arrays(st.sampled_from(["f8", "f4", "i8", "i4", "?"]), array_shapes(min_dims=0, min_side=0)))
def test_arrays_survive(array):
    back = decode(encode(Pair(first=array, second=array.T)), Pair)
    np.testing.assert_array_equal(back.first, array, strict=True)
    np.testing.assert_array_equal(back.second, array.T, strict=True)


def test_a_shared_array_travels_once():
    array = np.zeros(1000)
    assert len(encode(Pair(first=array, second=array))) < 1.1 * array.nbytes


@given(st.data())
def test_a_cut_message_is_malformed(data):
    content = encode(Pair(first=np.ones(3), second=np.ones(2)))
    with pytest.raises(MalformedError):
        decode(content[: data.draw(st.integers(0, len(content) - 1))], Pair)
