from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gesso import GessoError
from gesso.scene.cameras import Description

numbers, sizes = st.floats(-1e6, 1e6), st.floats(0.01, 1000)
triples = st.tuples(numbers, numbers, numbers)


@given(triples, triples, sizes, st.just(0) | sizes, st.tuples(numbers, numbers), sizes)
def test_a_description_is_read_as_it_was_written(location, rotation, lens, scale, shift, aspect):
    camera = Description(location, rotation, lens, scale, shift, aspect, "VERTICAL")
    for name, value in vars(Description.parse(str(camera))).items():
        assert value == pytest.approx(getattr(camera, name), abs=2e-6)


@given(st.text("locatinlens=,.- 019e;("))
def test_any_text_is_a_sound_camera_or_a_clear_error(text):
    with suppress(GessoError):
        assert np.isfinite(Description.parse(f"lens={text}").lens)


@pytest.mark.parametrize("text", ["Location = (0, -5, 1.6), Lens = 35", " lens=35;location=0 -5 1.6\N{NO-BREAK SPACE}"])
def test_it_may_be_typed_loosely(text):
    assert Description.parse(text) == Description((0, -5, 1.6), lens=35)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("location=0,-5,1,6", "3 numbers, with points"), ("lense=35", "one each of"), ("lens=nan", "a number")],
)
def test_what_is_ambiguous_or_wrong_is_named(text, cause):
    with pytest.raises(GessoError, match=cause):
        Description.parse(text)
